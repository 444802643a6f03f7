/* widen.c - computes FP16 and BF16 in FP32, which has the fast kernels, and rounds only where a narrow value
 * is really needed: at an output, or where the model itself casts to one. */
#include <stdlib.h>

#include "engine/compile/passes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"

static bool is_narrow(const hs_value *value)
{
    return value && (value->dtype == HS_F16 || value->dtype == HS_BF16);
}

/* The FP32 value that this pass made `value` from, or NULL. */
static hs_value *unrounded(const hs_value *value)
{
    const hs_node *cast = hs_made_by(value, &hs_op_cast);

    return cast && ((const hs_cast_attrs *)cast->attrs)->may_be_skipped ? cast->inputs[0] : NULL;
}

/* An op that takes every type only moves or compares elements, which loses nothing. Left alone, it lets a
 * table of embeddings stay narrow. */
static bool should_widen(const hs_node *node)
{
    const bool computes = node->op->dtypes != HS_ANY_DTYPE || node->op == &hs_op_reduce_listed;

    for (int i = 0; i < node->input_count && !(node->op->traits & HS_OP_EXACT_TYPES); i++)
        if (computes ? is_narrow(node->inputs[i]) : unrounded(node->inputs[i]) != NULL)
            return true;
    return false;
}

hs_value *hs_widen_rule(hs_builder *b, const hs_node *node, int output)
{
    if (!should_widen(node))
        return NULL;

    hs_value **inputs = calloc((size_t)node->input_count + (size_t)node->output_count, sizeof *inputs);
    const hs_dtype dtype = node->outputs[output]->dtype;
    hs_node draft = *node;

    if (!inputs)
        return hs_builder_out_of_memory(b);
    for (int i = 0; i < node->input_count; i++) {
        hs_value *input = node->inputs[i];

        inputs[i] = unrounded(input)   ? unrounded(input)
                    : is_narrow(input) ? hs_emit_cast(b, input, HS_F32)
                                       : input;
    }

    draft.inputs = inputs;
    hs_emit_node(b, &draft, inputs + node->input_count);

    hs_value *wide = inputs[node->input_count + output];

    free(inputs);
    return wide->dtype == dtype
               ? wide
               : hs_emit(b, &hs_op_cast, &((hs_cast_attrs){dtype, .may_be_skipped = true}), wide);
}
