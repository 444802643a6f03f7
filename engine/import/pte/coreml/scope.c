#include "engine/import/pte/coreml/scope.h"

#include "engine/base/hash.h"
#include "engine/import/pte/coreml/operation.h"
#include "engine/import/pte/coreml/schema.h"

static void survey_block(hs_pte_survey *survey, hs_pb block, int depth)
{
    for (hs_pb operation; hs_pb_next_bytes(&block, MIL_BLOCK_OPERATIONS, &operation);) {
        const hs_pb type = hs_pb_bytes(operation, MIL_OPERATION_TYPE);

        if (!hs_mil_find_op(type))
            hs_pte_survey_note(survey, "%.*s", HS_PB_TEXT(type));
        for (hs_pb inner;
             depth < HS_MIL_MAX_NESTING && hs_pb_next_bytes(&operation, MIL_OPERATION_BLOCKS, &inner);)
            survey_block(survey, inner, depth + 1);
    }
}

void hs_mil_survey(hs_pte_survey *survey, const hs_coreml_model *model)
{
    survey_block(survey, model->block, 0);
}

/* Names */

static hs_mil_variable **bucket_of(const hs_mil_scope *scope, hs_pb name)
{
    return &scope->buckets[hs_hash_bytes(0, name.data, name.size) % scope->bucket_count];
}

hs_mil_variable *hs_mil_find(hs_mil_scope *scope, hs_pb name)
{
    hs_mil_variable *variable = scope->b->failed ? NULL : *bucket_of(scope, name);

    while (variable && !hs_pb_equal(variable->name, name))
        variable = variable->next_in_bucket;
    if (!variable)
        hs_builder_fail(scope->b, HS_INVALID, "nothing is named \"%.*s\"", HS_PB_TEXT(name));
    return variable;
}

/* The variables in a field of the message, which have no values yet and cannot be found. NULL after a
 * failure. */
static hs_mil_variable *read_variables(hs_mil_scope *scope, hs_pb message, unsigned field, int *out_count)
{
    const size_t count = hs_pb_count(message, field);
    hs_mil_variable *variables = NULL;

    *out_count = 0;
    if (count > HS_VARIADIC)
        hs_builder_fail(scope->b, HS_UNSUPPORTED, "it has more than %d inputs or outputs", HS_VARIADIC);
    else if (!(variables = hs_zone_new(scope->model->folder.zone, hs_mil_variable, count)))
        hs_builder_out_of_memory(scope->b);
    for (hs_pb each; variables && hs_pb_next_bytes(&message, field, &each);)
        variables[(*out_count)++] = (hs_mil_variable){.name = hs_pb_bytes(each, MIL_VARIABLE_NAME),
                                                      .type = hs_mil_type_of(scope->b, each),
                                                      .depth = scope->depth};
    return scope->b->failed ? NULL : variables;
}

static void declare(hs_mil_scope *scope, hs_mil_variable *variables, int count)
{
    for (int i = 0; variables && i < count; i++) {
        hs_mil_variable **bucket = bucket_of(scope, variables[i].name);

        variables[i].next_in_bucket = *bucket;
        variables[i].older = scope->newest;
        *bucket = scope->newest = &variables[i];
    }
}

static void forget_since(hs_mil_scope *scope, const hs_mil_variable *last_kept)
{
    for (; scope->newest != last_kept; scope->newest = scope->newest->older)
        *bucket_of(scope, scope->newest->name) = scope->newest->next_in_bucket;
}

void hs_mil_open(hs_mil_scope *scope)
{
    const size_t bytes_per_name = 64;
    int count;

    scope->b = scope->root;
    scope->bucket_count = 1 + HS_MIN(scope->model->function.size / bytes_per_name, 1 << 20);
    scope->buckets = hs_zone_new(scope->model->folder.zone, hs_mil_variable *, scope->bucket_count);
    if (!scope->buckets)
        hs_builder_out_of_memory(scope->b);

    hs_mil_variable *inputs = read_variables(scope, scope->model->function, MIL_FUNCTION_INPUTS, &count);

    declare(scope, inputs, count);
}

hs_value *hs_mil_load(hs_mil_scope *scope, hs_mil_variable *variable)
{
    if (!variable || scope->b->failed)
        return &scope->b->placeholder;

    hs_builder *own = variable->depth > 0 ? &scope->nested[variable->depth - 1]->b : scope->root;

    if (!variable->value && variable->literal.data)
        variable->value = hs_mil_emit_value(own, scope->model, variable->literal);
    else if (!variable->value && variable->type.is_state && variable->type.dtype)
        variable->value = scope->start_state(scope, variable);
    scope->b->failed |= own->failed || scope->root->failed;
    if (!variable->value)
        return hs_builder_fail(scope->b, HS_INVALID, "\"%.*s\" has no value that is a tensor",
                               HS_PB_TEXT(variable->name));

    hs_value *value = variable->value;

    for (int depth = variable->depth; depth < scope->depth && !scope->b->failed; depth++) {
        value = hs_nested_builder_capture(scope->nested[depth], value);
        scope->b->failed |= scope->nested[depth]->b.failed;
    }
    return scope->b->failed ? &scope->b->placeholder : value;
}

