/* fixed_point.c - drives the loop that scales integers by a multiplier and a shift. */
#include "engine/ops/fixed_point.h"

#include "engine/kernels/kernel.h"
#include "engine/kernels/walk.h"
#include "engine/ops/axes.h"

typedef struct scale_params {
    hs_fixed_point_scaling how;
    hs_walk walk;
} scale_params;
HS_CHECK_PARAMS(scale_params);

static void scale_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const scale_params *params = call->params;
    const hs_walk *walk = &params->walk;
    const hs_map_loops *loops = call->isa->map;
    const hs_dtype from = call->in[0].dtype, to = call->out[0].dtype;
    const size_t sizes[] = {hs_dtype_size(from), sizeof(int32_t), sizeof(int32_t)},
                 out_size = hs_dtype_size(to);
    alignas(64) int32_t wide[HS_WALK_PIECE], scaled[HS_WALK_PIECE];
    hs_walk_buffer buffers[HS_COUNT_OF(sizes)];
    const void *in[HS_COUNT_OF(sizes)];
    hs_walk_cursor cursor = hs_walk_cursor_at(walk, begin);

    (void)thread;
    for (size_t i = 0; i < HS_COUNT_OF(sizes); i++)
        buffers[i].source = NULL;
    for (size_t count; begin < end; begin += count) {
        count = hs_walk_cursor_piece(walk, &cursor, HS_MIN(end - begin, HS_WALK_PIECE));
        for (size_t i = 0; i < HS_COUNT_OF(sizes); i++)
            in[i] = hs_walk_fetch(walk, (int)i, call->isa,
                                  (const char *)call->in[i].data + (size_t)cursor.offsets[i] * sizes[i],
                                  count, sizes[i], &buffers[i]);
        if (from != HS_I32) {
            loops->cast[from][HS_I32](count, in, wide);
            in[0] = wide;
        }
        loops->fixed_point(&params->how, count, in, scaled);
        loops->cast[HS_I32][to](count, (const void *[]){scaled},
                                (char *)call->out[0].data + begin * out_size);
        hs_walk_cursor_advance(walk, &cursor, count);
    }
}

static hs_status scale_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&call->out[0].shape), 0.4, scale_range, call);
    return HS_OK;
}

/* Whether x less its zero point always fits INT32. */
static bool fits_loop(hs_dtype dtype, int64_t zero)
{
    if (hs_dtype_size(dtype) < sizeof(int32_t))
        return zero >= INT16_MIN && zero <= UINT16_MAX;
    return dtype == HS_I32 && zero == 0;
}

static bool scale_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    scale_params *params = (scale_params *)plan->params;
    const hs_fixed_point_attrs *attrs = call->attrs;
    hs_strides strides[HS_WALK_INPUTS];

    (void)constants;
    if (call->op != &hs_op_fixed_point_scale || !fits_loop(call->in[0].dtype, attrs->input_zero))
        return false;
    params->how = hs_fixed_point_scaling_of(attrs);
    for (int i = 0; i < call->input_count; i++)
        strides[i] = hs_broadcast_strides(&call->in[i].shape, &call->out[0].shape);
    params->walk = hs_walk_plan(&call->out[0].shape, strides, call->input_count);
    return true;
}

const hs_kernel hs_kernel_fixed_point = {
    .name = "fixed point", .params_size = sizeof(scale_params), .prepare = scale_prepare, .run = scale_run};
