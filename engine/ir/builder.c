#include "engine/ir/builder.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "engine/ir/compilation.h"
#include "engine/ir/fold.h"

void hs_builder_start(hs_builder *b, hs_store *store, int input_count, int output_count, size_t fold_budget,
                      hs_error *err)
{
    *b = (hs_builder){.graph = hs_graph_create(store, input_count, output_count),
                      .err = err,
                      .name = "",
                      .fold_budget = fold_budget,
                      .placeholder = {.dtype = HS_F32}};
    if (!b->graph)
        hs_builder_out_of_memory(b);
}

hs_value *hs_builder_input(hs_builder *b, int index, hs_dtype dtype, const hs_shape *shape)
{
    hs_value *value = b->failed ? NULL : hs_graph_add_value(b->graph, dtype, shape);

    return value && hs_graph_set_input(b->graph, index, value) ? value : hs_builder_out_of_memory(b);
}

void hs_builder_output(hs_builder *b, int index, hs_value *value)
{
    if (!b->failed && !hs_graph_set_output(b->graph, index, value))
        hs_builder_out_of_memory(b);
}

hs_status hs_builder_finish(hs_builder *b, hs_graph **out)
{
    hs_duplicates_free(&b->known);
    if (b->failed) {
        hs_graph_free(b->graph);
        return b->err->status;
    }
    hs_graph_sweep(b->graph);
    *out = b->graph;
    return HS_OK;
}

void hs_builder_discard(hs_builder *b)
{
    hs_duplicates_free(&b->known);
    hs_graph_free(b->graph);
}

hs_value *hs_builder_fail(hs_builder *b, hs_status status, const char *format, ...)
{
    if (!b->failed) {
        va_list args;

        va_start(args, format);
        hs_error_vset(b->err, status, format, args);
        va_end(args);
        b->failed = true;
    }
    return &b->placeholder;
}

hs_value *hs_builder_out_of_memory(hs_builder *b)
{
    return hs_builder_fail(b, HS_NO_MEMORY, "out of memory");
}

bool hs_builder_check(hs_builder *b, hs_status status)
{
    b->failed |= status != HS_OK;
    return !b->failed;
}

/* Constants */

hs_value *hs_emit_constant(hs_builder *b, hs_dtype dtype, const hs_shape *shape, hs_constant *constant)
{
    if (b->failed)
        return &b->placeholder;

    hs_value *value =
        hs_recall_constant(&b->known, &(hs_value){.dtype = dtype, .shape = *shape, .constant = constant});

    if (value)
        return value;
    value = hs_graph_add_value(b->graph, dtype, shape);
    if (!value)
        return hs_builder_out_of_memory(b);
    value->constant = hs_constant_retain(constant);
    return hs_remember_constant(&b->known, value) ? value : hs_builder_out_of_memory(b);
}

hs_value *hs_emit_tensor(hs_builder *b, const hs_tensor *tensor)
{
    void *data;
    hs_constant *constant =
        b->failed ? NULL : hs_constant_create(b->graph->store, hs_tensor_bytes(tensor), &data);

    if (!constant)
        return hs_builder_out_of_memory(b);
    if (tensor->data)
        memcpy(data, tensor->data, hs_tensor_bytes(tensor));

    hs_value *value = hs_emit_constant(b, tensor->dtype, &tensor->shape, constant);

    hs_constant_release(constant);
    return value;
}

hs_value *hs_emit_scalar(hs_builder *b, hs_dtype dtype, double value)
{
    char storage[sizeof(double)] __attribute__((aligned));

    hs_store_real(dtype, storage, 0, value);
    return hs_emit_tensor(b, &(hs_tensor){.dtype = dtype, .data = storage});
}

hs_value *hs_emit_ints(hs_builder *b, const int64_t *values, int count)
{
    return hs_emit_tensor(b, &(hs_tensor){.dtype = HS_I64, .shape = {1, {count}}, .data = (void *)values});
}

/* Nodes */

/* Shape rules read their values, however long. */
static hs_status pin_shape_tensors(const hs_node *node, hs_error *err)
{
    const void *data;

    for (int i = 0; i < node->input_count; i++)
        if (hs_is_shape_tensor(node->op, i) && node->inputs[i])
            HS_TRY(hs_constant_pin(node->inputs[i]->constant, &data, err));
    return HS_OK;
}

