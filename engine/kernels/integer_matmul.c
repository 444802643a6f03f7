/* integer_matmul.c - IntegerMatMul as a GEMM. */
#include "engine/kernels/finish.h"
#include "engine/kernels/integer_epilogue.h"
#include "engine/kernels/integer_gemm.h"
#include "engine/ops/axes.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"

HS_CHECK_PARAMS(hs_integer_gemm);

static bool matmul_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    /* With a vector for B, the bias runs along the rows. */
    if (call->op != &hs_op_integer_matmul || !hs_can_activate(call) ||
        (call->in[HS_WEIGHTS_INPUT].shape.rank == 1 && hs_has_input(call, HS_BIAS_INPUT)))
        return false;

    const bool transpose_b = ((const hs_matmul_attrs *)call->attrs)->transpose_b;
    const hs_product p = hs_matmul_product(call);
    hs_integer_gemm *gemm = (hs_integer_gemm *)plan->params;

    if (hs_scales_groups(call) && p.k / (size_t)call->in[HS_SCALE_INPUT].shape.dims[0] % HS_WORD_BYTES != 0)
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
    *gemm = (hs_integer_gemm){
        .products = hs_walk_plan(&outer, strides, 3),
        .rows = hs_walk_plan(&(hs_shape){1, {(int64_t)rows}}, &(hs_strides){.at = {(ptrdiff_t)p.k}}, 1),
        .b = {.matrices = hs_shape_count(&call->in[HS_WEIGHTS_INPUT].shape) / (p.k * p.n),
              .columns = p.n,
              .segments = 1,
              .length = p.k,
              .depth = p.k,
              .depth_stride = transpose_b ? 1 : p.n,
              .column_stride = transpose_b ? p.k : 1},
        .y_stride = p.n,
        .copies_blocks = hs_input_flip(call) || p.k % HS_WORD_BYTES != 0,
    };
    hs_integer_gemm_plan(gemm, call, constants, plan);
    return true;
}

static hs_status matmul_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_integer_gemm_run(call->params, call, call->in[0].data);
    return HS_OK;
}

const hs_kernel hs_kernel_integer_matmul = {
    .name = "gemm", .params_size = sizeof(hs_integer_gemm), .prepare = matmul_prepare, .run = matmul_run};
