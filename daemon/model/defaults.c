#include "daemon/model/defaults.h"

#include <inttypes.h>

#include "api/base/names.h"
#include "api/json/string_text.h"
#include "api/json/tensor_text.h"
#include "daemon/model/dims.h"
#include "daemon/model/tensor_copy.h"

/* By way of text, so that a value means what it would in a request. */
static hs_status read_text(const hs_buffer *text, const hs_served_signature *signature, hs_tensor_list *list,
                           int index, hs_error *err)
{
    const hs_served_port *port = &signature->inputs[index];
    hs_tensor *tensor = &list->tensors[index];
    size_t bytes, fault_at;

    if (text->failed)
        return hs_out_of_memory(err);
    tensor->dtype = port->dtype;
    HS_TRY(hs_tensor_text_measure(text->data, text->length, &tensor->shape, err));
    HS_TRY(hs_shape_bytes(&tensor->shape, tensor->dtype, &bytes, err));
    if (hs_shape_count(&tensor->shape) > text->length)
        return hs_fail(err, HS_INVALID, "its arrays are ragged");
    /* A flat list may stand for the whole of a fixed shape. */
    if (tensor->shape.rank == 1 && hs_shape_is_known(&port->shape) &&
        hs_shape_count(&port->shape) == hs_shape_count(&tensor->shape))
        tensor->shape = port->shape;
    HS_TRY(hs_tensor_list_allocate(list, index, err));
    if (port->is_text)
        return hs_string_text_read(&(hs_cursor){text->data, text->data + text->length}, tensor,
                                   signature->strings, err);
    return hs_tensor_text_read(text->data, text->length, tensor, &fault_at, err);
}

hs_status hs_input_values_read(const hs_served_signature *signature, json_t *object, hs_tensor_list *out,
                               hs_error *err)
{
    const char *name;
    json_t *value;
    int index;

    HS_TRY(hs_tensor_list_init(out, signature->input_count, err));
    json_object_foreach (object, name, value) {
        hs_buffer text = {0};

        HS_TRY(hs_names_find(HS_INPUT_NAMES(signature), name, &index, err));
        hs_json_write(&text, json_incref(value), 0);

        const hs_status status = read_text(&text, signature, out, index, err);

        hs_buffer_free(&text);
        if (status != HS_OK)
            return hs_error_prefix(err, "input \"%s\"", name);
    }
    return HS_OK;
}

/* The default's size on an axis of the input, with their last axes aligned; or HS_UNKNOWN. */
static int64_t own_size(const hs_tensor *value, const hs_served_port *port, int axis)
{
    axis -= port->shape.rank - value->shape.rank;
    return axis >= 0 ? value->shape.dims[axis] : HS_UNKNOWN;
}

static hs_status shape_of(const hs_tensor *value, const hs_served_signature *signature,
                          const hs_tensor *given, int index, hs_shape *out, hs_error *err)
{
    const hs_served_port *port = &signature->inputs[index];
    size_t bytes;

    *out = port->shape.rank == HS_UNKNOWN ? value->shape : port->shape;
    if (value->shape.rank > out->rank)
        return hs_fail(err, HS_INVALID, "its default has shape %s, but the model takes %s",
                       hs_shape_text(&value->shape).text, hs_shape_text(&port->shape).text);
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const int64_t own = own_size(value, port, axis);
        int64_t *size = &out->dims[axis];

        if (*size == HS_UNKNOWN)
            *size = hs_dim_size(signature, given, port->dim_names[axis]);
        if (*size == HS_UNKNOWN)
            *size = own == HS_UNKNOWN && port->is_bounded && !port->dim_names[axis] ? port->bounds.dims[axis]
                                                                                    : own;
        if (*size == HS_UNKNOWN)
            return hs_fail(err, HS_INVALID,
                           "nothing gives the size of axis %d for its default: it needs a dim that another "
                           "input has (see \"axes\"), or nested arrays as its default",
                           axis);
        if (own != HS_UNKNOWN && own != 1 && own != *size)
            return hs_fail(err, HS_INVALID, "its default has shape %s, but axis %d must be %" PRId64,
                           hs_shape_text(&value->shape).text, axis, *size);
    }
    return hs_shape_bytes(out, port->dtype, &bytes, err);
}

/* Tries the default against a request that has all other inputs, at sizes that suit it. */
static hs_status check_default(const hs_tensor_list *defaults, const hs_served_signature *signature,
                               int index, hs_error *err)
{
    const hs_served_port *port = &signature->inputs[index];
    hs_tensor_list request;
    hs_shape shape;

    if (port->constant)
        return hs_fail(err, HS_INVALID, "export fixed its value, so it needs no default");

    hs_status status = hs_tensor_list_init(&request, signature->input_count, err);

    for (int i = 0; i < request.count; i++) {
        hs_tensor *other = &request.tensors[i];

        *other = (hs_tensor){.dtype = i == index ? HS_NO_DTYPE : signature->inputs[i].dtype,
                             .shape = signature->inputs[i].shape};
        for (int axis = 0; axis < other->shape.rank; axis++) {
            const unsigned same = hs_dim_axes(port, signature->inputs[i].dim_names[axis]);
            const int64_t own =
                same ? own_size(&defaults->tensors[index], port, __builtin_ctz(same)) : HS_UNKNOWN;

            other->shape.dims[axis] = own == HS_UNKNOWN ? 1 : own;
        }
    }
    if (status == HS_OK)
        status = shape_of(&defaults->tensors[index], signature, request.tensors, index, &shape, err);
    hs_tensor_list_free(&request);
    return status;
}

hs_status hs_defaults_read(hs_signature_draft *draft, json_t *setting, hs_tensor_list *out, hs_error *err)
{
    const hs_served_signature *signature = &draft->signature;

    HS_TRY(hs_input_values_read(signature, setting, out, err));
    for (int i = 0; i < out->count; i++) {
        if (out->tensors[i].dtype == HS_NO_DTYPE)
            continue;
        if (check_default(out, signature, i, err) != HS_OK)
            return hs_error_prefix(err, "input \"%s\"", signature->inputs[i].name);
        draft->inputs[i].has_default = true;
    }
    return HS_OK;
}

hs_status hs_defaults_shape(const hs_tensor_list *defaults, const hs_served_signature *signature,
                            hs_tensor_list *inputs, hs_error *err)
{
    for (int i = 0; i < inputs->count; i++) {
        hs_tensor *input = &inputs->tensors[i];

        if (input->dtype != HS_NO_DTYPE || !signature->inputs[i].has_default)
            continue;
        if (shape_of(&defaults->tensors[i], signature, inputs->tensors, i, &input->shape, err) != HS_OK)
            return hs_error_prefix(err, "input \"%s\" is left out", signature->inputs[i].name);
        input->dtype = signature->inputs[i].dtype;
    }
    return HS_OK;
}

hs_status hs_defaults_fill(const hs_tensor_list *defaults, hs_tensor_list *inputs, hs_error *err)
{
    for (int i = 0; i < inputs->count; i++) {
        if (inputs->tensors[i].data || defaults->tensors[i].dtype == HS_NO_DTYPE)
            continue;
        HS_TRY(hs_tensor_list_allocate(inputs, i, err));
        hs_tile(&inputs->tensors[i], &defaults->tensors[i]);
    }
    return HS_OK;
}
