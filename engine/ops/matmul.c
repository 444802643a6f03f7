#include "engine/ops/matmul.h"

#include "engine/ops/axes.h"

static hs_shape batch_of(const hs_shape *operand)
{
    hs_shape batch = *operand;

    batch.rank = HS_MAX(operand->rank - 2, 0);
    return batch;
}

static hs_status read_product(const hs_call *call, hs_product *out, hs_error *err)
{
    const bool transpose_b = ((const hs_matmul_attrs *)call->attrs)->transpose_b;
    const hs_shape *a = &call->in[0].shape, *b = &call->in[1].shape;
    const hs_shape a_batch = batch_of(a), b_batch = batch_of(b);

    *out = (hs_product){.m = 1, .n = 1, .batch = a_batch};
    if (a->rank == 0 || b->rank == 0)
        return hs_fail(err, HS_INVALID, "an operand is a scalar");
    out->k = (size_t)a->dims[a->rank - 1];
    if (a->rank > 1)
        out->m = (size_t)a->dims[a->rank - 2];
    if (b->rank > 1)
        out->n = (size_t)b->dims[b->rank - 1 - transpose_b];
    if ((int64_t)out->k != b->dims[b->rank > 1 ? b->rank - 2 + transpose_b : 0])
        return hs_fail(err, HS_INVALID, "cannot multiply %s by %s%s: the inner sizes differ",
                       hs_shape_text(a).text, transpose_b ? "the transpose of " : "", hs_shape_text(b).text);
    if (hs_broadcast(&out->batch, &b_batch, err) != HS_OK)
        return hs_error_prefix(err, "cannot multiply %s by %s", hs_shape_text(a).text, hs_shape_text(b).text);
    out->a_matrix = hs_broadcast_strides(&a_batch, &out->batch);
    out->b_matrix = hs_broadcast_strides(&b_batch, &out->batch);
    return HS_OK;
}

hs_product hs_matmul_product(const hs_call *call)
{
    hs_error already_checked;
    hs_product product;

    read_product(call, &product, &already_checked);
    return product;
}

static hs_status matmul_infer(const hs_call *call, hs_error *err)
{
    hs_shape *shape = &call->out[0].shape;
    hs_product product;

    HS_TRY(read_product(call, &product, err));
    *shape = product.batch;
    if (call->in[0].shape.rank > 1)
        shape->dims[shape->rank++] = (int64_t)product.m;
    if (call->in[1].shape.rank > 1)
        shape->dims[shape->rank++] = (int64_t)product.n;
    return hs_epilogue_check(call, err);
}

static void matmul_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_product p = hs_matmul_product(call);
    const bool transpose_b = ((const hs_matmul_attrs *)call->attrs)->transpose_b;
    const size_t b_step = transpose_b ? 1 : p.n;
    const hs_dtype dtype = call->in[0].dtype;
    const void *a = call->in[0].data, *b = call->in[1].data;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t column = i % p.n, row = i / p.n % p.m, matrix = i / p.n / p.m;
        const size_t a_at = (hs_locate(matrix, &p.batch, &p.a_matrix) * p.m + row) * p.k;
        const size_t b_at =
            hs_locate(matrix, &p.batch, &p.b_matrix) * p.k * p.n + column * (transpose_b ? p.k : 1);

        if (hs_dtype_is_float(dtype)) {
            double sum = 0;

            for (size_t k = 0; k < p.k && hs_goes_on(call, k); k++)
                sum += hs_load_real(dtype, a, a_at + k) * hs_load_real(dtype, b, b_at + k * b_step);
            hs_epilogue_store(call, i, sum);
        } else {
            uint64_t sum = 0;

            for (size_t k = 0; k < p.k && hs_goes_on(call, k); k++)
                sum += (uint64_t)hs_load_int(dtype, a, a_at + k) *
                       (uint64_t)hs_load_int(dtype, b, b_at + k * b_step);
            hs_store_int(dtype, call->out[0].data, i, (int64_t)sum);
        }
    }
}

static double matmul_terms(const hs_call *call)
{
    return (double)hs_matmul_product(call).k;
}

static hs_status matmul_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), matmul_terms(call), matmul_range);
}

const hs_op hs_op_matmul = {
    .name = "MatMul",
    .traits = HS_OP_EPILOGUE,
    .inputs = {.min = 2, .max = HS_EPILOGUE_INPUTS},
    .dtypes = HS_NUMBERS,
    HS_ATTRS(hs_matmul_attrs, HS_ACTIVATION_ATTRS, HS_ATTR(FLAG, hs_matmul_attrs, transpose_b)),
    .infer = matmul_infer,
    .run = matmul_run,
    .terms_per_element = matmul_terms,
};
