/* control_ops.c - an ML Program's constants, branches, loops and state, and the end of a classifier. */
#include "engine/import/pte/coreml/operation.h"
#include "engine/import/pte/coreml/schema.h"
#include "engine/ops/control.h"

static hs_value *constant(hs_mil_operation *o)
{
    o->outputs[0].literal = hs_coreml_map_value(o->message, MIL_OPERATION_ATTRIBUTES, hs_coreml_text("val"));
    return NULL;
}

/* Both ops have two blocks. Gives room for a value for each output, or NULL after a failure. */
static hs_value **find_blocks(hs_mil_operation *o, hs_pb blocks[2])
{
    hs_value **values = hs_zone_new(o->scope->model->folder.zone, hs_value *, (size_t)o->output_count);
    hs_pb rest = o->message;

    if (!values)
        hs_builder_out_of_memory(o->b);
    if (!hs_pb_next_bytes(&rest, MIL_OPERATION_BLOCKS, &blocks[0]) ||
        !hs_pb_next_bytes(&rest, MIL_OPERATION_BLOCKS, &blocks[1]))
        hs_builder_fail(o->b, HS_INVALID, "it needs two blocks");
    return o->b->failed ? NULL : values;
}

static hs_value *set_outputs(hs_mil_operation *o, hs_value *const *values)
{
    for (int i = 0; i < o->output_count; i++)
        o->outputs[i].value = values[i];
    return NULL;
}

static hs_value *cond(hs_mil_operation *o)
{
    hs_value *condition = hs_mil_as(o, "pred", HS_BOOL);
    hs_nested_builder branches[2];
    hs_pb blocks[2];
    hs_value **results = find_blocks(o, blocks);

    if (!results)
        return NULL;
    for (int side = 0; side < 2; side++) {
        hs_nested_builder_open(&branches[side], o->b);
        hs_mil_lift_block(o->scope, &branches[side], blocks[side], NULL, 0, results, o->output_count);
        for (int i = 0; i < o->output_count; i++)
            hs_nested_builder_output(&branches[side], results[i]);
    }
    hs_if_close(branches, o->scope->subgraphs, condition, o->output_count, results);
    return set_outputs(o, results);
}

/* The test comes before each trip, so it is lifted twice: ahead of the loop, and at the end of the body. */
static hs_value *while_loop(hs_mil_operation *o)
{
    const hs_mil_tensors carried = hs_mil_tensor_list(o, "loop_vars");
    hs_value *goes_on, *unused;
    hs_nested_builder body;
    hs_pb blocks[2];
    hs_value **results = find_blocks(o, blocks);

    if (!results || carried.count != o->output_count)
        return hs_builder_fail(o->b, HS_INVALID, "it carries %d values, but gives %d", carried.count,
                               o->output_count);
    hs_mil_lift_block(o->scope, NULL, blocks[0], carried.values, carried.count, &goes_on, 1);
    hs_loop_open(&body, o->b, hs_emit_scalar(o->b, HS_I64, (double)INT64_MAX), goes_on, &unused);
    for (int i = 0; i < carried.count; i++)
        carried.values[i] = hs_nested_builder_input(&body, carried.values[i]);
    hs_mil_lift_block(o->scope, &body, blocks[1], carried.values, carried.count, results, carried.count);
    hs_mil_lift_block(o->scope, &body, blocks[0], results, carried.count, &goes_on, 1);
    hs_nested_builder_output(&body, goes_on);
    for (int i = 0; i < carried.count; i++)
        hs_nested_builder_output(&body, results[i]);
    hs_loop_close(&body, o->scope->subgraphs, carried.count, NULL, 0, results);
    return set_outputs(o, results);
}

/* NULL after a failure. */
static hs_mil_variable *state_of(hs_mil_operation *o)
{
    hs_mil_variable *state = hs_mil_variable_arg(o, "input");

    if (state && !state->type.is_state)
        hs_builder_fail(o->b, HS_INVALID, "\"%.*s\" is not a state", HS_PB_TEXT(state->name));
    if (o->scope->block_depth > 0)
        hs_builder_fail(o->b, HS_UNSUPPORTED, "state may not be used in a branch or a loop");
    return o->b->failed ? NULL : state;
}

static hs_value *read_state(hs_mil_operation *o)
{
    return hs_mil_load(o->scope, state_of(o));
}

static hs_value *write_state(hs_mil_operation *o)
{
    hs_mil_variable *state = state_of(o);

    if (state)
        state->value = hs_mil_tensor(o, "data");
    return NULL;
}

/* It gives the best class, which has no value here, and a dictionary of them all. */
static hs_value *classify(hs_mil_operation *o)
{
    const hs_mil_variable *scores = hs_mil_variable_arg(o, "probabilities");
    const hs_mil_variable *classes = hs_mil_variable_arg(o, "classes");

    if (!scores || !classes || !classes->literal.data || o->output_count != 2)
        return hs_builder_fail(o->b, HS_INVALID, "it needs constant classes and two outputs");
    o->outputs[0].classes = o->outputs[1].classes = classes->literal;
    o->outputs[1].type = scores->type;
    o->outputs[1].value = hs_mil_tensor(o, "probabilities");
    return NULL;
}

static const char outside_control[] = "Not in a branch or a loop";

static const hs_mil_op ops[] = {
    {"const", constant, 0},
    {"classify", classify, 0, "Gives the scores as a tensor, with the classes as its labels"},
    {"cond", cond, 0},
    {"read_state", read_state, 0, outside_control},
    {"while_loop", while_loop, 0},
    {"write_state", write_state, 0, outside_control},
    {0},
};

const hs_mil_family hs_mil_control_ops = {.title = "Control and state", .ops = ops};
