/* matmul.c - MatMul as a GEMM. */
#include "engine/ops/matmul.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/gemm.h"
#include "engine/ops/axes.h"

HS_CHECK_PARAMS(hs_gemm);

static bool matmul_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (call->op != &hs_op_matmul || call->in[0].dtype != HS_F32 || !hs_can_activate(call))
        return false;
    /* With a vector for B, the bias runs along the rows. */
    if (call->in[1].shape.rank == 1 && hs_has_input(call, HS_BIAS_INPUT))
        return false;

    const bool transpose_b = ((const hs_matmul_attrs *)call->attrs)->transpose_b;
    hs_product p = hs_matmul_product(call);
    hs_gemm *gemm = (hs_gemm *)plan->params;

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
    *gemm = (hs_gemm){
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
    hs_gemm_plan(gemm, call, constants, plan);
    return true;
}

static hs_status matmul_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_gemm_run(call->params, call, call->in[0].data);
    return HS_OK;
}

const hs_kernel hs_kernel_matmul = {
    .name = "gemm", .params_size = sizeof(hs_gemm), .prepare = matmul_prepare, .run = matmul_run};
