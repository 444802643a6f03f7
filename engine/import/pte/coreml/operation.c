#include "engine/import/pte/coreml/operation.h"

#include <string.h>
#include <strings.h>

#include "engine/import/pte/coreml/schema.h"

enum {
    MOST_PARAMETERS = 64
};

/* The parameter's list of bindings, or an absent one. */
static hs_pb find_argument(hs_mil_operation *o, const char *name)
{
    hs_pb rest = o->message, entry;

    for (int place = 0; place < MOST_PARAMETERS && hs_pb_next_bytes(&rest, MIL_OPERATION_INPUTS, &entry);
         place++) {
        if (hs_pb_is(hs_pb_bytes(entry, COREML_KEY), name)) {
            o->asked |= UINT64_C(1) << place;
            return hs_pb_bytes(entry, COREML_VALUE);
        }
    }
    return (hs_pb){.document = rest.document};
}

/* A constant's value is an attribute, and so are the operands of iOS 16's compressed weights. */
static hs_pb find_attribute(const hs_mil_operation *o, const char *name)
{
    return hs_coreml_map_value(o->message, MIL_OPERATION_ATTRIBUTES, hs_coreml_text(name));
}

void hs_mil_refuse_unread(hs_mil_operation *o)
{
    hs_pb rest = o->message, entry;

    for (int place = 0; hs_pb_next_bytes(&rest, MIL_OPERATION_INPUTS, &entry); place++) {
        const hs_pb name = hs_pb_bytes(entry, COREML_KEY);

        if (place >= MOST_PARAMETERS || !(o->asked >> place & 1))
            hs_builder_fail(o->b, HS_UNSUPPORTED, "its parameter \"%.*s\" is not supported",
                            HS_PB_TEXT(name));
    }
}

bool hs_mil_has(hs_mil_operation *o, const char *name)
{
    return find_argument(o, name).data || find_attribute(o, name).data;
}

static hs_mil_variable *unnamed_constant(hs_mil_operation *o, hs_pb value)
{
    hs_mil_variable *variable = hs_zone_new(o->scope->model->folder.zone, hs_mil_variable, 1);

    if (variable)
        *variable = (hs_mil_variable){
            .type = hs_mil_type_of(o->b, value), .literal = value, .depth = o->scope->depth};
    else
        hs_builder_out_of_memory(o->b);
    return o->b->failed ? NULL : variable;
}

static hs_mil_variable *bound_to(hs_mil_operation *o, hs_pb binding)
{
    const hs_pb value = hs_pb_bytes(binding, MIL_BINDING_VALUE);

    return value.data ? unnamed_constant(o, value)
                      : hs_mil_find(o->scope, hs_pb_bytes(binding, MIL_BINDING_NAME));
}

hs_mil_variable *hs_mil_variable_arg(hs_mil_operation *o, const char *name)
{
    const hs_pb argument = find_argument(o, name),
                attribute = argument.data ? (hs_pb){0} : find_attribute(o, name);

    if (attribute.data)
        return unnamed_constant(o, attribute);
    if (hs_pb_count(argument, COREML_CONTENT) == 1)
        return bound_to(o, hs_pb_bytes(argument, COREML_CONTENT));
    hs_builder_fail(o->b, HS_INVALID, "it needs one value for \"%s\"", name);
    return NULL;
}

/* Tensors */

hs_shape hs_mil_shape(hs_mil_operation *o, const char *name)
{
    const hs_mil_variable *variable = hs_mil_variable_arg(o, name);

    return variable ? variable->type.shape : (hs_shape){0};
}

hs_value *hs_mil_stored(hs_mil_operation *o, const char *name)
{
    return hs_mil_load(o->scope, hs_mil_variable_arg(o, name));
}

hs_value *hs_mil_tensor(hs_mil_operation *o, const char *name)
{
    return hs_mil_widened(o->b, hs_mil_stored(o, name));
}

hs_value *hs_mil_optional(hs_mil_operation *o, const char *name)
{
    return hs_mil_has(o, name) ? hs_mil_tensor(o, name) : NULL;
}

