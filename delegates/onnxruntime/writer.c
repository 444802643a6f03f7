#include "delegates/onnxruntime/writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The fields of onnx.proto that are written. */
enum {
    MODEL_IR_VERSION = 1,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    OPSET_VERSION = 2,
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP_TYPE = 4,
    NODE_ATTRIBUTE = 5,
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_FLOAT = 2,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_STRING = 4,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_TYPE = 20,
    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    VALUE_NAME = 1,
    VALUE_TYPE = 2,
    TYPE_TENSOR = 1,
    TENSOR_TYPE_ELEMENT = 1,
    TENSOR_TYPE_SHAPE = 2,
    SHAPE_DIM = 1,
    DIM_SIZE = 1,
};

enum {
    IS_FLOAT = 1,
    IS_INT = 2,
    IS_STRING = 3,
    IS_INTS = 7
};

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
    /* A message's length is filled in when it ends, so it always takes this many bytes. */
    LENGTH_BYTES = 5,
};

int hs_ort_fail(hs_ort_writer *w, hs_status status, const char *why)
{
    if (w->status == HS_OK)
        w->status = w->host->report(w->err, status, "%s", why);
    return 1;
}

/* Protocol buffers */

static bool make_room(hs_ort_writer *w, size_t bytes)
{
    if (bytes > INT32_MAX - w->size) {
        hs_ort_fail(w, HS_TOO_LARGE, "with its weights the region is over 2 GiB, the most that ONNX holds");
    } else if (w->size + bytes > w->capacity) {
        const size_t capacity = w->size + bytes + w->size / 2 + 4096;
        unsigned char *data = realloc(w->data, capacity);

        if (data)
            w->data = data, w->capacity = capacity;
        else
            hs_ort_fail(w, HS_NO_MEMORY, "out of memory");
    }
    return w->status == HS_OK;
}

static void put(hs_ort_writer *w, const void *data, size_t bytes)
{
    if (w->is_dry_run || w->status != HS_OK || bytes == 0 || !make_room(w, bytes))
        return;
    memcpy(w->data + w->size, data, bytes);
    w->size += bytes;
}

static void put_varint(hs_ort_writer *w, uint64_t value)
{
    do {
        put(w, &(uint8_t){(value & 127) | (value > 127 ? 128 : 0)}, 1);
        value >>= 7;
    } while (value > 0);
}

static void put_tag(hs_ort_writer *w, unsigned field, unsigned wire_type)
{
    put_varint(w, field << 3 | wire_type);
}

static void put_int(hs_ort_writer *w, unsigned field, int64_t value)
{
    put_tag(w, field, WIRE_VARINT);
    put_varint(w, (uint64_t)value);
}

static void put_bytes(hs_ort_writer *w, unsigned field, const void *data, size_t bytes)
{
    put_tag(w, field, WIRE_BYTES);
    put_varint(w, bytes);
    put(w, data, bytes);
}

static void put_text(hs_ort_writer *w, unsigned field, const char *text)
{
    put_bytes(w, field, text, strlen(text));
}

