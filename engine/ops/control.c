#include "engine/ops/control.h"

#include <stdlib.h>

#include "engine/ops/elementwise.h"

const hs_subgraph *hs_branch(const hs_control_attrs *attrs, bool condition, int *out_first_input)
{
    *out_first_input = 1 + (condition ? 0 : attrs->body->graph->input_count);
    return condition ? attrs->body : attrs->otherwise;
}

hs_status hs_read_control_value(const hs_tensor *tensor, const char *what, int64_t *out, hs_error *err)
{
    if (hs_shape_count(&tensor->shape) != 1)
        return hs_fail(err, HS_INVALID, "%s has shape %s; it must have one element", what,
                       hs_shape_text(&tensor->shape).text);
    *out = hs_load_int(tensor->dtype, tensor->data, 0);
    return HS_OK;
}

static hs_status if_dtypes(const hs_call *call, hs_error *err)
{
    const hs_control_attrs *attrs = call->attrs;

    for (int i = 0; i < call->output_count; i++) {
        const hs_dtype other = attrs->otherwise->graph->outputs[i]->dtype;

        call->out[i].dtype = attrs->body->graph->outputs[i]->dtype;
        if (call->out[i].dtype != other)
            return hs_fail(err, HS_INVALID, "output %d is %s in one branch, but %s in the other", i,
                           hs_dtype_name(call->out[i].dtype), hs_dtype_name(other));
    }
    return HS_OK;
}

static void if_expand(hs_builder *b, const hs_node *node, hs_value **outputs)
{
    const hs_tensor given = hs_value_tensor(node->inputs[0]);
    int64_t condition = 0;
    int first;

    if (!hs_builder_check(b, hs_read_control_value(&given, "the condition", &condition, b->err)))
        return;

    const hs_subgraph *taken = hs_branch(hs_control_attrs_of(node), condition, &first);

    hs_emit_graph(b, taken->graph, node->inputs + first, outputs);
}

static hs_status loop_dtypes(const hs_call *call, hs_error *err)
{
    const hs_control_attrs *attrs = call->attrs;
    hs_value *const *results = attrs->body->graph->outputs;

    if (results[0]->dtype != HS_BOOL)
        return hs_fail(err, HS_INVALID, "the body's condition is %s; it must be BOOL",
                       hs_dtype_name(results[0]->dtype));
    for (int i = 0; i < call->output_count; i++) {
        call->out[i].dtype = results[1 + i]->dtype;
        if (i < attrs->carried && call->out[i].dtype != call->in[HS_LOOP_COUNTERS + i].dtype)
            return hs_fail(err, HS_INVALID, "carried value %d starts as %s, but the body makes it %s", i,
                           hs_dtype_name(call->in[HS_LOOP_COUNTERS + i].dtype),
                           hs_dtype_name(call->out[i].dtype));
    }
    return HS_OK;
}

static hs_status stage_dtypes(const hs_call *call, hs_error *err)
{
    (void)err;
    for (int i = 0; i < call->output_count; i++)
        call->out[i].dtype = ((const hs_control_attrs *)call->attrs)->body->graph->outputs[i]->dtype;
    return HS_OK;
}

static const hs_attr control_attrs[] = {
    HS_ATTR(SUBGRAPH, hs_control_attrs, body),
    HS_ATTR(SUBGRAPH, hs_control_attrs, otherwise),
    HS_ATTR(INT, hs_control_attrs, carried),
    {0},
};

#define CONTROL .traits = HS_OP_EXACT_TYPES, .attrs_size = sizeof(hs_control_attrs), .attrs = control_attrs

const hs_op hs_op_if = {
    .name = "If",
    CONTROL,
    .inputs =
        {.min = 1, .max = HS_VARIADIC, .bools = HS_BIT(0), .untyped = ~HS_BIT(0), .shape_tensors = HS_BIT(0)},
    .result_dtypes = if_dtypes,
    .expand_all = if_expand,
};

const hs_op hs_op_late_if = {
    .name = "If",
    CONTROL,
    .inputs = {.min = 1, .max = HS_VARIADIC, .bools = HS_BIT(0), .untyped = ~HS_BIT(0)},
    .result_dtypes = if_dtypes,
};

