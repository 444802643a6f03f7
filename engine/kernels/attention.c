#include "engine/kernels/attention.h"

#include <math.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/attention_isa.h"
#include "engine/kernels/gemm.h"
#include "engine/ops/axes.h"
#include "engine/ops/normalize.h"

const hs_op hs_op_tiled_attention = {.name = "Attention", .attrs_size = sizeof(hs_tiled_attention)};

enum {
    FEW_QUERIES = 3, /* do not pay for packing the keys and values */
    MOST_ROWS = 8 * HS_TILE_ROWS,
    SCORES_BYTES = 12 << 10, /* a block's scores stay in the first level cache, if the keys are few */
    LINE = HS_CACHE_LINE / sizeof(float),
};

typedef struct attention_params {
    hs_panels k, v;
    bool packs; /* else the keys and values are read where they lie */
    hs_shape heads;
    size_t queries, block_rows, blocks; /* in one head */
    size_t scores_stride;
    size_t v_at, q_at, scores_at, thread_floats; /* a thread's scratch starts with a line for `packed_head` */
} attention_params;
HS_CHECK_PARAMS(attention_params);

typedef struct workspace {
    size_t *packed_head; /* whose keys and values are here */
    float *k, *v, *q, *scores;
} workspace;

static workspace workspace_of(const hs_call *call, int thread)
{
    const attention_params *params = call->params;
    float *own = (float *)call->scratch + (size_t)thread * params->thread_floats;

    return (workspace){.packed_head = (size_t *)own,
                       .k = own + LINE,
                       .v = own + params->v_at,
                       .q = own + params->q_at,
                       .scores = own + params->scores_at};
}

/* Where row `row` of a head's matrix starts. */
static size_t row_at(const attention_params *params, const hs_strides *strides, size_t head, size_t row)
{
    return hs_locate(head, &params->heads, strides) + row * (size_t)strides->at[params->heads.rank];
}

static void pack_head(const hs_call *call, size_t head, const workspace *space)
{
    const attention_params *params = call->params;
    const hs_tiled_attention *attrs = call->attrs;

    hs_panels_pack(&params->k, (const float *)call->in[1].data + row_at(params, &attrs->k, head, 0),
                   space->k);
    hs_panels_pack(&params->v, (const float *)call->in[2].data + row_at(params, &attrs->v, head, 0),
                   space->v);
    if (attrs->k_scale != 1)
        call->isa->axis->scale_row(hs_panel_offset(&params->k, 1, 0), space->k, attrs->k_scale, space->k);
    *space->packed_head = head;
}

static void set_bias(const hs_call *call, int index, size_t head, size_t first, hs_scores *block)
{
    const attention_params *params = call->params;
    const hs_strides *strides = &((const hs_tiled_attention *)call->attrs)->biases[index];
    const float *bias = hs_optional_data(call, 3 + index);

    block->bias = bias ? bias + row_at(params, strides, head, first) : NULL;
    block->bias_stride = (size_t)strides->at[params->heads.rank];
}

/* Turns scores into weights, and gives what each row's weighted sum must be multiplied by. */
static void weigh(const hs_call *call, size_t head, size_t first, size_t count, float *scores, float *factors)
{
    const attention_params *params = call->params;
    const hs_tiled_attention *attrs = call->attrs;
    hs_scores block = {.rows = count,
                       .length = params->k.columns,
                       .x = scores,
                       .stride = params->scores_stride,
                       .scale = attrs->softmax.scale,
                       .is_guarded = attrs->softmax.guard != HS_UNGUARDED};

    set_bias(call, 0, head, first, &block);
    if (hs_has_input(call, 4)) {
        call->isa->attention->add_bias(&block);
        block.scale = 1;
        set_bias(call, 1, head, first, &block);
    }
    call->isa->axis->exponentiate_scores(&block, factors);
    for (size_t row = 0; row < count; row++) {
        if (isnan(factors[row]) && attrs->softmax.guard == HS_ZERO_IF_NAN) {
            memset(scores + row * block.stride, 0, block.length * sizeof *scores);
            factors[row] = 0;
        }
        factors[row] = factors[row] == 0 ? 0 : 1 / factors[row];
    }
}

