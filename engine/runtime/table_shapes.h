/* table_shapes.h - corrects the declared shapes of a model of tables. Converters get them wrong: LightGBM's
 * says that there is one label for any number of rows. */
#ifndef HS_RUNTIME_TABLE_SHAPES_H
#define HS_RUNTIME_TABLE_SHAPES_H

#include "engine/runtime/model.h"

/* Fails if the shape rules accept no rows of the declared width, as when a tree reads a column past the last.
 * Where they give no answer for another reason, the declarations stay. */
hs_status hs_infer_table_shapes(hs_model *model, const atomic_bool *cancel, hs_error *err);

#endif
