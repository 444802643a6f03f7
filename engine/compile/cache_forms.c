/* cache_forms.c - leaves a cache that grows in one form, Concat(input, new), which state/layout.c looks for.
 */
#include "engine/compile/passes.h"
#include "engine/ops/assemble.h"
#include "engine/ops/elementwise.h"

/* The value that a cast has made FP32 from 16 bits, or NULL. */
static hs_value *before_widening(const hs_value *value)
{
    const hs_node *cast = hs_made_by(value, &hs_op_cast);

    return cast && value->dtype == HS_F32 && hs_dtype_is_float(cast->inputs[0]->dtype) &&
                   hs_dtype_size(cast->inputs[0]->dtype) == 2
               ? cast->inputs[0]
               : NULL;
}

/* Transformers starts each cache by joining the past to an empty tensor. */
static hs_value *only_piece(const hs_node *concat)
{
    hs_value *found = NULL;

    for (int i = 0; i < concat->input_count; i++) {
        if (concat->inputs[i]->constant && hs_value_bytes(concat->inputs[i]) == 0)
            continue;
        if (found)
            return NULL;
        found = concat->inputs[i];
    }
    return found;
}

hs_value *hs_cache_form_rule(hs_builder *b, const hs_node *node)
{
    hs_value *narrow = node->input_count > 0 ? before_widening(node->inputs[0]) : NULL;

    if (node->op == &hs_op_cast)
        return narrow && narrow->dtype == node->outputs[0]->dtype ? narrow : NULL;
    if (node->op != &hs_op_concat)
        return NULL;
    if (!narrow || narrow->producer || narrow->constant || node->input_count != 2 || only_piece(node))
        return only_piece(node);

    /* The file has it in 16 bits, and the widen pass has only computed it in more. */
    hs_value *joined =
        hs_emit(b, &hs_op_concat, node->attrs, narrow, hs_emit_cast(b, node->inputs[1], narrow->dtype));

    return hs_emit_cast(b, joined, HS_F32);
}