static hs_matrix scaled_queries(const hs_call *call, size_t head, size_t first, size_t count, float *room)
{
    const attention_params *params = call->params;
    const hs_tiled_attention *attrs = call->attrs;
    const hs_matrix q = {.data = (float *)call->in[0].data + row_at(params, &attrs->q, head, first),
                         .stride = (size_t)attrs->q.at[params->heads.rank]};

    if (attrs->q_scale == 1)
        return q;
    for (size_t row = 0; row < count; row++)
        call->isa->axis->scale_row(attrs->depth, q.data + row * q.stride, attrs->q_scale,
                                   room + row * attrs->depth);
    return (hs_matrix){.data = room, .stride = attrs->depth};
}

/* y = a times a head's keys, which are input 1, or its values, which are input 2. */
static void multiply(const hs_call *call, int input, size_t head, size_t rows, hs_matrix a,
                     const float *packed, hs_matrix y)
{
    const attention_params *params = call->params;
    const hs_tiled_attention *attrs = call->attrs;
    const hs_panels *layout = input == 1 ? &params->k : &params->v;

    if (params->packs) {
        hs_multiply_packed(call->isa, rows, a, layout, packed, y, &HS_PLAIN_SUM);
        return;
    }

    const hs_plain_matrix b = {.data = (const float *)call->in[input].data +
                                       row_at(params, input == 1 ? &attrs->k : &attrs->v, head, 0),
                               .depth = layout->depth,
                               .columns = layout->columns,
                               .depth_stride = layout->depth_stride,
                               .column_stride = layout->column_stride,
                               .scale = input == 1 ? attrs->k_scale : 1};

    for (size_t row = 0; row < rows; row++)
        call->isa->attention->multiply_row(a.data + row * a.stride, &b, y.data + row * y.stride);
}

static void attend(const hs_call *call, size_t head, size_t first, size_t count, const workspace *space)
{
    const attention_params *params = call->params;
    const hs_tiled_attention *attrs = call->attrs;
    const hs_axis_loops *loops = call->isa->axis;
    float *y = (float *)call->out[0].data + row_at(params, &attrs->y, head, first), factors[MOST_ROWS];
    hs_matrix scores = {.data = space->scores, .stride = params->scores_stride},
              result = {.data = y, .stride = (size_t)attrs->y.at[params->heads.rank]};

    multiply(call, 1, head, count, scaled_queries(call, head, first, count, space->q), space->k, scores);
    weigh(call, head, first, count, space->scores, factors);
    multiply(call, 2, head, count, scores, space->v, result);
    for (size_t row = 0; row < count; row++, scores.data += scores.stride, result.data += result.stride) {
        if (loops->scale_row(attrs->width, result.data, factors[row], result.data))
            continue;
        /* The sum may have overflowed only because its division came last. */
        loops->scale_row(params->k.columns, scores.data, factors[row], scores.data);
        multiply(call, 2, head, 1, scores, space->v, result);
    }
}

static void blocks_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const attention_params *params = call->params;
    const workspace space = workspace_of(call, thread);

    for (size_t block = begin; block < end; block++) {
        const size_t head = block / params->blocks, first = block % params->blocks * params->block_rows;

        if (params->packs && *space.packed_head != head)
            pack_head(call, head, &space);
        attend(call, head, first, HS_MIN(params->queries - first, params->block_rows), &space);
    }
}

/* How many keys come before those that a bias hides from every query. Exporters hide a key with the lowest
 * finite number too, but a query that sees nothing then weighs all keys alike. */
static size_t count_seen_keys(const hs_tensor *bias, size_t keys, bool is_only_bias)
{
    const float hidden = is_only_bias ? -1e30F : -INFINITY, seen = -1e20F;
    const float *row = bias->data, *end = row + hs_shape_count(&bias->shape);
    size_t most = 1;

    if (bias->shape.rank == 0 || (size_t)bias->shape.dims[bias->shape.rank - 1] != keys)
        return keys;
    for (; row < end; row += keys) {
        size_t count = keys;

        while (count > 0 && row[count - 1] <= hidden)
            count--;
        most = HS_MAX(most, is_only_bias && (count == 0 || row[count - 1] < seen) ? keys : count);
    }
    return most;
}

