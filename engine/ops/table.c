#include "engine/ops/table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/reshape.h"

static hs_value *rows_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_rows_attrs *attrs = node->attrs;
    const hs_shape *shape = &node->inputs[0]->shape;
    const int64_t columns = shape->rank == 1 || shape->rank == 2 ? shape->dims[shape->rank - 1] : -1;

    (void)output;
    if (columns < attrs->columns || (columns > attrs->columns && !attrs->may_have_more))
        return hs_builder_fail(
            b, HS_INVALID, "its input has shape %s, but it reads rows of %s%" PRId64 " columns",
            hs_shape_text(shape).text, attrs->may_have_more ? "at least " : "", attrs->columns);
    return hs_emit_reshape(b, node->inputs[0],
                           &(hs_shape){2, {shape->rank == 2 ? shape->dims[0] : 1, columns}});
}

const hs_op hs_op_rows = {
    .name = "Rows",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_rows_attrs, HS_ATTR(INT, hs_rows_attrs, columns),
             HS_ATTR(FLAG, hs_rows_attrs, may_have_more)),
    .expand = rows_expand,
};

static size_t row_of(const hs_tensor *x, size_t element)
{
    return x->shape.rank > 0 ? element / hs_span(&x->shape, 1, x->shape.rank) : 0;
}

/* Lookup */

int64_t hs_key_of_real(double x)
{
    int64_t bits;

    x = isnan(x) ? NAN : x == 0 ? 0 : x;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static void lookup_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0];
    const size_t count = (size_t)call->in[1].shape.dims[0];
    const bool is_float = hs_dtype_is_float(x->dtype);
    int64_t *y = call->out[0].data;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const int64_t key =
            is_float ? hs_key_of_real(hs_load_real(x->dtype, x->data, i)) : hs_load_int(x->dtype, x->data, i);
        const hs_lookup_entry *entry = call->in[1].data;

        for (size_t left = count; left > 1; left -= left / 2)
            entry += entry[left / 2].key <= key ? left / 2 : 0;
        y[i] = count > 0 && entry->key == key ? entry->position : (int64_t)count;
    }
}

static hs_status lookup_run(const hs_call *call, hs_error *err)
{
    const size_t count = hs_shape_count(&call->in[0].shape);
    const int64_t *y = call->out[0].data;

    hs_run_items(call, count, 4, lookup_range);
    if (!((const hs_lookup_attrs *)call->attrs)->refuses_others || hs_team_cancelled(&call->team))
        return HS_OK;
    for (size_t i = 0; i < count; i++)
        if (y[i] == call->in[1].shape.dims[0])
            return hs_fail(
                err, HS_INVALID,
                "row %zu has a category that the model was not fitted on, and the model refuses those",
                row_of(&call->in[0], i));
    return HS_OK;
}

const hs_op hs_op_lookup = {
    .name = "Lookup",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    .result_dtypes = hs_gives_int64,
    HS_ATTRS(hs_lookup_attrs, HS_ATTR(FLAG, hs_lookup_attrs, refuses_others)),
    .infer = hs_infer_like_input,
    .run = lookup_run,
};

/* RefuseNaN */

static hs_status refuse_nan_run(const hs_call *call, hs_error *err)
{
    const hs_tensor *x = &call->in[0];

    for (size_t i = 0, count = hs_shape_count(&x->shape); i < count && hs_goes_on(call, i); i++)
        if (x->dtype == HS_F32 ? isnan(((const float *)x->data)[i]) : isnan(((const double *)x->data)[i]))
            return hs_fail(err, HS_INVALID,
                           "row %zu has no class, because its score is NaN: the model has no rule for a "
                           "missing or infinite number there",
                           row_of(x, i));
    memcpy(call->out[0].data, x->data, hs_tensor_bytes(x));
    return HS_OK;
}

const hs_op hs_op_refuse_nan = {
    .name = "RefuseNaN",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_BIT(HS_F32) | HS_BIT(HS_F64),
    .infer = hs_infer_like_input,
    .run = refuse_nan_run,
};

/* Couple: the second method of Wu, Lin and Weng (2004), which minimises p'Qp by turns over each class. It
 * stops where libsvm does, well short of the minimum, since that is the answer that the model was judged by.
 */

static size_t class_count(const hs_call *call)
{
    return (size_t)((const hs_couple_attrs *)call->attrs)->classes;
}

static hs_status couple_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *shape = &call->in[0].shape;
    const int64_t classes = (int64_t)class_count(call);

    if (shape->rank != 2 || classes < 2 || shape->dims[1] != classes * (classes - 1) / 2)
        return hs_fail(err, HS_INVALID, "shape %s does not hold the pairs of %" PRId64 " classes",
                       hs_shape_text(shape).text, classes);
    call->out[0].shape = (hs_shape){2, {shape->dims[0], classes}};
    return HS_OK;
}

static size_t couple_scratch(const hs_call *call)
{
    return (size_t)call->team.threads * class_count(call) * (class_count(call) + 1) * sizeof(double);
}

static double dot(size_t count, const double *a, const double *b)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void fill_quadratic(size_t k, const double *chances, double *q)
{
    memset(q, 0, k * k * sizeof *q);
    for (size_t i = 0; i < k; i++) {
        for (size_t j = i + 1; j < k; j++) {
            const double wins = *chances++, loses = 1 - wins;

            q[i * k + i] += loses * loses;
            q[j * k + j] += wins * wins;
            q[i * k + j] = q[j * k + i] = -wins * loses;
        }
    }
}

/* Returns false, and leaves p as it is, once every element of Qp is near p'Qp. */
static bool improve(size_t k, const double *q, double *qp, double *p)
{
    double worst = 0;

    for (size_t i = 0; i < k; i++)
        qp[i] = dot(k, q + i * k, p);

    double objective = dot(k, p, qp);

    for (size_t i = 0; i < k; i++)
        worst = fmax(worst, fabs(qp[i] - objective));
    if (worst < 0.005 / (double)k)
        return false;
    for (size_t i = 0; i < k; i++) {
        const double step = (objective - qp[i]) / q[i * k + i], total = 1 + step;

        p[i] += step;
        for (size_t j = 0; j < k; j++) {
            p[j] /= total;
            qp[j] = (qp[j] + step * q[i * k + j]) / total;
        }
        objective = dot(k, p, qp);
    }
    return true;
}

static void couple_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const size_t k = class_count(call);
    double *q = (double *)call->scratch + (size_t)thread * k * (k + 1);

    for (size_t row = begin; row < end; row++) {
        double *p = (double *)call->out[0].data + row * k;
        size_t rounds = HS_MAX(k, 100);

        fill_quadratic(k, (const double *)call->in[0].data + row * (k * (k - 1) / 2), q);
        for (size_t i = 0; i < k; i++)
            p[i] = 1 / (double)k;
        while (rounds > 0 && !hs_team_cancelled(&call->team) && improve(k, q, q + k * k, p))
            rounds--;
    }
}

static double couple_terms(const hs_call *call)
{
    return 10 * (double)class_count(call);
}

static hs_status couple_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, (size_t)call->out[0].shape.dims[0],
                        couple_terms(call) * (double)class_count(call), couple_range);
}

const hs_op hs_op_couple = {
    .name = "Couple",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_BIT(HS_F64),
    HS_ATTRS(hs_couple_attrs, HS_ATTR(INT, hs_couple_attrs, classes)),
    .infer = couple_infer,
    .run = couple_run,
    .scratch_bytes = couple_scratch,
    .terms_per_element = couple_terms,
};
