/* onnx.h - what a caller may need to know of an ONNX file without loading it. Any thread may call it. */
#ifndef HOTSHAPE_ONNX_H
#define HOTSHAPE_ONNX_H

#include "hotshape/base.h"

/* `name` is as the file has it, so it may lead anywhere. A failure ends the listing. */
typedef hs_status hs_external_data_visitor(void *context, const char *name, hs_error *err);

/* Visits the location of each tensor that is kept as external data, so a name may come many times. Damage is
 * left for a load to find. Messages do not repeat `path`. */
hs_status hs_onnx_list_external_data(const char *path, hs_external_data_visitor *visit, void *context,
                                     hs_error *err);

#endif
