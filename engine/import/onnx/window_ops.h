/* window_ops.h - the attributes that ONNX's convolutions and pools share. */
#ifndef HS_IMPORT_ONNX_WINDOW_OPS_H
#define HS_IMPORT_ONNX_WINDOW_OPS_H

#include "engine/import/onnx/node.h"
#include "engine/ops/window.h"

/* Reads the attributes, in the form that the channels-first decompositions take. */
hs_window_attrs hs_onnx_window_attrs(hs_onnx_node *n);

#endif