/* Fewer keys need no more scratch. */
static void skip_unfilled(const hs_call *call, attention_params *params)
{
    size_t keys = params->k.columns;

    for (int bias = 3; bias < call->input_count; bias++)
        if (hs_has_input(call, bias))
            keys = HS_MIN(keys, count_seen_keys(&call->in[bias], params->k.columns, !hs_has_input(call, 4)));
    params->k.columns = params->v.depth = keys;
    hs_panels_cut(&params->k, call->isa->gemm->lanes, call->isa->gemm->panel_vectors);
}

static hs_status attention_run(const hs_call *call, hs_error *err)
{
    attention_params params = *(const attention_params *)call->params;
    const double score_ns = 0.3 + 0.015 * (double)(params.k.depth + params.v.columns);
    hs_call own = *call;

    (void)err;
    if (((const hs_tiled_attention *)call->attrs)->reads_cache)
        skip_unfilled(call, &params);
    own.params = &params;
    for (int thread = 0; thread < call->team.threads; thread++)
        *workspace_of(call, thread).packed_head = SIZE_MAX;
    hs_parallel_for(&call->team, hs_shape_count(&params.heads) * params.blocks,
                    200 + score_ns * (double)(params.k.columns * (params.block_rows + 4)), blocks_range,
                    &own);
    return HS_OK;
}

static hs_panels panels_of(const hs_call *call, size_t depth, size_t columns, const ptrdiff_t *strides)
{
    hs_panels layout = {.matrices = 1,
                        .taps = 1,
                        .depth = depth,
                        .columns = columns,
                        .depth_stride = (size_t)strides[0],
                        .column_stride = (size_t)strides[1]};

    hs_panels_cut(&layout, call->isa->gemm->lanes, call->isa->gemm->panel_vectors);
    return layout;
}

static bool has_runs(const hs_panels *layout)
{
    return layout->depth_stride == 1 || layout->column_stride == 1;
}

static size_t packed_floats(const attention_params *params, const hs_panels *layout)
{
    return params->packs ? hs_round_up(hs_panel_offset(layout, 1, 0), LINE) : 0;
}

static bool attention_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if (call->op != &hs_op_tiled_attention)
        return false;

    const hs_tiled_attention *attrs = call->attrs;
    attention_params *params = (attention_params *)plan->params;
    const int axis = attrs->scores.rank - 2;
    const size_t keys = (size_t)attrs->scores.dims[axis + 1];

    params->heads = attrs->scores;
    params->heads.rank = axis;
    params->queries = (size_t)attrs->scores.dims[axis];
    params->k = panels_of(call, attrs->depth, keys, attrs->k.at + axis);
    params->v = panels_of(call, keys, attrs->width, attrs->v.at + axis);
    params->packs = params->queries > FEW_QUERIES || !has_runs(&params->k) || !has_runs(&params->v);
    /* An odd number of lines, so that the rows fall in different sets of the cache. */
    params->scores_stride = (hs_divide_up(keys, LINE) | 1) * LINE;

    /* With many keys, a tall block is what pays for reading them all. */
    const size_t fitting = SCORES_BYTES / sizeof(float) / params->scores_stride / HS_TILE_ROWS * HS_TILE_ROWS;
    const size_t most_rows = fitting < 2 * HS_TILE_ROWS ? MOST_ROWS : HS_MIN(fitting, MOST_ROWS);

    params->block_rows = HS_MIN(params->queries, most_rows);
    params->blocks = hs_divide_up(params->queries, params->block_rows);
    params->v_at = LINE + packed_floats(params, &params->k);
    params->q_at = params->v_at + packed_floats(params, &params->v);
    params->scores_at = params->q_at + hs_round_up(params->block_rows * attrs->depth, LINE);
    params->thread_floats = params->scores_at + params->block_rows * params->scores_stride;
    plan->scratch_bytes = params->thread_floats * sizeof(float) * (size_t)call->team.threads;
    return true;
}

const hs_kernel hs_kernel_attention = {.name = "attention",
                                       .params_size = sizeof(attention_params),
                                       .prepare = attention_prepare,
                                       .run = attention_run};