static size_t begin_message(hs_ort_writer *w, unsigned field)
{
    put_tag(w, field, WIRE_BYTES);
    put(w, (uint8_t[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return w->size;
}

static void end_message(hs_ort_writer *w, size_t start)
{
    for (size_t i = 0; i < LENGTH_BYTES && !w->is_dry_run && w->status == HS_OK; i++)
        w->data[start - LENGTH_BYTES + i] =
            ((w->size - start) >> 7 * i & 127) | (i + 1 < LENGTH_BYTES ? 128 : 0);
}

/* ONNX */

hs_ort_name hs_ort_name_of(int tensor)
{
    hs_ort_name name;

    snprintf(name.text, sizeof name.text, "t%d", tensor);
    return name;
}

int hs_ort_element_type(hs_dtype dtype)
{
    static const int types[HS_DTYPE_COUNT] = {
        [HS_F32] = 1,  [HS_U8] = 2,   [HS_I8] = 3,   [HS_U16] = 4,  [HS_I16] = 5,
        [HS_I32] = 6,  [HS_I64] = 7,  [HS_BOOL] = 9, [HS_F16] = 10, [HS_F64] = 11,
        [HS_U32] = 12, [HS_U64] = 13, [HS_BF16] = 16};

    return types[dtype];
}

void hs_ort_begin_model(hs_ort_writer *w)
{
    put_int(w, MODEL_IR_VERSION, 8);

    const size_t opset = begin_message(w, MODEL_OPSET);

    put_int(w, OPSET_VERSION, 17);
    end_message(w, opset);
    w->graph_at = begin_message(w, MODEL_GRAPH);
    put_text(w, GRAPH_NAME, "region");
}

void hs_ort_end_model(hs_ort_writer *w)
{
    end_message(w, w->graph_at);
}

static void declare(hs_ort_writer *w, unsigned field, int tensor, hs_dtype dtype, const hs_shape *shape)
{
    size_t open[4] = {begin_message(w, field)};

    put_text(w, VALUE_NAME, hs_ort_name_of(tensor).text);
    open[1] = begin_message(w, VALUE_TYPE);
    open[2] = begin_message(w, TYPE_TENSOR);
    put_int(w, TENSOR_TYPE_ELEMENT, hs_ort_element_type(dtype));
    open[3] = begin_message(w, TENSOR_TYPE_SHAPE);
    for (int axis = 0; axis < shape->rank; axis++) {
        const size_t dim = begin_message(w, SHAPE_DIM);

        put_int(w, DIM_SIZE, shape->dims[axis]);
        end_message(w, dim);
    }
    for (int i = 0; i < 4; i++)
        end_message(w, open[i]);
}

int hs_ort_input(hs_ort_writer *w, hs_dtype dtype, const hs_shape *shape)
{
    declare(w, GRAPH_INPUT, ++w->tensor_count, dtype, shape);
    return w->tensor_count;
}

void hs_ort_output(hs_ort_writer *w, int tensor, hs_dtype dtype, const hs_shape *shape)
{
    declare(w, GRAPH_OUTPUT, tensor, dtype, shape);
}

int hs_ort_constant(hs_ort_writer *w, hs_dtype dtype, const hs_shape *shape, const void *data, size_t bytes)
{
    const size_t tensor = begin_message(w, GRAPH_INITIALIZER);

    for (int axis = 0; axis < shape->rank; axis++)
        put_int(w, TENSOR_DIMS, shape->dims[axis]);
    put_int(w, TENSOR_TYPE, hs_ort_element_type(dtype));
    put_text(w, TENSOR_NAME, hs_ort_name_of(++w->tensor_count).text);
    put_bytes(w, TENSOR_RAW, data, bytes);
    end_message(w, tensor);
    return w->tensor_count;
}

int hs_ort_vector(hs_ort_writer *w, const int64_t *values, int count)
{
    return hs_ort_constant(w, HS_I64, &(hs_shape){1, {count}}, values, (size_t)count * sizeof *values);
}

int hs_ort_number(hs_ort_writer *w, float value)
{
    return hs_ort_constant(w, HS_F32, &(hs_shape){0}, &value, sizeof value);
}

static void put_attr(hs_ort_writer *w, const hs_ort_attr *attr)
{
    const size_t start = begin_message(w, NODE_ATTRIBUTE);

    put_text(w, ATTRIBUTE_NAME, attr->name);
    if (attr->ints) {
        put_int(w, ATTRIBUTE_TYPE, IS_INTS);
        for (int i = 0; i < attr->count; i++)
            put_int(w, ATTRIBUTE_INTS, attr->ints[i]);
    } else if (attr->text) {
        put_int(w, ATTRIBUTE_TYPE, IS_STRING);
        put_text(w, ATTRIBUTE_STRING, attr->text);
    } else if (attr->is_real) {
        put_int(w, ATTRIBUTE_TYPE, IS_FLOAT);
        put_tag(w, ATTRIBUTE_FLOAT, WIRE_FIXED32);
        put(w, &attr->real, sizeof attr->real);
    } else {
        put_int(w, ATTRIBUTE_TYPE, IS_INT);
        put_int(w, ATTRIBUTE_INT, attr->whole);
    }
    end_message(w, start);
}

int hs_ort_node(hs_ort_writer *w, const char *op, const hs_ort_attr *attrs, const int *inputs)
{
    const size_t node = begin_message(w, GRAPH_NODE);
    const hs_ort_name name = hs_ort_name_of(++w->tensor_count);

    for (; *inputs; inputs++)
        put_text(w, NODE_INPUT, hs_ort_name_of(*inputs).text);
    put_text(w, NODE_OUTPUT, name.text);
    put_text(w, NODE_NAME, name.text);
    put_text(w, NODE_OP_TYPE, op);
    for (; attrs && attrs->name; attrs++)
        put_attr(w, attrs);
    end_message(w, node);
    return w->tensor_count;
}
