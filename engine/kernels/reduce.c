/* reduce.c - drives reductions, with one pass for each run of neighbouring axes. FP32 has loops of its own.
 * The other types are folded by the elementwise loops. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/kernel.h"
#include "engine/ops/axes.h"

enum {
    MOST_PASSES = (HS_MAX_RANK + 1) / 2,
    SHORT = 16, /* fewer elements than this would leave most of a vector idle */
    BUFFER_BYTES = 4096
};

typedef struct reduce_params {
    hs_map_fn *combine; /* NULL for FP32 */
    size_t size;        /* of an element */
    int pass_count;
    hs_fibers passes[MOST_PASSES];
} reduce_params;
HS_CHECK_PARAMS(reduce_params);

typedef struct pass {
    const hs_call *call;
    hs_map_fn *combine;
    size_t size;
    hs_fibers fibers;
    const char *x;
    char *y;
} pass;

/* Each of `width` adjacent columns has `length` elements, `stride` apart. */
static void reduce_columns(const pass *p, size_t length, size_t width, size_t stride, const char *x, char *y)
{
    if (!p->combine) {
        p->call->isa->axis->reduce_columns(p->call->op->code, length, width, stride, (const float *)x,
                                           (float *)y);
        return;
    }
    for (size_t count; width > 0; width -= count, x += count * p->size, y += count * p->size) {
        count = HS_MIN(width, BUFFER_BYTES / p->size);
        memcpy(y, x, count * p->size);
        for (size_t row = 1; row < length && (row % 16 != 0 || !hs_team_cancelled(&p->call->team)); row++)
            p->combine(count, (const void *[]){y, x + row * stride * p->size}, y);
    }
}

/* A dense block of narrow rows is first folded as if it had fewer and wider ones. */
static void fold_narrow(const pass *p, size_t length, size_t width, const char *x, char *y)
{
    const size_t row_bytes = width * p->size, together = HS_MIN(BUFFER_BYTES / 4 / row_bytes, length);
    const size_t rest = length % together;
    alignas(HS_CACHE_LINE) char buffer[BUFFER_BYTES / 4];

    reduce_columns(p, length / together, together * width, together * width, x, buffer);
    p->combine(rest * width, (const void *[]){buffer, x + (length - rest) * row_bytes}, buffer);
    for (size_t rows = together; rows > 1; rows -= rows / 2)
        p->combine(rows / 2 * width, (const void *[]){buffer, buffer + (rows - rows / 2) * row_bytes},
                   buffer);
    memcpy(y, buffer, row_bytes);
}

/* Short rows are turned into columns. */
static void reduce_short_rows(const pass *p, size_t rows, const char *x, char *y)
{
    const size_t length = p->fibers.length, most = BUFFER_BYTES / p->size / length / SHORT * SHORT;
    alignas(HS_CACHE_LINE) char buffer[BUFFER_BYTES];

    for (size_t count; rows > 0; rows -= count, x += count * length * p->size, y += count * p->size) {
        count = HS_MIN(rows, most);
        p->call->isa->transpose->of[p->size](count, length, x, (ptrdiff_t)length, buffer, count);
        reduce_columns(p, length, count, count, buffer, y);
    }
}

static void rows_range(const void *context, size_t begin, size_t end, int thread)
{
    const pass *p = context;
    const size_t length = p->fibers.length;

    (void)thread;
    if (length < SHORT)
        reduce_short_rows(p, end - begin, p->x + begin * length * p->size, p->y + begin * p->size);
    for (size_t row = begin; length >= SHORT && row < end; row++) {
        const char *x = p->x + row * length * p->size;

        if (p->combine)
            fold_narrow(p, length, 1, x, p->y + row * p->size);
        else
            ((float *)p->y)[row] =
                p->call->isa->axis->reduce_row(p->call->op->code, length, (const float *)x);
    }
}

static void narrow_range(const void *context, size_t begin, size_t end, int thread)
{
    const pass *p = context;
    const size_t row_bytes = p->fibers.inner * p->size;

    (void)thread;
    for (size_t i = begin; i < end; i++)
        fold_narrow(p, p->fibers.length, p->fibers.inner, p->x + i * p->fibers.length * row_bytes,
                    p->y + i * row_bytes);
}

