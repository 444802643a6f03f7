/* matmul.c - MatMul and IntegerMatMul as a GEMM. */
#include "engine/ops/matmul.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/integer_gemm.h"
#include "engine/kernels/integer_isa.h"
#include "engine/ops/axes.h"
#include "engine/ops/integer.h"

HS_CHECK_PARAMS(hs_integer_gemm);

static bool matmul_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    const bool is_integer = call->op == &hs_op_integer_matmul;

    if (!(is_integer || (call->op == &hs_op_matmul && call->in[0].dtype == HS_F32)) || !hs_can_activate(call))
        return false;
    if (is_integer && hs_has_input(call, HS_PRODUCT_ZERO_INPUT))
        return false;
    /* With a vector for B, the bias runs along the rows. */
    if (call->in[1].shape.rank == 1 && hs_has_input(call, HS_BIAS_INPUT))
        return false;

    const bool transpose_b = ((const hs_matmul_attrs *)call->attrs)->transpose_b;
    hs_product p = hs_matmul_product(call);
    hs_integer_gemm *product = (hs_integer_gemm *)plan->params; /* floats use only its `gemm` */

    if (is_integer && hs_scales_groups(call) &&
        p.k / (size_t)call->in[HS_SCALE_INPUT].shape.dims[0] % call->isa->integer->step != 0)
        return false;

    /* Neighbouring matrices of A that meet the same B are one taller matrix. */
    hs_strides strides[] = {p.a_matrix, p.b_matrix, hs_dense_strides(&p.batch)};
    hs_shape outer = p.batch;
    size_t rows = p.m;

    while (outer.rank > 0 && p.b_matrix.at[outer.rank - 1] == 0)
        rows *= (size_t)outer.dims[--outer.rank];
    for (int axis = 0; axis < outer.rank; axis++) {
        strides[0].at[axis] *= (ptrdiff_t)(p.m * p.k);
        strides[2].at[axis] *= (ptrdiff_t)(p.m * p.n);
    }
    product->gemm = (hs_gemm){
        .products = hs_walk_plan(&outer, strides, 3),
        .rows = hs_walk_plan(&(hs_shape){1, {(int64_t)rows}}, &(hs_strides){.at = {(ptrdiff_t)p.k}}, 1),
        .length = p.k,
        .b = {.matrices = hs_shape_count(&call->in[1].shape) / (p.k * p.n),
              .taps = 1,
              .depth = p.k,
              .columns = p.n,
              .depth_stride = transpose_b ? 1 : p.n,
              .column_stride = transpose_b ? p.k : 1},
        .y_stride = p.n,
    };
    if (is_integer)
        hs_integer_gemm_plan(product, call, constants, plan);
    else
        hs_gemm_plan(&product->gemm, call, constants, plan);
    return true;
}

static hs_status matmul_run(const hs_call *call, hs_error *err)
{
    const hs_integer_gemm *product = call->params;

    (void)err;
    if (call->op == &hs_op_integer_matmul)
        hs_integer_gemm_run(product, call, call->in[0].data);
    else
        hs_gemm_run(&product->gemm, call, call->in[0].data);
    return HS_OK;
}

const hs_kernel hs_kernel_matmul = {
    .name = "gemm", .params_size = sizeof(hs_integer_gemm), .prepare = matmul_prepare, .run = matmul_run};
