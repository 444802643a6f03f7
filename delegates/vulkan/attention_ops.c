#include "delegates/vulkan/attention_ops.h"

#include <math.h>

#include "delegates/vulkan/copies.h"
#include "delegates/vulkan/tiles.h"

enum {
    QUERIES,
    KEYS,
    VALUES,
    BIAS,
    RESULTS,
    OPERANDS
};

enum {
    BATCH_AXES = 3,
    LARGEST_HEAD = 128,
    ACROSS = 16,
    DOWN = HS_VK_WIDTH / ACROSS,
    MOST_ROWS = 4,
    MOST_FETCHED = 8 * HS_VK_WIDTH /* quads of keys or values */
};

/* Scaling */

static bool is_scaled_by_attention(const hs_vk_lowering *l, const hs_value *value)
{
    const hs_node *reader = hs_vk_only_reader(l, value);

    while (hs_vk_is_op(l, reader, "Transpose") || hs_vk_is_op(l, reader, "Reshape")) {
        value = l->host->output(reader, 0);
        reader = hs_vk_only_reader(l, value);
    }
    return hs_vk_is_op(l, reader, "Attention") &&
           (l->host->input(reader, QUERIES) == value || l->host->input(reader, KEYS) == value);
}

hs_status hs_vk_defer_scaling(hs_vk_lowering *l, bool *out_is_done)
{
    const int side = l->host->is_constant(hs_vk_input(l, 0)) ? 0 : 1;
    const hs_value *number = hs_vk_input(l, side);
    const void *data;
    hs_vk_view view;
    float factor;

    *out_is_done = false;
    if (!l->host->is_constant(number) || hs_vk_count(l->host->shape(number)) != 1 ||
        !is_scaled_by_attention(l, hs_vk_output(l)))
        return HS_OK;
    HS_TRY(l->host->read_data(number, &data, l->err));
    memcpy(&factor, data, sizeof factor);
    if (!isnormal(factor))
        return HS_OK;
    HS_TRY(hs_vk_view_of(l, hs_vk_input(l, 1 - side), &view));
    view = hs_vk_broadcast(&view, l->y);
    view.factor = factor;
    hs_vk_define(l, hs_vk_output(l), &view);
    *out_is_done = true;
    return HS_OK;
}

/* Tiles */

bool hs_vk_fit_attention(const hs_delegate_device *device, int64_t key_size, int64_t value_size, int32_t rows,
                         hs_vk_constants *out)
{
    const int32_t key_quads = (int32_t)hs_vk_divide_up(key_size, 4), value_quads = (int32_t)value_size / 4;
    const int32_t widest = MAX(key_quads, value_quads);

    *out = (hs_vk_constants){.across = ACROSS,
                             .rows = rows,
                             .quads = (int32_t)hs_vk_divide_up(value_quads, ACROSS),
                             .key_quads = key_quads,
                             .value_quads = value_quads};
    for (out->stride = 4 * ACROSS; out->stride >= ACROSS; out->stride /= 2) {
        const int32_t shared_words =
            DOWN * rows * (4 * (key_quads | 1) + 5 * (ACROSS + 1)) + 4 * out->stride * (widest | 1);

        if (out->stride * widest <= MOST_FETCHED &&
            (uint32_t)shared_words * HS_VK_WORD <= device->properties.limits.maxComputeSharedMemorySize)
            return true;
    }
    return false;
}

/* A taller tile reads less for each result, but must leave enough workgroups to fill the device. */
static hs_status choose_tile(hs_vk_lowering *l, int64_t matrices, hs_vk_job *job)
{
    const int64_t key_size = l->x->dims[l->x->rank - 1], value_size = l->y->dims[l->y->rank - 1];
    const int64_t queries = job->sizes.attention.queries;
    hs_vk_constants constants;

    for (int32_t rows = 1;
         rows <= MOST_ROWS && hs_vk_fit_attention(l->device, key_size, value_size, rows, &constants);
         rows *= 2) {
        const int64_t height = (int64_t)DOWN * rows, workgroups = matrices * hs_vk_divide_up(queries, height);

        HS_TRY(hs_vk_prepare(l, job->shader, &constants));
        if (rows == 1 || (workgroups >= l->device->timings->units && 2 * queries > height)) {
            job->constants = constants;
            job->workgroups = workgroups;
        }
    }
    if (job->workgroups == 0)
        return hs_vk_decline(l, "its heads do not fit the device's shared memory");

    const int64_t rounds = hs_vk_divide_up(job->sizes.attention.keys, job->constants.stride);
    const double slowdown = 3; /* beside a large product */

    job->trips = rounds * (job->constants.key_quads + ACROSS + 4) + 64;
    job->work = slowdown * (double)(job->workgroups * DOWN * job->constants.rows) *
                (double)(rounds * job->constants.stride * (key_size + value_size));
    return HS_OK;
}

/* Operands */

