/* elementwise.c - drives the elementwise loops, with any broadcast. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/pitch.h"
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

const hs_kernel hs_kernel_unary = {
    .name = "unary", .params_size = 0, .prepare = unary_prepare, .run = unary_run};

typedef struct map_params {
    hs_map_fn *loop;
    hs_map_fn *widen, *narrow; /* if set, casts that go before the loop, on each input, and after it */
    bool is_slow;
    hs_walk walk;
    bool uses_buffers; /* so it goes a piece at a time */
} map_params;
HS_CHECK_PARAMS(map_params);

/* For at most a piece. */
static void map_with_casts(const map_params *params, size_t count, const void *const *in, void *out)
{
    alignas(64) uint64_t wide[HS_WALK_INPUTS][HS_WALK_PIECE], result[HS_WALK_PIECE];
    const void *operands[HS_WALK_INPUTS];

    for (int i = 0; i < params->walk.input_count; i++) {
        if (params->widen)
            params->widen(count, &in[i], wide[i]);
        operands[i] = params->widen ? wide[i] : in[i];
    }
    params->loop(count, operands, params->narrow ? result : out);
    if (params->narrow)
        params->narrow(count, (const void *[]){result}, out);
}

static void map_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const map_params *params = call->params;
    const hs_walk *walk = &params->walk;
    const bool casts = params->widen || params->narrow;
    const size_t out_size = hs_dtype_size(call->out[0].dtype);
    hs_walk_buffer buffers[HS_WALK_INPUTS];
    const void *in[HS_WALK_INPUTS];
    size_t sizes[HS_WALK_INPUTS];
    hs_walk_cursor cursor = hs_walk_cursor_at(walk, begin);

    (void)thread;
    for (int i = 0; i < walk->input_count; i++) {
        sizes[i] = hs_dtype_size(call->in[i].dtype);
        buffers[i].source = NULL;
    }
    for (size_t count; begin < end; begin += count) {
        count = hs_walk_cursor_piece(walk, &cursor,
                                     HS_MIN(end - begin, params->uses_buffers ? HS_WALK_PIECE : end));
        for (int i = 0; i < walk->input_count; i++)
            in[i] = hs_walk_fetch(walk, i, call->isa,
                                  (const char *)call->in[i].data + (size_t)cursor.offsets[i] * sizes[i],
                                  count, sizes[i], &buffers[i]);
        if (casts)
            map_with_casts(params, count, in, (char *)call->out[0].data + begin * out_size);
        else
            params->loop(count, in, (char *)call->out[0].data + begin * out_size);
        hs_walk_cursor_advance(walk, &cursor, count);
    }
}

/* For operands of one shape and type, some of which have a pitch. */
static void pitched_rows_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const map_params *params = call->params;
    const size_t width = hs_row_width(&call->out[0].shape), y_pitch = hs_output_pitch(call);
    const size_t pitches[] = {hs_input_pitch(call, 0), hs_input_pitch(call, 1)};
    const float *left = call->in[0].data, *right = call->in[1].data;
    float *y = call->out[0].data;

    (void)thread;
    for (size_t row = begin; row < end; row++)
        params->loop(width, (const void *[]){left + row * pitches[0], right + row * pitches[1]},
                     y + row * y_pitch);
}

static bool has_zero(const hs_map_loops *loops, const hs_tensor *x)
{
    const size_t size = hs_dtype_size(x->dtype), total = hs_shape_count(&x->shape);
    uint8_t is_nonzero[4 * HS_WALK_PIECE];

    for (size_t at = 0; at < total; at += sizeof is_nonzero) {
        const size_t count = HS_MIN(total - at, sizeof is_nonzero);

        loops->cast[x->dtype][HS_BOOL](count, (const void *[]){(const char *)x->data + at * size},
                                       is_nonzero);
        if (memchr(is_nonzero, 0, count))
            return true;
    }
    return false;
}

