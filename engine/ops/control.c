#include "engine/ops/control.h"

const hs_body *hs_branch(const hs_control_attrs *attrs, bool condition, int *out_first_input)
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

    const hs_body *taken = hs_branch(hs_control(node), condition, &first);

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
    HS_ATTR(BODY, hs_control_attrs, body),
    HS_ATTR(BODY, hs_control_attrs, otherwise),
    HS_ATTR(INT, hs_control_attrs, carried),
    {0},
};

#define CONTROL .traits = HS_OP_EXACT_TYPES, .attrs_size = sizeof(hs_control_attrs), .attrs = control_attrs

const hs_op hs_op_if = {
    .name = "If",
    CONTROL,
    .inputs = {.min = 1, .max = HS_VARIADIC, .bools = HS_BIT(0), .untyped = ~HS_BIT(0), .shaping = HS_BIT(0)},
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
