#include "engine/compile/small_weights.h"

#include "engine/compile/block_weights.h"
#include "engine/kernels/block_isa.h"
#include "engine/kernels/block_matmul.h"
#include "engine/kernels/small_table.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"

static bool may_be_small(const hs_value *value)
{
    return value->constant && hs_value_bytes(value) > HS_SMALL_CONSTANT_BYTES && !hs_isa_is_reference();
}

/* As XNNPACK's 4-bit layers do. */
static bool scales_rows_and_columns(const hs_node *node)
{
    return hs_input(node, HS_ROW_SCALE_INPUT) && node->outputs[0]->dtype == HS_F32 &&
           node->inputs[HS_WEIGHTS_INPUT]->dtype == HS_I8 && !hs_input(node, HS_WEIGHTS_ZERO_INPUT) &&
           node->inputs[HS_SCALE_INPUT]->constant;
}

static hs_status plan_table(const hs_value *table, const hs_call *call, hs_block_matrix *codes, hs_plan *plan,
                            hs_error *err)
{
    /* Each row lies together, unless a product may want the same panels. */
    const size_t width = table->uses == 1 ? 1 : call->isa->blocks->width;

    if (table->dtype == HS_F32)
        HS_TRY(hs_read_block_weights(table, true, width, codes, err));
    if (codes->layout.depth == 0)
        return hs_plan_narrow_table(call, table->constant, plan, err);
    hs_plan_block_table(codes, plan);
    return HS_OK;
}

hs_status hs_plan_small_weights(const hs_node *node, const hs_call *call, hs_block_matrix *codes,
                                hs_plan *plan, hs_error *err)
{
    if (node->op == &hs_op_gather && hs_call_axis(call) == 0 && may_be_small(node->inputs[0]))
        return plan_table(node->inputs[0], call, codes, plan, err);
    if ((node->op != &hs_op_matmul && node->op != &hs_op_integer_matmul) ||
        !may_be_small(node->inputs[HS_WEIGHTS_INPUT]))
        return HS_OK;

    const hs_value *weights = node->inputs[HS_WEIGHTS_INPUT];
    const bool is_depth_last = ((const hs_matmul_attrs *)node->attrs)->transpose_b;
    const size_t width = call->isa->blocks->width;

    if (node->op == &hs_op_matmul && weights->dtype == HS_F32)
        HS_TRY(hs_read_block_weights(weights, is_depth_last, width, codes, err));
    else if (scales_rows_and_columns(node))
        HS_TRY(
            hs_read_nibble_weights(weights, node->inputs[HS_SCALE_INPUT], is_depth_last, width, codes, err));
    if (codes->layout.depth > 0)
        hs_plan_block_matmul(call, codes, plan);
    return HS_OK;
}
