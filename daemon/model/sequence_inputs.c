#include "daemon/model/sequence_inputs.h"

#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"

typedef enum input_role {
    SENT,
    MASK,
    POSITIONS,
    /* In the order of `control_kinds`. */
    START,
    READY,
    END,
    ID,
} input_role;

static const char *const control_kinds[] = {"CONTROL_SEQUENCE_START", "CONTROL_SEQUENCE_READY",
                                            "CONTROL_SEQUENCE_END", "CONTROL_SEQUENCE_CORRID"};

struct hs_sequence_input {
    input_role role;
    double false_true[2];
};

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    return hs_names_have(HS_NAMES("", names, count), name, &(int){0});
}

/* Finding */

static hs_status read_control(const json_t *entry, const hs_served_port *port, struct hs_sequence_input *out,
                              hs_error *err)
{
    static const char *const keys[] = {"int32_false_true", "fp32_false_true", "bool_false_true"};
    const json_t *controls = json_object_get(entry, "control"), *control = json_array_get(controls, 0),
                 *values = NULL;
    const char *kind = json_string_value(json_object_get(control, "kind"));
    int index = 0;

    if (json_array_size(controls) != 1)
        return hs_fail(err, HS_INVALID, "it needs one control");
    if (kind)
        HS_TRY(hs_names_find(HS_NAMES("kind", control_kinds, HS_COUNT_OF(control_kinds)), kind, &index, err));
    out->role = (input_role)(START + index);
    if (port->is_text || port->shape.rank == HS_UNKNOWN ||
        (out->role == ID && hs_dtype_is_float(port->dtype)))
        return hs_fail(err, HS_UNSUPPORTED, "it must have a declared rank, and %s",
                       out->role == ID ? "be an integer" : "not be a string");
    for (size_t i = 0; i < HS_COUNT_OF(keys) && !values; i++)
        values = json_object_get(control, keys[i]);
    if (out->role != ID && json_array_size(values) != 2)
        return hs_fail(err, HS_INVALID, "it needs two values, such as int32_false_true: [0, 1]");
    for (size_t i = 0; i < 2; i++)
        out->false_true[i] =
            json_is_true(json_array_get(values, i)) + json_number_value(json_array_get(values, i));
    return HS_OK;
}

static hs_status find_controls(hs_sequence_inputs *inputs, const hs_served_signature *signature,
                               const json_t *entries, hs_error *err)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *name = json_string_value(json_object_get(entry, "name"));
        int index;

        HS_TRY(hs_names_find(HS_INPUT_NAMES(signature), name ? name : "", &index, err));
        if (read_control(entry, &signature->inputs[index], &inputs->roles[index], err) != HS_OK)
            return hs_error_prefix(err, "\"%s\"", name);
    }
    return HS_OK;
}

static int find_tokens(const hs_served_signature *signature)
{
    static const char *const names[] = {"decoder_input_ids", "input_ids", "inputs_embeds", "tokens"};
    int index;

    for (size_t i = 0; i < HS_COUNT_OF(names); i++)
        if (hs_names_have(HS_INPUT_NAMES(signature), names[i], &index) &&
            signature->inputs[index].shape.rank >= 2)
            return index;
    return -1;
}

static input_role role_by_length(const hs_served_signature *signature, int index)
{
    static const char *const positions[] = {"position_ids", "cache_position", "input_pos"};
    const hs_served_port *port = &signature->inputs[index];

    if (port->has_default || port->constant || port->is_text)
        return SENT;
    if (index == signature->file->mask_input)
        return MASK;
    return port->shape.rank >= 0 && port->shape.rank <= 2 &&
                   is_one_of(port->name, positions, HS_COUNT_OF(positions))
               ? POSITIONS
               : SENT;
}

hs_status hs_sequence_inputs_find(hs_sequence_inputs *inputs, hs_signature_draft *draft,
                                  const hs_model_settings *settings, hs_error *err)
{
    const hs_served_signature *signature = &draft->signature;
    const json_t *controls =
        json_object_get(json_object_get(settings->triton, "sequence_batching"), "control_input");

    if (!signature->file->keeps_state && (settings->state.is_reset || json_array_size(controls) == 0))
        return HS_OK;
    inputs->roles = calloc((size_t)signature->input_count + 1, sizeof *inputs->roles);
    if (!inputs->roles)
        return hs_out_of_memory(err);
    if (find_controls(inputs, signature, controls, err) != HS_OK)
        return hs_error_prefix(err, HS_TRITON_CONFIG ": control_input");
    inputs->tokens = find_tokens(signature);
    for (int i = 0; i < signature->input_count; i++) {
        if (inputs->tokens >= 0 && inputs->roles[i].role == SENT)
            inputs->roles[i].role = role_by_length(signature, i);
        draft->inputs[i].has_default |= inputs->roles[i].role != SENT;
    }
    return HS_OK;
}

void hs_sequence_inputs_free(hs_sequence_inputs *inputs)
{
    free(inputs->roles);
}

bool hs_follows_length(const hs_sequence_inputs *inputs, int index)
{
    return inputs->roles[index].role == MASK || inputs->roles[index].role == POSITIONS;
}

