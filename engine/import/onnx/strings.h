/* strings.h - follows strings through a graph. They are INT64 numbers there (hotshape/strings.h), so only ops
 * that move them, compare them or look them up may be given any. */
#ifndef HS_IMPORT_ONNX_STRINGS_H
#define HS_IMPORT_ONNX_STRINGS_H

#include "engine/import/onnx/node.h"

/* Call this before a node is translated. It refuses strings and maps where the op cannot take them, and marks
 * the outputs that they pass to. */
void hs_onnx_pass_meanings(hs_onnx_node *n, const hs_onnx_op *op);
/* The value of a Constant node if that is made of strings, and otherwise NULL. */
hs_value *hs_onnx_string_constant(hs_onnx_node *n);

#endif
