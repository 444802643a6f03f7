/* tensor.h - ONNX's element types, tensors, and declarations of inputs and outputs. */
#ifndef HS_IMPORT_ONNX_TENSOR_H
#define HS_IMPORT_ONNX_TENSOR_H

#include "engine/import/onnx/protobuf.h"
#include "engine/import/onnx/skeleton.h"
#include "engine/ir/builder.h"
#include "hotshape/engine.h"

hs_status hs_onnx_dtype(uint64_t code, hs_dtype *out, hs_error *err);

/* A TensorProto as a constant. */
hs_value *hs_onnx_tensor(hs_builder *b, hs_pb tensor, const hs_onnx_file *onnx);
/* A repeated field of FP32 or INT64 numbers as a vector. */
hs_value *hs_onnx_vector(hs_builder *b, hs_dtype dtype, hs_pb message, uint64_t field);

/* A ValueInfoProto. A type that it leaves out is HS_NO_DTYPE. */
hs_status hs_onnx_port(hs_pb declaration, hs_pool *names, hs_port *out, hs_error *err);

#endif