static hs_status map_run(const hs_call *call, hs_error *err)
{
    const map_params *params = call->params;
    const size_t count = hs_shape_count(&call->out[0].shape), width = hs_row_width(&call->out[0].shape);
    const double element_ns = params->is_slow ? 5 : 0.15;

    if (hs_divides_integers(call) && has_zero(call->isa->map, &call->in[1]))
        return call->op->run(call, err); /* which says where it is */
    if (call->pitches)
        hs_parallel_for(&call->team, count / width, element_ns * (double)width, pitched_rows_range, call);
    else
        hs_parallel_for(&call->team, count, element_ns, map_range, call);
    return HS_OK;
}

static bool is_narrow(hs_dtype dtype)
{
    return dtype == HS_F16 || dtype == HS_BF16;
}

/* FP16 and BF16 have only casts to FP32, and from the wider floats. All else goes by way of those. */
static void choose_cast(const hs_map_loops *loops, hs_dtype from, hs_dtype to, map_params *params)
{
    params->loop = loops->cast[from][to];
    if (!params->loop && is_narrow(from)) {
        params->widen = loops->cast[from][HS_F32];
        params->loop = loops->cast[HS_F32][to];
    } else if (!params->loop) {
        params->loop = loops->cast[from][HS_F64];
        params->narrow = loops->cast[HS_F64][to];
    }
}

static void choose_loops(const hs_call *call, map_params *params)
{
    const hs_map_loops *loops = call->isa->map;
    const hs_dtype to = call->out[0].dtype;

    if (call->op == &hs_op_where) {
        params->loop = loops->where[hs_dtype_size(to)];
    } else if (call->op == &hs_op_cast) {
        choose_cast(loops, call->in[0].dtype, to, params);
    } else if (hs_is_unary(call->op)) {
        params->loop = loops->unary[call->op->code][to];
        params->is_slow = call->op->code >= HS_EXP && call->op->code < HS_RELU;
    } else if (hs_is_binary(call->op)) {
        const hs_dtype from = call->in[0].dtype;
        const hs_binary kind = call->op->code;

        params->widen = is_narrow(from) ? loops->cast[from][HS_F32] : NULL;
        params->loop = loops->binary[kind][is_narrow(from) ? HS_F32 : from];
        params->narrow = is_narrow(to) ? loops->cast[HS_F32][to] : NULL;
        params->is_slow = kind == HS_POW || kind == HS_MOD || kind == HS_REM || hs_divides_integers(call);
    }
}

/* Such as the sum of a residual block whose result goes into a Concat. */
static bool takes_pitches(const hs_call *call)
{
    const hs_tensor *out = &call->out[0];

    return hs_is_binary(call->op) && out->dtype == HS_F32 && call->in[0].dtype == HS_F32 &&
           call->in[1].dtype == HS_F32 && hs_row_width(&out->shape) * sizeof(float) >= HS_CACHE_LINE &&
           hs_shape_equal(&call->in[0].shape, &out->shape) && hs_shape_equal(&call->in[1].shape, &out->shape);
}

static bool map_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    map_params *params = (map_params *)plan->params;
    const hs_tensor *out = &call->out[0];
    hs_strides strides[HS_WALK_INPUTS];

    (void)constants;
    choose_loops(call, params);
    if (!params->loop)
        return false;
    for (int i = 0; i < call->input_count; i++)
        strides[i] = hs_broadcast_strides(&call->in[i].shape, &out->shape);
    params->walk = hs_walk_plan(&out->shape, strides, call->input_count);
    params->uses_buffers = params->widen || params->narrow ||
                           params->walk.shape.dims[params->walk.shape.rank - 1] < HS_WALK_PIECE;
    for (int i = 0; i < call->input_count; i++) {
        params->uses_buffers |= params->walk.strides[i].at[params->walk.shape.rank - 1] == 0;
        if (call->in[i].dtype == out->dtype && hs_tensor_bytes(&call->in[i]) == hs_tensor_bytes(out))
            plan->may_overwrite |= HS_BIT(i);
    }
    plan->pitched_output = takes_pitches(call);
    plan->pitched_inputs = plan->pitched_output ? HS_BIT(0) | HS_BIT(1) : 0;
    return true;
}

const hs_kernel hs_kernel_map = {
    .name = "broadcast", .params_size = sizeof(map_params), .prepare = map_prepare, .run = map_run};
