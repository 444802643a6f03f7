/* elementwise.c - drives the elementwise loops, with any broadcast. */
#include "engine/kernels/kernel.h"
#include "engine/kernels/walk.h"
#include "engine/ops/axes.h"

static void unary_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;

    (void)thread;
    call->isa->unary->of[call->op->code](1, end - begin, 0, (const float *)call->in[0].data + begin,
                                         (float *)call->out[0].data + begin, call->attrs);
}

static hs_status unary_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&call->out[0].shape), 0.25, unary_range, call);
    return HS_OK;
}

static bool unary_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    plan->may_overwrite = HS_BIT(0);
    return hs_is_unary(call->op) && call->in[0].dtype == HS_F32 && call->isa->unary->of[call->op->code];
}

const hs_kernel hs_kernel_unary = {"unary", 0, unary_prepare, unary_run};

typedef struct map_params {
    hs_map_fn *loop;
    hs_walk walk;
    unsigned repeated; /* the inputs that stand still along the last axis */
} map_params;
HS_CHECK_PARAMS(map_params);

/* The loops take only whole arrays, so a repeated element is spread over a buffer of this length first. */
enum {
    SPREAD = 256
};

static void map_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const map_params *params = call->params;
    const hs_walk *walk = &params->walk;
    const size_t longest =
        HS_MIN((size_t)walk->shape.dims[walk->shape.rank - 1], params->repeated ? SPREAD : end);
    const size_t out_size = hs_dtype_size(call->out[0].dtype);
    alignas(64) uint64_t spread[HS_WALK_INPUTS][SPREAD];
    const void *in[HS_WALK_INPUTS], *spread_from[HS_WALK_INPUTS] = {0};
    size_t sizes[HS_WALK_INPUTS];
    hs_cursor cursor = hs_cursor_at(walk, begin);

    (void)thread;
    for (int i = 0; i < walk->input_count; i++)
        sizes[i] = hs_dtype_size(call->in[i].dtype);
    for (size_t count; begin < end; begin += count) {
        count = HS_MIN(HS_MIN(end - begin, longest), hs_cursor_run(walk, &cursor));
        for (int i = 0; i < walk->input_count; i++) {
            in[i] = (const char *)call->in[i].data + (size_t)cursor.offsets[i] * sizes[i];
            if (!(params->repeated & HS_BIT(i)))
                continue;
            if (spread_from[i] != in[i])
                call->isa->map->fill[sizes[i]](longest, &in[i], spread[i]);
            spread_from[i] = in[i];
            in[i] = spread[i];
        }
        params->loop(count, in, (char *)call->out[0].data + begin * out_size);
        hs_cursor_advance(walk, &cursor, count);
    }
}

static hs_status map_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&call->out[0].shape), 0.15, map_range, call);
    return HS_OK;
}

static hs_map_fn *map_loop(const hs_call *call)
{
    const hs_map_loops *loops = call->isa->map;

    if (hs_is_binary(call->op))
        return loops->binary[call->op->code][call->in[0].dtype];
    if (call->op == &hs_op_cast)
        return loops->cast[call->in[0].dtype][call->out[0].dtype];
    return call->op == &hs_op_where ? loops->where[hs_dtype_size(call->out[0].dtype)] : NULL;
}

static bool map_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    map_params *params = (map_params *)plan->params;
    const hs_tensor *out = &call->out[0];
    hs_strides strides[HS_WALK_INPUTS];

    (void)constants;
    params->loop = map_loop(call);
    if (!params->loop)
        return false;
    for (int i = 0; i < call->input_count; i++)
        strides[i] = hs_broadcast_strides(&call->in[i].shape, &out->shape);
    params->walk = hs_walk_plan(&out->shape, strides, call->input_count);
    for (int i = 0; i < call->input_count; i++) {
        if (params->walk.strides[i].at[params->walk.shape.rank - 1] == 0)
            params->repeated |= HS_BIT(i);
        if (call->in[i].dtype == out->dtype && hs_tensor_bytes(&call->in[i]) == hs_tensor_bytes(out))
            plan->may_overwrite |= HS_BIT(i);
    }
    return true;
}

const hs_kernel hs_kernel_map = {"broadcast", sizeof(map_params), map_prepare, map_run};