/* Operations */

static void translate(hs_mil_operation *o, const hs_mil_op *op)
{
    hs_value *first = op->translate(o);

    if (first && o->output_count > 0)
        o->outputs[0].value = first;
    hs_mil_refuse_unread(o);
    for (hs_mil_variable *each = o->outputs; each < o->outputs + o->output_count; each++)
        if (each->value && each->type.dtype &&
            hs_mil_computed_dtype(each->value->dtype) != hs_mil_computed_dtype(each->type.dtype))
            each->value = hs_emit_cast(o->b, each->value, hs_mil_computed_dtype(each->type.dtype));
}

static void lift_operation(hs_mil_scope *scope, hs_pb message)
{
    const hs_pb type = hs_pb_bytes(message, MIL_OPERATION_TYPE);
    const hs_mil_op *op = hs_mil_find_op(type);
    hs_builder *b = scope->b;
    hs_mil_operation o = {.scope = scope, .b = b, .message = message, .code = op ? op->code : 0};

    o.outputs = read_variables(scope, message, MIL_OPERATION_OUTPUTS, &o.output_count);

    const hs_pb name = o.outputs && o.output_count > 0 ? o.outputs[0].name : hs_coreml_text("");

    if (!op)
        hs_builder_fail(b, HS_UNSUPPORTED, "it is not supported");
    else if (o.output_count == 0 && !hs_pb_is(type, "write_state"))
        hs_builder_fail(b, HS_INVALID, "it has no output");
    else if (!hs_pb_is(type, "const") && !(b->name = hs_zone_printf(scope->names, "%.*s", HS_PB_TEXT(name))))
        hs_builder_out_of_memory(b);
    if (op && o.outputs && !b->failed)
        translate(&o, op);
    declare(scope, o.outputs, o.output_count);
    if (b->failed)
        hs_error_prefix(b->err, "%.*s \"%.*s\"", HS_PB_TEXT(type), HS_PB_TEXT(name));
}

static void lift_operations(hs_mil_scope *scope, hs_pb block)
{
    for (hs_pb operation; !scope->b->failed && hs_pb_next_bytes(&block, MIL_BLOCK_OPERATIONS, &operation);)
        lift_operation(scope, operation);
}

void hs_mil_lift(hs_mil_scope *scope)
{
    const char *name = scope->root->name;

    lift_operations(scope, scope->model->block);
    scope->root->name = name;
}

void hs_mil_lift_block(hs_mil_scope *scope, hs_nested_builder *nested, hs_pb block,
                       hs_value *const *arguments, int argument_count, hs_value **results, int result_count)
{
    hs_builder *outer = scope->b, *b = nested ? &nested->b : outer;
    const hs_mil_variable *last_kept = scope->newest;
    int count;

    for (int i = 0; i < result_count; i++)
        results[i] = &b->placeholder;
    if (scope->block_depth == HS_MIL_MAX_NESTING)
        hs_builder_fail(b, HS_UNSUPPORTED, "branches and loops are nested more than %d deep",
                        HS_MIL_MAX_NESTING);
    if (hs_pb_count(block, MIL_BLOCK_INPUTS) != (size_t)argument_count ||
        hs_pb_count(block, MIL_BLOCK_OUTPUTS) != (size_t)result_count)
        hs_builder_fail(b, HS_INVALID, "a block must take %d values and give %d", argument_count,
                        result_count);
    outer->failed |= b->failed;
    if (outer->failed)
        return;
    if (nested)
        scope->nested[scope->depth++] = nested;
    scope->b = b;
    scope->block_depth++;

    hs_mil_variable *inputs = read_variables(scope, block, MIL_BLOCK_INPUTS, &count);

    for (int i = 0; inputs && i < count; i++)
        inputs[i].value = arguments[i];
    declare(scope, inputs, count);
    lift_operations(scope, block);
    for (hs_pb name; hs_pb_next_bytes(&block, MIL_BLOCK_OUTPUTS, &name);)
        *results++ = hs_mil_widened(b, hs_mil_load(scope, hs_mil_find(scope, name)));
    forget_since(scope, last_kept);
    scope->block_depth--;
    scope->depth -= nested != NULL;
    scope->b = outer;
    outer->failed |= b->failed;
}
