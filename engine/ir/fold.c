#include "engine/ir/fold.h"

#include <stdlib.h>

#include "engine/kernels/kernel.h"

static bool reads_only_constants(const hs_node *node)
{
    for (int i = 0; i < node->input_count && !(node->op->traits & HS_OP_READS_NO_DATA); i++)
        if (node->inputs[i] && !node->inputs[i]->constant)
            return false;
    return true;
}

static hs_status compute(const hs_node *node, hs_tensor *tensors, hs_error *err)
{
    for (int i = 0; i < node->input_count && !(node->op->traits & HS_OP_READS_NO_DATA); i++) {
        const void *data = NULL;

        if (node->inputs[i])
            HS_TRY(hs_constant_read(node->inputs[i]->constant, &data, err));
        tensors[i].data = (void *)data;
    }
    return hs_evaluate(&(hs_call){.op = node->op,
                                  .attrs = node->attrs,
                                  .input_count = node->input_count,
                                  .output_count = node->output_count,
                                  .in = tensors,
                                  .out = tensors + node->input_count,
                                  .team = {.threads = 1},
                                  .isa = hs_isa_current()},
                       err);
}

static void fold(hs_builder *b, const hs_node *node, hs_tensor *tensors, bool is_empty, hs_value **outputs)
{
    hs_tensor *results = tensors + node->input_count;
    hs_constant **constants = calloc((unsigned)node->output_count, sizeof *constants);

    if (!constants) {
        hs_builder_out_of_memory(b);
        return;
    }
    for (int i = 0; i < node->output_count; i++) {
        constants[i] = hs_constant_create(b->graph->store, hs_tensor_bytes(&results[i]), &results[i].data);
        if (!constants[i])
            hs_builder_out_of_memory(b);
    }
    if (!b->failed && !is_empty)
        hs_builder_check(b, compute(node, tensors, b->err));
    for (int i = 0; i < node->output_count; i++) {
        outputs[i] = hs_emit_constant(b, results[i].dtype, &results[i].shape, constants[i]);
        hs_constant_release(constants[i]);
    }
    free(constants);
}

/* Products and windows can take far longer than their results' size suggests. */
static bool is_slow(const hs_node *node, const hs_tensor *tensors)
{
    const double operations =
        (double)hs_shape_count(&tensors[node->input_count].shape) * (double)hs_shape_count(&tensors[0].shape);

    return node->op->traits & HS_OP_MANY_TO_MANY && operations > 0x1p34;
}

bool hs_fold(hs_builder *b, const hs_node *node, hs_tensor *tensors, hs_value **outputs)
{
    const hs_tensor *results = tensors + node->input_count;
    size_t bytes = 0;

    if (node->op->traits & HS_OP_VIEW && node->inputs[0]->constant) {
        outputs[0] = hs_emit_constant(b, results->dtype, &results->shape, node->inputs[0]->constant);
        return true;
    }
    for (int i = 0; i < node->output_count; i++)
        if (__builtin_add_overflow(bytes, hs_tensor_bytes(&results[i]), &bytes))
            return false;
    if (bytes > 0 && (!reads_only_constants(node) || is_slow(node, tensors)))
        return false;
    /* Small results are always folded: shapes are computed from them. */
    if (bytes > HS_SMALL_CONSTANT_BYTES) {
        if (bytes > b->fold_budget)
            return false;
        b->fold_budget -= bytes;
    }
    fold(b, node, tensors, bytes == 0, outputs);
    return true;
}