hs_mil_tensors hs_mil_tensor_list(hs_mil_operation *o, const char *name)
{
    hs_pb argument = find_argument(o, name);
    const size_t count = hs_pb_count(argument, COREML_CONTENT);
    hs_mil_tensors list = {0};

    if (count == 0 || count > HS_VARIADIC)
        hs_builder_fail(o->b, HS_INVALID, "it has %zu values for \"%s\"", count, name);
    else if (!(list.values = hs_zone_new(o->scope->model->folder.zone, hs_value *, count)))
        hs_builder_out_of_memory(o->b);
    for (hs_pb binding; list.values && hs_pb_next_bytes(&argument, COREML_CONTENT, &binding);) {
        hs_mil_variable *variable = bound_to(o, binding);

        if (variable && list.count == 0)
            list.first_shape = variable->type.shape;
        list.values[list.count++] = hs_mil_widened(o->b, hs_mil_load(o->scope, variable));
    }
    return o->b->failed ? (hs_mil_tensors){0} : list;
}

/* Constants */

/* With no data if it is absent, or after a failure. */
static hs_tensor peek(hs_mil_operation *o, const char *name, size_t least, size_t most)
{
    if (!hs_mil_has(o, name))
        return (hs_tensor){0};

    const hs_tensor known = hs_value_tensor(hs_mil_stored(o, name));

    if (!known.data)
        hs_builder_fail(o->b, HS_UNSUPPORTED, "\"%s\" must be a small constant", name);
    else if (hs_shape_count(&known.shape) < least || hs_shape_count(&known.shape) > most)
        hs_builder_fail(o->b, HS_INVALID, "\"%s\" has shape %s, but may have only %zu to %zu elements", name,
                        hs_shape_text(&known.shape).text, least, most);
    return o->b->failed ? (hs_tensor){0} : known;
}

double hs_mil_real(hs_mil_operation *o, const char *name, double otherwise)
{
    const hs_tensor known = peek(o, name, 1, 1);

    return known.data ? hs_load_real(known.dtype, known.data, 0) : otherwise;
}

/* The program's integers have 32 bits, so arithmetic on these cannot overflow. */
static int64_t int_at(hs_mil_operation *o, const char *name, const hs_tensor *known, size_t index)
{
    const double number = hs_load_real(known->dtype, known->data, index);

    if (!hs_dtype_is_float(known->dtype) && number >= INT32_MIN && number <= INT32_MAX)
        return (int64_t)number;
    hs_builder_fail(o->b, HS_INVALID, "\"%s\" has %g where a 32-bit integer is due", name, number);
    return 0;
}

int64_t hs_mil_int(hs_mil_operation *o, const char *name, int64_t otherwise)
{
    const hs_tensor known = peek(o, name, 1, 1);

    return known.data ? int_at(o, name, &known, 0) : otherwise;
}

hs_ints hs_mil_ints(hs_mil_operation *o, const char *name)
{
    const hs_tensor known = peek(o, name, 0, HS_MAX_RANK);
    hs_ints list = {.count = known.data ? (int)hs_shape_count(&known.shape) : 0};

    for (int i = 0; i < list.count; i++)
        list.at[i] = int_at(o, name, &known, (size_t)i);
    return list;
}

hs_pb hs_mil_text(hs_mil_operation *o, const char *name)
{
    const hs_mil_variable *variable = hs_mil_has(o, name) ? hs_mil_variable_arg(o, name) : NULL;
    const hs_pb text = variable ? hs_mil_string(variable->literal) : (hs_pb){0};

    if (variable && !text.data)
        hs_builder_fail(o->b, HS_INVALID, "\"%s\" must be a constant string", name);
    return text;
}

int hs_mil_choice(hs_mil_operation *o, const char *name, const char *const *choices)
{
    const hs_pb text = hs_mil_text(o, name);

    for (int i = 0; text.data && choices[i]; i++)
        if (text.size == strlen(choices[i]) &&
            strncasecmp((const char *)text.data, choices[i], text.size) == 0)
            return i;
    if (text.data)
        hs_builder_fail(o->b, HS_UNSUPPORTED, "\"%s\" is \"%.*s\", which is not supported", name,
                        HS_PB_TEXT(text));
    return 0;
}

int hs_mil_axis(hs_mil_operation *o, const char *name, int64_t otherwise, int rank)
{
    const int64_t axis = hs_mil_int(o, name, otherwise);

    return !o->b->failed && hs_builder_check(o->b, hs_check_axis(axis, rank, o->b->err)) ? hs_axis(axis, rank)
                                                                                         : 0;
}
