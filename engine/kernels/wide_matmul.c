/* wide_matmul.c - MatMul in FP64, and in integers of 32 or 64 bits. A unit of work is one panel of one
 * product, which is packed as it is needed. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/kernel.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"

typedef struct wide_params {
    hs_product product;
    size_t size, width, panels; /* the bytes of an element; the columns of a panel; the panels of a matrix */
} wide_params;
HS_CHECK_PARAMS(wide_params);

static void pack_panel(const hs_call *call, const char *b, size_t first, size_t columns, char *panel)
{
    const wide_params *p = call->params;
    const bool transpose_b = ((const hs_matmul_attrs *)call->attrs)->transpose_b;
    const size_t depth = p->product.k, row_bytes = p->width * p->size;

    if (columns < p->width)
        memset(panel, 0, depth * row_bytes);
    if (transpose_b)
        call->isa->transpose->of[p->size](columns, depth, b + first * depth * p->size, (ptrdiff_t)depth,
                                          panel, p->width);
    for (size_t k = 0; k < depth && !transpose_b; k++)
        memcpy(panel + k * row_bytes, b + (k * p->product.n + first) * p->size, columns * p->size);
}

static void store_row(const hs_call *call, size_t at, size_t columns, const void *sums)
{
    const size_t size = ((const wide_params *)call->params)->size;
    const bool has_epilogue = call->input_count > HS_BIAS_INPUT ||
                              ((const hs_matmul_attrs *)call->attrs)->activation.kind != HS_NO_ACTIVATION;

    if (call->out[0].dtype == HS_F64 && has_epilogue)
        for (size_t i = 0; i < columns; i++)
            hs_epilogue_store(call, at + i, ((const double *)sums)[i]);
    else
        memcpy((char *)call->out[0].data + at * size, sums, columns * size);
}

static void panels_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const wide_params *p = call->params;
    const hs_product *product = &p->product;
    const size_t m = product->m, n = product->n, k = product->k, row_bytes = p->width * p->size;
    char *panel = (char *)call->scratch + (size_t)thread * k * row_bytes;
    double sums[HS_WIDE_TILE_ROWS * HS_MOST_LANES];

    for (size_t unit = begin; unit < end; unit++) {
        const size_t matrix = unit / p->panels, first = unit % p->panels * p->width;
        const size_t columns = HS_MIN(n - first, p->width);
        const char *a = call->in[0].data, *b = call->in[1].data;

        a += hs_locate(matrix, &product->batch, &product->a_matrix) * m * k * p->size;
        b += hs_locate(matrix, &product->batch, &product->b_matrix) * k * n * p->size;
        pack_panel(call, b, first, columns, panel);
        for (size_t row = 0; row < m && !hs_team_cancelled(&call->team); row += HS_WIDE_TILE_ROWS) {
            const size_t rows = HS_MIN(m - row, HS_WIDE_TILE_ROWS);

            call->isa->map->tile[call->in[0].dtype](rows, k, a + row * k * p->size, panel, sums);
            for (size_t i = 0; i < rows; i++)
                store_row(call, (matrix * m + row + i) * n + first, columns, (char *)sums + i * row_bytes);
        }
    }
}

static hs_status wide_run(const hs_call *call, hs_error *err)
{
    const wide_params *p = call->params;

    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&p->product.batch) * p->panels,
                    (double)p->product.k * (3 + (double)p->product.m), panels_range, call);
    return HS_OK;
}

static bool wide_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    const size_t deepest = 8192; /* a panel stays in the cache, and a tile is soon over */

    (void)constants;
    if (call->op != &hs_op_matmul || !call->isa->map->tile[call->in[0].dtype] ||
        hs_matmul_product(call).k > deepest)
        return false;

    const size_t row_bytes = 2 * call->isa->gemm->lanes * sizeof(float);
    wide_params *p = (wide_params *)plan->params;

    *p = (wide_params){.product = hs_matmul_product(call), .size = hs_dtype_size(call->in[0].dtype)};
    p->width = row_bytes / p->size;
    p->panels = hs_divide_up(p->product.n, p->width);
    plan->scratch_bytes = p->product.k * row_bytes * (size_t)call->team.threads;
    return true;
}

const hs_kernel hs_kernel_wide_matmul = {
    .name = "wide gemm", .params_size = sizeof(wide_params), .prepare = wide_prepare, .run = wide_run};
