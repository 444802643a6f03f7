#include "engine/compile/steady_time.h"

#include "engine/kernels/block_matmul.h"
#include "engine/ops/assemble.h"
#include "engine/ops/blend.h"
#include "engine/ops/bytewise.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/fixed_point.h"
#include "engine/ops/forest.h"
#include "engine/ops/fourier.h"
#include "engine/ops/gather.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/outliers.h"
#include "engine/ops/overlap.h"
#include "engine/ops/packed.h"
#include "engine/ops/quantize.h"
#include "engine/ops/recurrent.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/scatter.h"
#include "engine/ops/strided.h"
#include "engine/ops/table.h"
#include "engine/ops/window.h"

/* Their shapes and attributes fix how often each loop goes round. */
static const hs_op *const steady_ops[] = {
    /* Elementwise */
    &hs_op_where, &hs_op_cast, &hs_op_bit_cast, &hs_op_quantize, &hs_op_dequantize, &hs_op_quantize_along,
    &hs_op_dequantize_along, &hs_op_quantize_rows, &hs_op_pack, &hs_op_unpack,
    /* On bytes */
    &hs_op_table_lookup, &hs_op_quantized_add, &hs_op_quantized_mul, &hs_op_quantized_average_pool,
    &hs_op_quantize_split_rows, &hs_op_fixed_point_scale,
    /* Movement */
    &hs_op_reshape, &hs_op_copy, &hs_op_expand, &hs_op_transpose, &hs_op_slice, &hs_op_concat, &hs_op_pad,
    &hs_op_trilu, &hs_op_gather, &hs_op_gather_elements, &hs_op_gather_nd, &hs_op_scatter_elements,
    &hs_op_scatter_nd, &hs_op_frames,
    /* Along axes */
    &hs_op_softmax, &hs_op_log_softmax, &hs_op_safe_softmax, &hs_op_layer_norm, &hs_op_rms_norm,
    &hs_op_arg_max, &hs_op_arg_min, &hs_op_cumsum, &hs_op_cumprod, &hs_op_dft,
    /* On tables */
    &hs_op_lookup, &hs_op_refuse_nan,
    /* Products and windows */
    &hs_op_matmul, &hs_op_conv, &hs_op_integer_matmul, &hs_op_integer_conv, &hs_op_max_pool,
    &hs_op_arg_max_pool, &hs_op_average_pool, &hs_op_sum_pool, &hs_op_overlap_add};

static bool is_of_family(const hs_op *op, const hs_op *family, int count)
{
    return op->code >= 0 && op->code < count && op == &family[op->code];
}

/* A float's remainder takes a round for each bit of the quotient, and a whole power for each of the exponent.
 */
static bool is_steady_binary(const hs_node *node)
{
    const bool is_float = hs_dtype_is_float(node->inputs[0]->dtype);

    if (node->op->code == HS_MOD || node->op->code == HS_REM)
        return !is_float;
    return node->op->code != HS_POW || is_float || node->inputs[1]->constant;
}

static bool is_steady(const hs_node *node)
{
    const hs_op *op = node->op;

    /* A huge angle takes a far longer way to be reduced. */
    if (is_of_family(op, hs_unary_ops, HS_UNARY_COUNT))
        return op->code != HS_SIN && op->code != HS_COS && op->code != HS_TAN;
    if (is_of_family(op, hs_binary_ops, HS_BINARY_COUNT))
        return is_steady_binary(node);
    if (is_of_family(op, hs_reduce_ops, HS_REDUCTION_COUNT))
        return true;
    if (is_of_family(op, hs_recurrent_ops, HS_CELL_COUNT))
        return !hs_input(node, HS_LENGTHS_INPUT) || node->inputs[HS_LENGTHS_INPUT]->constant;
    /* A walk may end early, but not so early that the time of one row misleads about that of another. */
    if (op == &hs_op_forest) {
        const hs_forest_attrs *attrs = node->attrs;

        return attrs->adds && attrs->most_steps <= 4 * attrs->least_steps;
    }
    /* Taps of no weight are skipped. */
    if (op == &hs_op_blend)
        return node->inputs[1]->constant && node->inputs[2]->constant;
    for (size_t i = 0; i < HS_COUNT_OF(steady_ops); i++)
        if (op == steady_ops[i])
            return true;
    return false;
}

bool hs_has_steady_time(const hs_variant *variant)
{
    for (int i = 0; i < variant->graph->node_count; i++)
        if (!is_steady(variant->graph->nodes[i]))
            return false;
    /* These have a slow way for what is not finite. */
    for (int i = 0; i < variant->draft->step_count; i++)
        if (variant->draft->steps[i].kernel == &hs_kernel_block_matmul ||
            variant->draft->steps[i].kernel == &hs_kernel_winograd ||
            variant->draft->steps[i].kernel == &hs_kernel_winograd_axis ||
            variant->draft->steps[i].kernel == &hs_kernel_winograd_wide)
            return false;
    return variant->backends_used == 0;
}
