#include "engine/compile/grid.h"

#include <math.h>

#include "engine/ops/gather.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

static bool read_grid(const hs_node *node, hs_dtype dtype, hs_grid *out)
{
    double scale, zero;

    if (!hs_is_byte(dtype) || node->inputs[2]->dtype != dtype || !hs_value_number(node->inputs[1], &scale) ||
        !hs_value_number(node->inputs[2], &zero))
        return false;
    *out = (hs_grid){.dtype = dtype, .scale = (float)scale, .zero = (int)zero};
    /* Within these bounds, no ratio or product of three scales overflows. */
    return scale >= 0x1p-40 && scale <= 0x1p32;
}

const hs_node *hs_quantized_to(const hs_value *value, hs_grid *out)
{
    const hs_node *node = hs_made_by(value, &hs_op_quantize);

    return node && !((const hs_quantize_attrs *)node->attrs)->precision && read_grid(node, value->dtype, out)
               ? node
               : NULL;
}

hs_value *hs_dequantized_from(const hs_value *value, hs_grid *out)
{
    const hs_node *node = hs_made_by(value, &hs_op_dequantize);

    return node && read_grid(node, node->inputs[0]->dtype, out) ? node->inputs[0] : NULL;
}

bool hs_only_moves(const hs_op *op)
{
    static const hs_op *const moves[] = {&hs_op_reshape, &hs_op_flatten,        &hs_op_matrix,
                                         &hs_op_squeeze, &hs_op_unsqueeze,      &hs_op_transpose,
                                         &hs_op_slice,   &hs_op_gather,         &hs_op_gather_nd,
                                         &hs_op_copy,    &hs_op_gather_elements};

    for (size_t i = 0; i < HS_COUNT_OF(moves); i++)
        if (op == moves[i])
            return true;
    return false;
}

static hs_value *bytes_behind(hs_builder *b, const hs_value *value, int moves, hs_grid *out)
{
    const hs_node *node = value->producer;

    if (!node || !hs_only_moves(node->op) || moves == 0)
        return hs_dequantized_from(value, out);

    hs_value *bytes = bytes_behind(b, node->inputs[0], moves - 1, out);

    return bytes ? hs_emit_changed(b, node, node->attrs, 0, bytes) : NULL;
}

hs_value *hs_bytes_behind(hs_builder *b, const hs_value *value, hs_grid *out)
{
    const int most_moves = 8;

    return bytes_behind(b, value, most_moves, out);
}

bool hs_has_quantized_tensors(const hs_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        const hs_op *op = graph->nodes[i]->op;

        if (op == &hs_op_quantize || op == &hs_op_dequantize || op == &hs_op_integer_conv ||
            op == &hs_op_integer_matmul)
            return true;
    }
    return false;
}
