#include "engine/ops/determinant.h"

#include <math.h>

#include "engine/ops/axes.h"

static size_t order_of(const hs_call *call)
{
    return (size_t)call->in[0].shape.dims[call->in[0].shape.rank - 1];
}

static hs_status determinant_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *x = &call->in[0].shape;

    if (x->rank < 2 || x->dims[x->rank - 1] != x->dims[x->rank - 2])
        return hs_fail(err, HS_INVALID, "the input has shape %s; its last two axes must be square",
                       hs_shape_text(x).text);
    call->out[0].shape = *x;
    call->out[0].shape.rank -= 2;
    return HS_OK;
}

static size_t determinant_scratch(const hs_call *call)
{
    return (size_t)call->team.threads * order_of(call) * order_of(call) * sizeof(double);
}

/* Gaussian elimination with partial pivoting, in place. The product's exponent is kept apart, since it may
 * leave double's range on the way to a result that is inside. */
static double eliminate(const hs_team *team, size_t n, double *a)
{
    double fraction = 1;
    long exponent = 0;

    for (size_t k = 0; k < n && !hs_team_cancelled(team); k++) {
        size_t best = k;
        int gained;

        for (size_t row = k + 1; row < n; row++)
            best = fabs(a[row * n + k]) > fabs(a[best * n + k]) ? row : best;
        for (size_t column = k; column < n && best != k; column++) {
            const double held = a[k * n + column];

            a[k * n + column] = a[best * n + column];
            a[best * n + column] = -held; /* which keeps the determinant's sign */
        }
        for (size_t row = k + 1; row < n; row++) {
            const double factor = a[row * n + k] == 0 ? 0 : a[row * n + k] / a[k * n + k];

#pragma omp simd
            for (size_t column = k + 1; column < n; column++)
                a[row * n + column] -= factor * a[k * n + column];
        }
        fraction = frexp(fraction * a[k * n + k], &gained);
        exponent += gained;
    }
    return scalbln(fraction, exponent);
}

static void determinant_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0];
    const size_t n = order_of(call);

    for (size_t i = begin; i < end; i++) {
        double *matrix = n > 0 ? (double *)call->scratch + (size_t)thread * n * n : NULL;

        for (size_t at = 0; at < n * n && hs_goes_on(call, at); at++)
            matrix[at] = hs_load_real(x->dtype, x->data, i * n * n + at);
        hs_store_real(x->dtype, call->out[0].data, i, eliminate(&call->team, n, matrix));
    }
}

static double determinant_terms(const hs_call *call)
{
    return 1 + pow((double)order_of(call), 3) / 3;
}

static hs_status determinant_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), determinant_terms(call),
                        determinant_range);
}

const hs_op hs_op_determinant = {
    .name = "Det",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_FLOATS,
    .infer = determinant_infer,
    .run = determinant_run,
    .scratch_bytes = determinant_scratch,
    .terms_per_element = determinant_terms,
};