static hs_status infer_results(const hs_call *call, bool is_static, hs_error *err)
{
    for (int i = 0; i < call->output_count; i++)
        call->out[i] = (hs_tensor){.shape.rank = HS_UNKNOWN};
    HS_TRY(hs_check_types(call, err));
    if (!is_static || !call->op->infer)
        return HS_OK;
    HS_TRY(call->op->infer(call, err));
    for (int i = 0; i < call->output_count; i++) {
        size_t bytes;

        HS_TRY(hs_shape_bytes(&call->out[i].shape, call->out[i].dtype, &bytes, err));
    }
    return HS_OK;
}

/* So that folding it again gives the same constants, and the nodes that read them merge. */
static void remember_folded(hs_builder *b, const hs_node *draft, hs_value **outputs)
{
    hs_zone *zone = &b->graph->zone;
    hs_node *node = hs_zone_copy(zone, draft, sizeof *draft);

    if (node) {
        node->attrs = hs_zone_copy(zone, draft->attrs, draft->op->attrs_size);
        node->inputs = hs_zone_copy(zone, draft->inputs, (size_t)draft->input_count * sizeof *outputs);
        node->outputs = hs_zone_copy(zone, outputs, (size_t)draft->output_count * sizeof *outputs);
    }
    if (!node || !node->attrs || !node->inputs || !node->outputs || !hs_remember_node(&b->known, node))
        hs_builder_out_of_memory(b);
}

/* Whether the node has been replaced by others, or by constants. */
static bool resolve(hs_builder *b, const hs_node *draft, const hs_call *call, hs_value **outputs)
{
    const hs_op *op = draft->op;

    /* A composite that would fold is no work for a delegate. */
    if (hs_graph_keeps(b->graph, op) && !hs_reads_only_constants(draft) && hs_tensor_bytes(call->out) > 0)
        return false;
    if (op->expand_all)
        op->expand_all(b, draft, outputs);
    for (int i = 0; op->expand && i < draft->output_count && !b->failed; i++)
        outputs[i] = op->expand(b, draft, i);
    if (op->expand || op->expand_all)
        return true;
    if (!op->run || !hs_fold(b, draft, call, outputs))
        return false;
    if (!b->failed && !hs_comparable_data(outputs[0]))
        remember_folded(b, draft, outputs);
    return true;
}

static void add_node(hs_builder *b, const hs_node *draft, hs_tensor *tensors, hs_value **outputs)
{
    hs_node *node = draft->op->traits & HS_OP_RANDOM ? NULL : hs_recall_node(&b->known, draft);

    if (!node) {
        const bool is_static = hs_node_is_static(draft);

        if (is_static && !hs_builder_check(b, pin_shape_tensors(draft, b->err)))
            return;

        const hs_call call = hs_node_call(draft, tensors);

        if (!hs_builder_check(b, infer_results(&call, is_static, b->err)) ||
            (is_static && resolve(b, draft, &call, outputs)))
            return;
        node = hs_graph_add_node(b->graph, draft, call.out);
        if (!node || !hs_remember_node(&b->known, node)) {
            hs_builder_out_of_memory(b);
            return;
        }
    }
    memcpy(outputs, node->outputs, (size_t)node->output_count * sizeof *outputs);
}

void hs_emit_node(hs_builder *b, const hs_node *draft, hs_value **outputs)
{
    hs_node node = *draft;

    node.name = b->name;
    node.outputs = NULL;
    while (node.input_count > 0 && !node.inputs[node.input_count - 1])
        node.input_count--;

    hs_tensor *tensors =
        reallocarray(NULL, (size_t)node.input_count + (size_t)node.output_count, sizeof *tensors);

    if (!tensors)
        hs_builder_out_of_memory(b);
    else if (!b->failed && hs_builder_check(b, hs_compilation_check(b->err)))
        add_node(b, &node, tensors, outputs);
    free(tensors);
    for (int i = 0; i < node.output_count && b->failed; i++)
        outputs[i] = &b->placeholder;
}

hs_value *hs_emit_list(hs_builder *b, const hs_op *op, const void *attrs, hs_value *const *inputs, int count)
{
    hs_value *output = &b->placeholder;

    hs_emit_node(
        b, &(hs_node){.op = op, .attrs = attrs, .inputs = inputs, .input_count = count, .output_count = 1},
        &output);
    return output;
}