const hs_op hs_op_loop = {
    .name = "Loop",
    CONTROL,
    .inputs = {.min = 2,
               .max = HS_VARIADIC,
               .indexes = HS_BIT(0),
               .bools = HS_BIT(1),
               .untyped = ~(HS_BIT(0) | HS_BIT(1))},
    .result_dtypes = loop_dtypes,
};

const hs_op hs_op_stage = {
    .name = "Stage",
    CONTROL,
    .inputs = {.max = HS_VARIADIC, .untyped = ~0u},
    .result_dtypes = stage_dtypes,
};

/* Building them */

hs_value *hs_loop_open(hs_nested_builder *nested, hs_builder *outer, hs_value *most_trips,
                       hs_value *condition, hs_value **out_condition)
{
    most_trips = hs_emit_cast(outer, most_trips, HS_I64);
    hs_nested_builder_open(nested, outer);

    hs_value *trip = hs_nested_builder_input(nested, most_trips);

    *out_condition = hs_nested_builder_input(nested, condition);
    return trip;
}

/* Dims that are not known are 0. */
static hs_value *empty_stack(hs_builder *b, hs_dtype dtype, const hs_shape *row)
{
    hs_tensor empty = {
        .dtype = dtype, .shape = {1 + HS_MIN(HS_MAX(row->rank, 0), HS_MAX_RANK - 1), {0}}, .data = NULL};
    size_t bytes;

    for (int axis = 1; axis < empty.shape.rank; axis++)
        empty.shape.dims[axis] = HS_MAX(row->dims[axis - 1], 0);
    return hs_builder_check(b, hs_shape_bytes(&empty.shape, dtype, &bytes, b->err))
               ? hs_emit_tensor(b, &empty)
               : NULL;
}

static void emit_control(hs_builder *b, const hs_node *draft, hs_value **outputs)
{
    if (draft->inputs)
        hs_emit_node(b, draft, outputs);
    for (int i = 0; i < draft->output_count && (!draft->inputs || b->failed); i++)
        outputs[i] = hs_builder_out_of_memory(b); /* which keeps an earlier error */
    free((void *)draft->inputs);
}

void hs_loop_close(hs_nested_builder *nested, hs_subgraph **subgraphs, int carried,
                   const hs_shape *row_shapes, int stacks, hs_value **outputs)
{
    hs_builder *b = nested->outer;
    hs_subgraph *body = hs_nested_builder_finish(nested, subgraphs);
    hs_value **inputs = body ? calloc((size_t)nested->operand_count + (size_t)stacks, sizeof *inputs) : NULL;
    int count = 0;

    for (; inputs && count < nested->operand_count; count++)
        inputs[count] = nested->operands[count];
    for (int i = 0; inputs && i < stacks && !b->failed; i++)
        inputs[count++] = empty_stack(b, body->graph->outputs[1 + carried + i]->dtype, &row_shapes[i]);
    emit_control(b,
                 &(hs_node){.op = &hs_op_loop,
                            .attrs = &(hs_control_attrs){.body = body, .carried = carried},
                            .input_count = count,
                            .output_count = carried + stacks,
                            .inputs = inputs},
                 outputs);
    hs_nested_builder_close(nested);
}

void hs_if_close(hs_nested_builder branches[2], hs_subgraph **subgraphs, hs_value *condition,
                 int output_count, hs_value **outputs)
{
    hs_builder *b = branches[0].outer;
    hs_control_attrs attrs = {.body = hs_nested_builder_finish(&branches[0], subgraphs)};
    hs_value **inputs =
        calloc(1 + (size_t)branches[0].operand_count + (size_t)branches[1].operand_count, sizeof *inputs);
    int count = 0;

    attrs.otherwise = hs_nested_builder_finish(&branches[1], subgraphs);
    if (inputs)
        inputs[count++] = condition;
    for (hs_nested_builder *branch = branches; branch < branches + 2; branch++) {
        for (int i = 0; inputs && i < branch->operand_count; i++)
            inputs[count++] = branch->operands[i];
        hs_nested_builder_close(branch);
    }
    emit_control(b,
                 &(hs_node){.op = &hs_op_if,
                            .attrs = &attrs,
                            .input_count = count,
                            .output_count = output_count,
                            .inputs = inputs},
                 outputs);
}