static void columns_range(const void *context, size_t begin, size_t end, int thread)
{
    const pass *p = context;

    (void)thread;
    for (size_t count; begin < end; begin += count) {
        count = hs_adjacent_fibers(&p->fibers, begin, end);
        reduce_columns(p, p->fibers.length, count, p->fibers.inner,
                       p->x + hs_fiber_start(&p->fibers, begin) * p->size, p->y + begin * p->size);
    }
}

static void run_pass(const pass *p)
{
    const hs_fibers *f = &p->fibers;
    const double fiber_ns = 0.02 * (double)(f->length * p->size);

    if (f->inner == 1)
        hs_parallel_for(&p->call->team, f->outer, (f->length < SHORT ? 1 : 10) + fiber_ns, rows_range, p);
    else if (p->combine && f->inner < SHORT)
        hs_parallel_for(&p->call->team, f->outer, 20 + fiber_ns * (double)f->inner, narrow_range, p);
    else
        hs_parallel_for(&p->call->team, f->outer * f->inner, fiber_ns, columns_range, p);
}

static size_t result_bytes(const reduce_params *params, int index)
{
    return hs_round_up(params->passes[index].outer * params->passes[index].inner * params->size,
                       HS_CACHE_LINE);
}

static hs_status reduce_run(const hs_call *call, hs_error *err)
{
    const reduce_params *params = call->params;
    pass p = {.call = call, .combine = params->combine, .size = params->size, .x = call->in[0].data};
    char *spare = call->scratch;

    (void)err;
    for (int i = 0; i < params->pass_count; i++, p.x = p.y) {
        p.fibers = params->passes[i];
        p.y = i + 1 < params->pass_count ? spare : call->out[0].data;
        spare += i + 1 < params->pass_count ? result_bytes(params, i) : 0;
        run_pass(&p);
    }
    return HS_OK;
}

/* From the last axis to the first. */
static void plan_passes(hs_shape from, const hs_shape *to, reduce_params *params)
{
    for (int end = from.rank, first; end > 0; end = first) {
        for (first = end; first > 0 && to->dims[first - 1] == 1;)
            first--;
        if (hs_span(&from, first, end) > 1)
            params->passes[params->pass_count++] = (hs_fibers){.outer = hs_span(&from, 0, first),
                                                               .length = hs_span(&from, first, end),
                                                               .inner = hs_span(to, end, to->rank)};
        first -= first > 0;
    }
    if (params->pass_count == 0)
        params->passes[params->pass_count++] =
            (hs_fibers){.outer = 1, .length = 1, .inner = hs_shape_count(to)};
}

static bool reduce_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    static const hs_binary combinations[HS_REDUCTION_COUNT] = {[HS_REDUCE_SUM] = HS_ADD,
                                                               [HS_REDUCE_MAX] = HS_MAXIMUM,
                                                               [HS_REDUCE_MIN] = HS_MINIMUM,
                                                               [HS_REDUCE_PROD] = HS_MUL};
    reduce_params *params = (reduce_params *)plan->params;

    (void)constants;
    if (!hs_is_reduction(call->op))
        return false;

    const hs_dtype dtype = call->in[0].dtype == HS_BOOL ? HS_U8 : call->in[0].dtype;

    if (dtype != HS_F32) {
        params->combine = call->isa->map->binary[combinations[call->op->code]][dtype];
        if (!params->combine || call->op->code == HS_REDUCE_MEAN)
            return false;
    }
    params->size = hs_dtype_size(dtype);
    plan_passes(call->in[0].shape, &call->out[0].shape, params);
    for (int i = 0; i + 1 < params->pass_count; i++)
        plan->scratch_bytes += result_bytes(params, i);
    return true;
}

const hs_kernel hs_kernel_reduce = {
    .name = "reduce", .params_size = sizeof(reduce_params), .prepare = reduce_prepare, .run = reduce_run};
