/* fold.h - constant folding, for the builder. */
#ifndef HS_IR_FOLD_H
#define HS_IR_FOLD_H

#include "engine/ir/builder.h"

bool hs_reads_only_constants(const hs_node *node);
/* Runs a call once on this thread, as part of its compilation. */
hs_status hs_compute_ahead(const hs_call *call, hs_error *err);
/* Computes a static node now, if that is possible and the builder allows it, and returns whether it set
 * `outputs`. `call` describes the node, including its outputs' shapes. */
bool hs_fold(hs_builder *b, const hs_node *node, const hs_call *call, hs_value **outputs);

#endif
