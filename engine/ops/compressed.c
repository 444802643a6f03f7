#include "engine/ops/compressed.h"

#include <string.h>

#include "engine/ops/axes.h"

hs_status hs_check_blocks(const hs_shape *blocks, int extra_axes, const hs_shape *whole, hs_error *err)
{
    bool fits =
        hs_shape_is_known(blocks) && hs_shape_is_known(whole) && blocks->rank == whole->rank + extra_axes;

    for (int axis = 0; fits && axis < whole->rank; axis++)
        fits = blocks->dims[axis] > 0 && whole->dims[axis] > 0 && whole->dims[axis] % blocks->dims[axis] == 0;
    return fits ? HS_OK
                : hs_fail(err, HS_INVALID, "blocks of shape %s do not fit weights of shape %s",
                          hs_shape_text(blocks).text, hs_shape_text(whole).text);
}

static hs_status check_bytes(const hs_call *call, hs_error *err)
{
    return call->in[0].dtype == HS_U8 ? HS_OK
                                      : hs_fail(err, HS_INVALID, "its first input must be UINT8, not %s",
                                                hs_dtype_name(call->in[0].dtype));
}

/* Palette */

static hs_status palette_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *tables = &call->in[1].shape;
    hs_shape *out = &call->out[0].shape;

    HS_TRY(hs_check_blocks(tables, 2, &call->in[0].shape, err));
    *out = call->in[0].shape;
    out->dims[out->rank++] = tables->dims[tables->rank - 1];
    return HS_OK;
}

/* The table for an element, and how many elements from there on share it. */
static size_t find_table(const hs_shape *whole, const hs_shape *tables, size_t element, size_t *out_run)
{
    size_t table = 0, stride = 1;

    *out_run = 1;
    for (int axis = whole->rank - 1; axis >= 0; axis--) {
        const size_t size = (size_t)whole->dims[axis], block = size / (size_t)tables->dims[axis];

        if (axis == whole->rank - 1)
            *out_run = block - element % block;
        table += element % size / block * stride;
        stride *= (size_t)tables->dims[axis];
        element /= size;
    }
    return table;
}

static hs_status palette_run(const hs_call *call, hs_error *err)
{
    const hs_shape *whole = &call->in[0].shape, *tables = &call->in[1].shape;
    const size_t count = hs_shape_count(whole), entries = (size_t)tables->dims[whole->rank];
    const size_t width = (size_t)tables->dims[whole->rank + 1] * hs_dtype_size(call->in[1].dtype);
    const uint8_t *indices = call->in[0].data;
    char *out = call->out[0].data;

    for (size_t at = 0, run; at < count;) {
        const char *table =
            (const char *)call->in[1].data + find_table(whole, tables, at, &run) * entries * width;

        for (const size_t end = at + run; at < end; at++) {
            if (indices[at] >= entries)
                return hs_fail(err, HS_INVALID, "index %d is out of range for a table of %zu", indices[at],
                               entries);
            memcpy(out + at * width, table + indices[at] * width, width);
        }
    }
    return HS_OK;
}

/* Densify */

static hs_status densify_infer(const hs_call *call, hs_error *err)
{
    call->out[0].shape = call->in[0].shape;
    return call->in[1].shape.rank == 1 ? HS_OK : hs_fail(err, HS_INVALID, "the entries must be a vector");
}

static hs_status densify_run(const hs_call *call, hs_error *err)
{
    const size_t count = hs_shape_count(&call->in[0].shape), entries = hs_shape_count(&call->in[1].shape);
    const size_t width = hs_dtype_size(call->in[1].dtype);
    const uint8_t *mask = call->in[0].data;
    char *out = memset(call->out[0].data, 0, count * width);
    size_t marked = 0;

    for (size_t at = 0; at < count; at++) {
        if (mask[at] && marked < entries)
            memcpy(out + at * width, (const char *)call->in[1].data + marked * width, width);
        marked += mask[at] != 0;
    }
    return marked == entries
               ? HS_OK
               : hs_fail(err, HS_INVALID, "the mask has %zu places for %zu entries", marked, entries);
}

#define DECODER                                                                                              \
    .traits = HS_OP_DECODES | HS_OP_EXACT_TYPES, .inputs = {.min = 2, .max = 2, .untyped = HS_BIT(0)},       \
    .dtypes = HS_NUMBERS, .result_dtypes = check_bytes

const hs_op hs_op_palette = {.name = "Palette", DECODER, .infer = palette_infer, .run = palette_run};
const hs_op hs_op_densify = {.name = "Densify", DECODER, .infer = densify_infer, .run = densify_run};
