#include "engine/kernels/small_table.h"

#include "engine/base/block.h"
#include "engine/kernels/panels.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"

enum {
    LEAST_ROW = 8, /* elements; converting a shorter one would cost more than it saves */
    PIECE = 32     /* loops take this many at a time, which the compiler turns into vectors */
};

/* The elements stay in order. Every field is a size_t, so that memcmp can compare it. */
typedef struct narrow_layout {
    size_t count;
    size_t type; /* FP16 or BF16 for floats. Bytes have their own, and the first of two is the lower half */
} narrow_layout;

typedef struct table_params {
    narrow_layout narrow; /* zeroed if the table is in blocks */
    hs_block_panels blocks;
} table_params;
HS_CHECK_PARAMS(table_params);

bool hs_are_nibbles(const uint8_t *bytes, size_t count, uint8_t least)
{
    uint8_t seen = 0;
    size_t at = 0;

    for (; at + 8 * PIECE <= count && seen < 16; at += 8 * PIECE)
        for (size_t i = 0; i < 8 * PIECE; i++)
            seen |= (uint8_t)(bytes[at + i] - least);
    for (; at < count && seen < 16; at++)
        seen |= (uint8_t)(bytes[at] - least);
    return seen < 16;
}

static bool has_nibbles(const narrow_layout *layout)
{
    return layout->type == HS_U8 || layout->type == HS_I8;
}

static size_t stored_bytes(const narrow_layout *layout, size_t count)
{
    return has_nibbles(layout) ? count / 2 : count * sizeof(uint16_t);
}

static inline void split_bytes(const uint8_t *restrict from, size_t count, uint8_t sign, uint8_t *restrict to)
{
    for (size_t i = 0; i < count; i++) {
        to[2 * i] = (uint8_t)(((from[i] & 15) ^ sign) - sign);
        to[2 * i + 1] = (uint8_t)((from[i] >> 4 ^ sign) - sign);
    }
}

static void widen(const narrow_layout *layout, const uint8_t *from, size_t count, uint8_t *to)
{
    const uint8_t sign = layout->type == HS_I8 ? 8 : 0;

    if (!has_nibbles(layout)) {
        hs_isa_current()->map->cast[layout->type][HS_F32](count, (const void *[]){from}, to);
        return;
    }
    for (; count >= 2 * PIECE; count -= 2 * PIECE, from += PIECE, to += 2 * PIECE)
        split_bytes(from, PIECE, sign, to);
    split_bytes(from, count / 2, sign, to);
}

static hs_status pack(const void *given, const void *plain, void *packed, hs_error *err)
{
    const narrow_layout *layout = given;
    const uint8_t *bytes = plain;

    (void)err;
    if (!has_nibbles(layout))
        hs_isa_current()->map->cast[HS_F32][layout->type](layout->count, &plain, packed);
    else
        for (size_t i = 0, end = layout->count / 2; i < end; i++)
            ((uint8_t *)packed)[i] = (uint8_t)((bytes[2 * i] & 15) | bytes[2 * i + 1] << 4);
    return HS_OK;
}

static hs_status unpack(const void *layout, const void *packed, void *plain, hs_error *err)
{
    (void)err;
    widen(layout, packed, ((const narrow_layout *)layout)->count, plain);
    return HS_OK;
}

static const hs_packer packer = {.layout_size = sizeof(narrow_layout), .pack = pack, .unpack = unpack};

static size_t row_length(const hs_call *call)
{
    return hs_span(&call->in[0].shape, 1, call->in[0].shape.rank);
}

static void rows_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const table_params *params = call->params;
    const size_t length = row_length(call), bytes = length * hs_dtype_size(call->out[0].dtype);
    const uint8_t *table = call->in[0].data;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t row = hs_checked_index(&call->in[1], i, (size_t)call->in[0].shape.dims[0]);
        void *to = (char *)call->out[0].data + i * bytes;

        if (params->narrow.type)
            widen(&params->narrow, table + stored_bytes(&params->narrow, row * length), length, to);
        else
            hs_block_column(&params->blocks, table, row, to, 1);
    }
}

static hs_status table_run(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_gather_check_indices(call, err));
    hs_parallel_for(&call->team, hs_shape_count(&call->in[1].shape), 10 + 0.4 * (double)row_length(call),
                    rows_range, call);
    return HS_OK;
}

static const hs_kernel kernel = {
    .name = "small_table", .params_size = sizeof(table_params), .run = table_run};

/* None if it is not narrow. */
static hs_status choose_type(const hs_tensor *like, hs_constant *table, size_t *out, hs_error *err)
{
    const narrow_layout *held = hs_constant_held_layout(table, &packer);
    const size_t count = hs_shape_count(&like->shape);
    const void *plain;
    hs_dtype type;

    /* A view may have given the same bytes another type. */
    if (held) {
        *out = (has_nibbles(held) ? held->type : HS_F32) == like->dtype ? held->type : HS_NO_DTYPE;
    } else if (like->dtype == HS_F32) {
        HS_TRY(hs_panels_choose_type(table, count, &type, err));
        *out = type == HS_F32 ? HS_NO_DTYPE : type;
    } else {
        HS_TRY(hs_constant_read(table, &plain, err));
        *out = hs_are_nibbles(plain, count, like->dtype == HS_I8 ? 256 - 8 : 0) ? like->dtype : HS_NO_DTYPE;
    }
    return HS_OK;
}

hs_status hs_plan_narrow_table(const hs_call *call, hs_constant *table, hs_plan *plan, hs_error *err)
{
    const hs_dtype dtype = call->in[0].dtype;
    narrow_layout layout = {.count = hs_shape_count(&call->in[0].shape)};
    table_params *params = (table_params *)plan->params;

    /* One that is pinned would only be held twice. */
    if (hs_constant_peek(table) || row_length(call) < LEAST_ROW ||
        (dtype != HS_F32 && ((dtype != HS_U8 && dtype != HS_I8) || row_length(call) % 2 != 0)))
        return HS_OK;
    HS_TRY(choose_type(&call->in[0], table, &layout.type, err));
    if (!layout.type)
        return HS_OK;
    *plan = (hs_plan){
        .kernel = &kernel,
        .form_count = 1,
        .forms = {
            {.packer = &packer, .layout = &params->narrow, .bytes = stored_bytes(&layout, layout.count)}}};
    params->narrow = layout;
    return HS_OK;
}

void hs_plan_block_table(const hs_block_matrix *matrix, hs_plan *plan)
{
    *plan = (hs_plan){.kernel = &kernel};
    ((table_params *)plan->params)->blocks = matrix->layout;
    hs_plan_block_panels(plan, 0, matrix);
}
