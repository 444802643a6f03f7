#include "engine/ops/random.h"

#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"

/* Output number `counter` of SplitMix64 (Steele, Lea and Flood, 2014), which needs none of the earlier ones.
 */
static uint64_t random_bits(uint64_t key, uint64_t counter)
{
    uint64_t bits = key + (counter + 1) * UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static uint64_t key_of(const hs_call *call)
{
    const hs_random_attrs *attrs = call->attrs;

    return random_bits(random_bits(attrs->has_seed ? (uint64_t)attrs->seed : call->seed, 0), call->draw);
}

/* In [0, 1), with no more digits than `dtype` holds, so that storing it cannot round it up to 1. */
static double fraction(uint64_t key, uint64_t counter, hs_dtype dtype)
{
    static const int digits[HS_DTYPE_COUNT] = {[HS_F16] = 11, [HS_BF16] = 8, [HS_F32] = 24, [HS_F64] = 53};
    const uint64_t top_53 = random_bits(key, counter) >> (64 - digits[dtype]) << (53 - digits[dtype]);

    return (double)(int64_t)top_53 * 0x1p-53;
}

static hs_status random_dtype(const hs_call *call, hs_error *err)
{
    const hs_dtype dtype = ((const hs_random_attrs *)call->attrs)->dtype;
    const bool draws_classes = call->op == &hs_op_multinomial;

    call->out[0].dtype = dtype;
    if (!(HS_BIT(dtype) & (draws_classes ? HS_INDEXES : HS_FLOATS)))
        return hs_fail(err, HS_INVALID, "the result is %s; it must be %s", hs_dtype_name(dtype),
                       draws_classes ? "INT32 or INT64" : "a float");
    return HS_OK;
}

static const hs_attr random_attrs[] = {
    {"dtype", HS_ATTR_CHOICE, offsetof(hs_random_attrs, dtype), hs_dtype_choice_name},
    HS_ATTR(FLAG, hs_random_attrs, has_seed),
    HS_ATTR(INT, hs_random_attrs, seed),
    HS_ATTR(FLOAT, hs_random_attrs, alpha),
    HS_ATTR(FLOAT, hs_random_attrs, beta),
    HS_ATTR(INT, hs_random_attrs, samples),
    {0},
};

#define RANDOM                                                                                               \
    .traits = HS_OP_RANDOM, .result_dtypes = random_dtype, .attrs_size = sizeof(hs_random_attrs),            \
    .attrs = random_attrs

/* Uniform and Normal */

static hs_status noise_infer(const hs_call *call, hs_error *err)
{
    hs_shape *shape = &call->out[0].shape;
    hs_ints dims;

    HS_TRY(hs_read_ints(&call->in[0], "the shape", &dims, err));
    shape->rank = dims.count;
    memcpy(shape->dims, dims.at, sizeof shape->dims);
    return HS_OK;
}

static void uniform_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_random_attrs *attrs = call->attrs;
    const uint64_t key = key_of(call);

    (void)thread;
    for (size_t i = begin; i < end; i++)
        hs_store_real(attrs->dtype, call->out[0].data, i,
                      attrs->alpha + ((double)attrs->beta - attrs->alpha) * fraction(key, i, attrs->dtype));
}

static hs_status uniform_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 0.5, uniform_range);
}

/* The Box-Muller transform, which makes two at a time. */
static void normal_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_random_attrs *attrs = call->attrs;
    const size_t count = hs_shape_count(&call->out[0].shape);
    const uint64_t key = key_of(call);

    (void)thread;
    for (size_t i = 2 * begin; i < 2 * end; i += 2) {
        const double radius = attrs->beta * sqrt(-2 * log(1 - fraction(key, i, HS_F64)));
        const double angle = 2 * M_PI * fraction(key, i + 1, HS_F64);
        const double pair[] = {radius * cos(angle), radius * sin(angle)};

        for (size_t k = 0; k < 2 && i + k < count; k++)
            hs_store_real(attrs->dtype, call->out[0].data, i + k, attrs->alpha + pair[k]);
    }
}

static hs_status normal_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, (hs_shape_count(&call->out[0].shape) + 1) / 2, 4, normal_range);
}

#define NOISE                                                                                                \
    RANDOM, .inputs = {.min = 1, .max = 1, .indexes = HS_BIT(0), .shape_tensors = HS_BIT(0)},                \
            .infer = noise_infer

const hs_op hs_op_random_uniform = {.name = "RandomUniform", NOISE, .run = uniform_run};
const hs_op hs_op_random_normal = {.name = "RandomNormal", NOISE, .run = normal_run};

/* Multinomial */

static hs_status multinomial_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *logits = &call->in[0].shape;

    if (logits->rank != 2 || logits->dims[1] == 0)
        return hs_fail(err, HS_INVALID, "the input has shape %s; it must be [batch, classes], with a class",
                       hs_shape_text(logits).text);
    call->out[0].shape = (hs_shape){2, {logits->dims[0], ((const hs_random_attrs *)call->attrs)->samples}};
    return HS_OK;
}

static size_t multinomial_scratch(const hs_call *call)
{
    return hs_shape_count(&call->in[0].shape) * sizeof(double);
}

/* The running total of each row's chances, unnormalised. A NaN has none. */
static void totals_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0];
    const size_t classes = (size_t)x->shape.dims[1];
    double *totals = call->scratch;

    (void)thread;
    for (size_t start = begin * classes; start < end * classes; start += classes) {
        double most = -INFINITY, total = 0;

        for (size_t at = start; at < start + classes && hs_goes_on(call, at); at++)
            most = fmax(most, hs_load_real(x->dtype, x->data, at));
        for (size_t at = start; at < start + classes && hs_goes_on(call, at); at++) {
            const double logit = hs_load_real(x->dtype, x->data, at);

            total += logit == most ? 1 : logit < most ? exp(logit - most) : 0;
            totals[at] = total;
        }
    }
}

static void samples_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *y = &call->out[0];
    const size_t classes = (size_t)call->in[0].shape.dims[1];
    const uint64_t key = key_of(call);

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const double *totals = (const double *)call->scratch + i / (size_t)y->shape.dims[1] * classes;
        const double target = fraction(key, i, HS_F64) * totals[classes - 1];
        size_t low = 0;

        for (size_t high = classes - 1; low < high;) {
            const size_t middle = (low + high) / 2;

            if (totals[middle] > target)
                high = middle;
            else
                low = middle + 1;
        }
        hs_store_int(y->dtype, y->data, i, (int64_t)low);
    }
}

static hs_status multinomial_run(const hs_call *call, hs_error *err)
{
    const int64_t *dims = call->in[0].shape.dims;

    (void)err;
    hs_run_items(call, (size_t)dims[0], 2.0 * (double)dims[1], totals_range);
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 4, samples_range);
}

const hs_op hs_op_multinomial = {
    .name = "Multinomial",
    RANDOM,
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_FLOATS,
    .infer = multinomial_infer,
    .run = multinomial_run,
    .scratch_bytes = multinomial_scratch,
};