/* If a Transpose is next, the results are written in its order, so it has nothing to do. */
static hs_status add_results(hs_vk_lowering *l, const hs_shape *batch, hs_vk_view *out)
{
    const hs_node *reader = hs_vk_only_reader(l, hs_vk_output(l));
    int64_t offset, sources[HS_MAX_RANK];

    HS_TRY(hs_vk_add_tensor(l, l->y, out));
    if (batch->rank <= BATCH_AXES && hs_vk_is_op(l, reader, "Transpose") &&
        l->host->source_strides(reader, &offset, sources)) {
        const hs_shape *turned = l->host->shape(l->host->output(reader, 0));
        const hs_vk_strides own = out->strides, targets = hs_vk_dense(turned);
        hs_vk_strides strides = {0};

        for (int axis = 0; axis < turned->rank; axis++)
            for (int from = 0; from < turned->rank; from++)
                if (turned->dims[axis] > 1 && own.at[from] == sources[axis])
                    strides.at[from] = targets.at[axis];
        if (strides.at[turned->rank - 1] == 1)
            out->strides = strides;
    }
    hs_vk_define(l, hs_vk_output(l), out);
    return HS_OK;
}

static hs_status find_operands(hs_vk_lowering *l, const hs_shape *batch, hs_vk_view *views)
{
    hs_shape scores = *l->y;

    for (int i = QUERIES; i <= BIAS && hs_vk_input(l, i); i++) {
        HS_TRY(hs_vk_view_of(l, hs_vk_input(l, i), &views[i]));
        if ((i == BIAS && views[i].offset != 0) || batch->rank > BATCH_AXES)
            HS_TRY(hs_vk_make_dense(l, &views[i]));
        if (i != BIAS)
            HS_TRY(hs_vk_make_quads(l, &views[i]));
    }
    scores.dims[scores.rank - 1] = views[KEYS].shape.dims[views[KEYS].shape.rank - 2];
    views[BIAS] = hs_vk_broadcast(&views[BIAS], &scores);
    return add_results(l, batch, &views[RESULTS]);
}

static hs_status describe(hs_vk_lowering *l, const hs_shape *batch, const hs_vk_view *views,
                          hs_vk_attention *out)
{
    hs_vk_strides steps[OPERANDS];

    *out = (hs_vk_attention){.queries = (int32_t)l->y->dims[batch->rank],
                             .keys = (int32_t)views[BIAS].shape.dims[batch->rank + 1],
                             .flags = hs_vk_guard(l) | (hs_vk_input(l, BIAS) ? HS_VK_HAS_BIAS : 0),
                             .bias_stride = (int32_t)views[BIAS].strides.at[batch->rank + 1],
                             .scale = l->host->float_attr(l->node, "scale"),
                             .q_scale = views[QUERIES].factor != 0 ? views[QUERIES].factor : 1,
                             .k_scale = views[KEYS].factor != 0 ? views[KEYS].factor : 1};
    for (int i = 0; i < OPERANDS; i++)
        steps[i] = hs_vk_matrix_steps(&views[i], batch);

    const hs_vk_walk walk = hs_vk_walk_of(batch, steps, OPERANDS);

    if (walk.rank > BATCH_AXES)
        return hs_vk_decline(l, "its heads are broadcast along more than %d axes", BATCH_AXES);
    HS_VK_FILL_LIST(out->batch_dims, walk.dims);
    for (size_t i = 0; i < OPERANDS; i++) {
        memcpy(&out->steps[i * BATCH_AXES], walk.strides[i], sizeof out->batch_dims);
        out->pitches[i] = hs_vk_pitch(&views[i]);
    }
    return HS_OK;
}

static hs_status lower_attention(hs_vk_lowering *l, int unused)
{
    const int64_t key_size = l->x->dims[l->x->rank - 1], value_size = l->y->dims[l->y->rank - 1];
    hs_vk_job job = {.shader = &hs_vk_attention_shader};
    hs_vk_view views[OPERANDS] = {0};
    hs_shape batch = *l->y;

    (void)unused;
    if (MAX(key_size, value_size) > LARGEST_HEAD || value_size % 4 != 0 ||
        hs_vk_count(l->host->shape(hs_vk_input(l, KEYS))) == 0)
        return hs_vk_decline(
            l, "its heads must have keys, of a size up to %d, and values of a size that 4 divides",
            LARGEST_HEAD);
    batch.rank -= 2;
    HS_TRY(find_operands(l, &batch, views));
    HS_TRY(describe(l, &batch, views, &job.sizes.attention));
    HS_TRY(choose_tile(l, hs_vk_count(&batch), &job));
    for (int i = QUERIES; i <= BIAS; i++)
        job.inputs[i] = hs_vk_bind(&views[i]);
    job.output = hs_vk_bind(&views[RESULTS]);
    return hs_vk_emit(l, &job);
}

const hs_vk_op hs_vk_attention_ops[] = {
    {"Attention", lower_attention, .types = HS_VK_ONLY_FP32},
    {0},
};