/* Filling */

/* What an element of a mask or of positions is, after `length` tokens. */
static int64_t regular_value(input_role role, const hs_tensor *tensor, size_t element, int64_t length)
{
    const hs_shape *shape = &tensor->shape;

    if (role == MASK)
        return 1;
    return length + (shape->rank > 0 ? (int64_t)element % HS_MAX(shape->dims[shape->rank - 1], 1) : 0);
}

static bool is_regular(input_role role, const hs_tensor *tensor, const hs_shape *tokens, int64_t length)
{
    if (role == MASK && (tensor->shape.rank != 2 || tensor->shape.dims[1] - length != tokens->dims[1]))
        return false;
    for (size_t i = 0; i < hs_shape_count(&tensor->shape); i++)
        if (hs_load_real(tensor->dtype, tensor->data, i) != (double)regular_value(role, tensor, i, length))
            return false;
    return true;
}

/* Positions that the model fixes at one element are the first token's alone. */
static hs_shape shape_of(input_role role, const hs_served_port *port, const hs_shape *tokens, int64_t length)
{
    hs_shape shape = port->shape;

    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] != HS_UNKNOWN)
            continue;
        if (role > POSITIONS)
            shape.dims[axis] = 1;
        else if (axis < shape.rank - 1)
            shape.dims[axis] = tokens->dims[0];
        else
            shape.dims[axis] = tokens->dims[1] + (role == MASK ? length : 0);
    }
    return shape;
}

static hs_status fill_control(const struct hs_sequence_input *own, const hs_sequence_mark *mark,
                              const hs_tensor *tensor, hs_error *err)
{
    const bool is_set = own->role == START ? mark->starts : own->role == END ? mark->ends : true;

    for (size_t i = 0; i < hs_shape_count(&tensor->shape); i++) {
        if (own->role != ID) {
            hs_store_real(tensor->dtype, tensor->data, i, own->false_true[is_set]);
            continue;
        }
        hs_store_int(tensor->dtype, tensor->data, i, (int64_t)mark->number);
        if (mark->length > 0 || hs_load_int(tensor->dtype, tensor->data, i) != (int64_t)mark->number)
            return hs_fail(err, HS_INVALID, "the model is given the \"sequence_id\", so that must fit in %s",
                           hs_dtype_name(tensor->dtype));
    }
    return HS_OK;
}

static hs_status fill(const struct hs_sequence_input *own, const hs_served_port *port, const hs_shape *tokens,
                      const hs_sequence_mark *mark, int64_t length, hs_tensor_list *tensors, int index,
                      hs_error *err)
{
    hs_tensor *tensor = &tensors->tensors[index];
    size_t bytes;

    *tensor = (hs_tensor){.dtype = port->dtype, .shape = shape_of(own->role, port, tokens, length)};
    HS_TRY(hs_shape_bytes(&tensor->shape, tensor->dtype, &bytes, err));
    HS_TRY(hs_tensor_list_allocate(tensors, index, err));
    if (own->role > POSITIONS)
        return fill_control(own, mark, tensor, err);
    for (size_t i = 0; i < hs_shape_count(&tensor->shape); i++)
        hs_store_real(tensor->dtype, tensor->data, i, (double)regular_value(own->role, tensor, i, length));
    return HS_OK;
}

hs_status hs_sequence_inputs_fill(const hs_sequence_inputs *inputs, const hs_served_signature *signature,
                                  const hs_sequence_mark *mark, hs_sequence_place *place,
                                  hs_tensor_list *tensors, hs_error *err)
{
    const hs_shape *tokens =
        inputs->tokens >= 0 ? &tensors->tensors[inputs->tokens].shape : &(hs_shape){2, {1, 0}};

    if (tokens->rank < 2)
        return hs_fail(err, HS_INVALID,
                       "input \"%s\" has shape %s, but needs axes for the batch and the tokens",
                       signature->inputs[inputs->tokens].name, hs_shape_text(tokens).text);
    for (int i = 0; i < tensors->count; i++)
        if (hs_follows_length(inputs, i) && tensors->tensors[i].dtype != HS_NO_DTYPE)
            place->is_irregular |=
                !is_regular(inputs->roles[i].role, &tensors->tensors[i], tokens, place->length);
    for (int i = 0; i < tensors->count; i++) {
        const bool is_left_out = hs_follows_length(inputs, i) && tensors->tensors[i].dtype == HS_NO_DTYPE;

        if (is_left_out && place->is_irregular)
            return hs_fail(
                err, HS_INVALID,
                "input \"%s\" is missing; it cannot be told from the length, since the sequence has "
                "been sent a mask or positions of its own",
                signature->inputs[i].name);
        if (is_left_out || inputs->roles[i].role > POSITIONS)
            HS_TRY(
                fill(&inputs->roles[i], &signature->inputs[i], tokens, mark, place->length, tensors, i, err));
    }
    place->rows = tokens->dims[0];
    if (__builtin_add_overflow(place->length, tokens->dims[1], &place->length) || place->length > INT32_MAX)
        return hs_fail(err, HS_INVALID, "the request has too many tokens");
    return HS_OK;
}
