#include "engine/import/onnx/skeleton.h"

#include <stdlib.h>

#include "engine/import/onnx/schema.h"
#include "hotshape/protobuf.h"

enum {
    READ_AHEAD = 16 << 10,
    LONGEST_HEADER = 20
};

/* The fields that lead to a tensor's bytes. Number 0 ends a list, and a field with no list is such bytes. */
typedef struct trail {
    uint64_t number;
    const struct trail *inside;
} trail;

static const trail in_tensor[] = {{ONNX_TENSOR_RAW, NULL}, {0}};
static const trail in_attribute[] = {{ONNX_ATTRIBUTE_TENSOR, in_tensor}, {0}};
static const trail in_node[] = {{ONNX_NODE_ATTRIBUTE, in_attribute}, {0}};
static const trail in_graph[] = {{ONNX_GRAPH_INITIALIZER, in_tensor}, {ONNX_GRAPH_NODE, in_node}, {0}};
static const trail in_model[] = {{ONNX_MODEL_GRAPH, in_graph}, {0}};

typedef struct reader {
    hs_onnx_file *onnx;
    size_t read_to; /* what is before this has been read, or passed over for good */
    hs_error *err;
} reader;

static hs_status fetch(reader *r, const uint8_t *from, size_t size)
{
    const size_t offset = (size_t)(from - r->onnx->bytes), start = HS_MAX(offset, r->read_to);
    const size_t end = HS_MIN(offset + size + READ_AHEAD, r->onnx->file->size);

    if (offset + size <= r->read_to)
        return HS_OK;
    if (!hs_memory_take(end - start))
        return hs_out_of_memory(r->err);
    r->onnx->bytes_read += end - start;
    r->read_to = end;
    return hs_file_read(r->onnx->file, start, end - start, r->onnx->bytes + start, r->err);
}

static hs_status read_message(reader *r, hs_pb message, const trail *trails)
{
    while (message.size > 0) {
        const trail *way = trails;
        hs_pb_field field;

        HS_TRY(fetch(r, message.data, HS_MIN(message.size, LONGEST_HEADER)));
        if (!hs_pb_next(&message, &field) || field.wire != HS_PB_BYTES)
            continue;
        while (way->number != 0 && way->number != field.number)
            way++;
        if (way->number == 0 || field.bytes.size <= READ_AHEAD)
            HS_TRY(fetch(r, field.bytes.data, field.bytes.size));
        else if (way->inside)
            HS_TRY(read_message(r, field.bytes, way->inside));
    }
    return HS_OK;
}

hs_status hs_onnx_read_skeleton(hs_onnx_file *onnx, hs_error *err)
{
    const size_t size = onnx->file->size, largest_protobuf = INT32_MAX;

    if (size > largest_protobuf)
        return hs_fail(err, HS_TOO_LARGE, "the file is over 2 GiB: save its weights as external data");
    onnx->bytes = calloc(HS_MAX(size, 1), 1);
    if (!onnx->bytes)
        return hs_out_of_memory(err);
    return read_message(&(reader){.onnx = onnx, .read_to = 0, .err = err},
                        (hs_pb){.data = onnx->bytes, .size = size, .document = &(hs_pb_document){0}},
                        in_model);
}

void hs_onnx_free_skeleton(hs_onnx_file *onnx)
{
    free(onnx->bytes);
    hs_memory_give(onnx->bytes_read);
}
