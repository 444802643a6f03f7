/* functions.h - what the nodes of a model may call: the ops that are built in, and the model's
 * own functions. */
#ifndef HS_IMPORT_ONNX_FUNCTIONS_H
#define HS_IMPORT_ONNX_FUNCTIONS_H

#include "engine/base/zone.h"
#include "hotshape/protobuf.h"

enum {
    HS_ONNX_DEEPEST = 64 /* the deepest nesting of graphs and function calls */
};

typedef struct hs_onnx_function {
    hs_pb key[3]; /* its name, domain and overload */
    hs_pb proto;
    bool is_surveyed;
} hs_onnx_function;

typedef struct hs_onnx_functions {
    hs_onnx_function *sorted;
    size_t count;
} hs_onnx_functions;

hs_status hs_onnx_read_functions(hs_pb model, hs_zone *zone, hs_onnx_functions *out, hs_error *err);
/* The model's function that the node calls, or NULL. */
hs_onnx_function *hs_onnx_find_function(const hs_onnx_functions *functions, hs_pb node);

/* Fails if `graph` can reach ops that are not supported, and names them all in one message. */
hs_status hs_onnx_refuse_unsupported(hs_pb graph, const hs_onnx_functions *functions, hs_error *err);
/* Sets *opset to the default domain's, if the model or function lists one. */
hs_status hs_onnx_read_opset(hs_pb owner, uint64_t field, int *opset, hs_error *err);
/* The node's name, or its first output's if it has none. */
hs_pb hs_onnx_node_label(hs_pb node);

#endif
