/* tensor.h - ONNX's element types, tensors, and declarations of inputs and outputs. */
#ifndef HS_IMPORT_ONNX_TENSOR_H
#define HS_IMPORT_ONNX_TENSOR_H

#include "engine/import/onnx/skeleton.h"
#include "engine/ir/builder.h"
#include "hotshape/engine.h"
#include "hotshape/protobuf.h"

hs_status hs_onnx_dtype(uint64_t code, hs_dtype *out, hs_error *err);

/* An integer type of fewer than eight bits. Constants may have one, and are widened as they are read. */
typedef struct hs_onnx_narrow {
    hs_dtype held_as;
    int bits; /* 0 for any other type */
} hs_onnx_narrow;

hs_onnx_narrow hs_onnx_narrow_type(uint64_t code);

/* A TensorProto as a constant. */
hs_value *hs_onnx_tensor(hs_builder *b, hs_pb tensor, const hs_onnx_file *onnx);
/* A SparseTensorProto as a dense tensor. */
hs_value *hs_onnx_sparse_tensor(hs_builder *b, hs_pb sparse, const hs_onnx_file *onnx);
/* The name that a SparseTensorProto has as an initializer. */
hs_pb hs_onnx_sparse_name(hs_pb sparse);
/* A repeated field of FP32 or INT64 numbers as a vector. */
hs_value *hs_onnx_vector(hs_builder *b, hs_dtype dtype, hs_pb message, uint64_t field);

bool hs_onnx_holds_strings(hs_pb tensor);
/* A TensorProto of strings, as a constant of their numbers in `table`. */
hs_value *hs_onnx_string_tensor(hs_builder *b, hs_pb tensor, hs_strings *table);
/* The same for a field of strings. */
hs_value *hs_onnx_string_vector(hs_builder *b, hs_pb message, uint64_t field, hs_strings *table);

/* Reads a ValueInfoProto. If it gives no element type, the port has HS_NO_DTYPE. `is_map` is set for any type
 * that is not a tensor. */
hs_status hs_onnx_port(hs_pb declaration, hs_zone *names, hs_port *out, hs_error *err);

#endif
