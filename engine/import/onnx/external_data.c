/* external_data.c - finds every tensor of an ONNX file, to list the other files that the model needs. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/skeleton.h"
#include "hotshape/onnx.h"
#include "hotshape/protobuf.h"

enum {
    MAX_DEPTH = 256 /* in messages, of which a subgraph takes three */
};

typedef enum message_kind {
    MODEL,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    SPARSE_TENSOR,
    TENSOR
} message_kind;

static const struct nesting {
    message_kind outer;
    uint32_t field;
    message_kind inner;
} nestings[] = {
    {MODEL, ONNX_MODEL_GRAPH, GRAPH},
    {MODEL, ONNX_MODEL_FUNCTION, FUNCTION},
    {FUNCTION, ONNX_FUNCTION_NODE, NODE},
    {FUNCTION, ONNX_FUNCTION_DEFAULT, ATTRIBUTE},
    {GRAPH, ONNX_GRAPH_NODE, NODE},
    {GRAPH, ONNX_GRAPH_INITIALIZER, TENSOR},
    {GRAPH, ONNX_GRAPH_SPARSE_INITIALIZER, SPARSE_TENSOR},
    {NODE, ONNX_NODE_ATTRIBUTE, ATTRIBUTE},
    {ATTRIBUTE, ONNX_ATTRIBUTE_TENSOR, TENSOR},
    {ATTRIBUTE, ONNX_ATTRIBUTE_GRAPH, GRAPH},
    {ATTRIBUTE, ONNX_ATTRIBUTE_SPARSE_TENSOR, SPARSE_TENSOR},
    {SPARSE_TENSOR, ONNX_SPARSE_VALUES, TENSOR},
    {SPARSE_TENSOR, ONNX_SPARSE_INDICES, TENSOR},
};

typedef struct walk {
    hs_external_data_visitor *visit;
    void *context;
    hs_error *err;
} walk;

static hs_status visit_tensor(const walk *w, hs_pb tensor)
{
    if (!hs_pb_number(tensor, ONNX_TENSOR_IS_EXTERNAL, 0))
        return HS_OK;
    for (hs_pb entry; hs_pb_next_bytes(&tensor, ONNX_TENSOR_EXTERNAL, &entry);) {
        const hs_pb value = hs_pb_bytes(entry, ONNX_ENTRY_VALUE);
        char name[PATH_MAX];

        if (!hs_pb_is(hs_pb_bytes(entry, ONNX_ENTRY_KEY), "location") || value.size == 0)
            continue;
        snprintf(name, sizeof name, "%.*s", (int)HS_MIN(value.size, sizeof name - 1), value.data);
        HS_TRY(w->visit(w->context, name, w->err));
    }
    return HS_OK;
}

static hs_status visit_message(const walk *w, hs_pb message, message_kind kind, int depth)
{
    if (kind == TENSOR)
        return visit_tensor(w, message);
    if (depth == MAX_DEPTH)
        return hs_fail(w->err, HS_TOO_LARGE, "its graphs are nested too deeply");
    for (hs_pb_field field; hs_pb_next(&message, &field);)
        for (const struct nesting *each = nestings; each < nestings + HS_COUNT_OF(nestings); each++)
            if (each->outer == kind && each->field == field.number && field.wire == HS_PB_BYTES)
                HS_TRY(visit_message(w, field.bytes, each->inner, depth + 1));
    return HS_OK;
}

hs_status hs_onnx_list_external_data(const char *path, hs_external_data_visitor *visit, void *context,
                                     hs_error *err)
{
    hs_file file;
    hs_onnx_file onnx = {.file = &file};

    HS_TRY(hs_file_open(path, &file, err));

    hs_status status = hs_onnx_read_skeleton(&onnx, err);

    if (status == HS_OK)
        status = visit_message(
            &(walk){.visit = visit, .context = context, .err = err},
            (hs_pb){.data = onnx.bytes, .size = file.size, .document = &(hs_pb_document){0}}, MODEL, 0);
    free(onnx.bytes);
    hs_file_close(&file);
    return status;
}
