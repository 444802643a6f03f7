#include "daemon/models/naming.h"

#include <string.h>
#include <strings.h>

#include "api/names.h"
#include "daemon/models/dims.h"

typedef hs_status port_namer(hs_model *model, int index, const char *name, hs_error *err);

static hs_status name_ports(hs_model *model, port_namer *name_port, int count, const json_t *names,
                            hs_error *err)
{
    if (!names)
        return HS_OK;
    if (json_array_size(names) != (size_t)count)
        return hs_fail(err, HS_INVALID, "names go by position, so the list needs %d, but it has %zu", count,
                       json_array_size(names));
    for (int i = 0; i < count; i++) {
        const json_t *name = json_array_get(names, i);

        for (int earlier = 0; earlier < i; earlier++)
            if (json_equal(name, json_array_get(names, earlier)))
                return hs_fail(err, HS_INVALID, "\"%s\" is in the list twice", json_string_value(name));
        HS_TRY(name_port(model, i, json_string_value(name), err));
    }
    return HS_OK;
}

static hs_status name_input_axes(hs_model *model, int input, const json_t *names, hs_error *err)
{
    const hs_shape *shape = &hs_model_signature(model)->inputs[input].shape;

    if (!json_is_array(names))
        return hs_json_mismatch(err, "a list with a name or null for each axis", names);
    if (shape->rank == HS_UNKNOWN)
        return hs_fail(err, HS_INVALID, "it has no declared rank, so its axes cannot be named");
    if (json_array_size(names) != (size_t)shape->rank)
        return hs_fail(err, HS_INVALID,
                       "shape %s needs a name or null for each of %d axes, but the list has %zu",
                       hs_shape_text(shape).text, shape->rank, json_array_size(names));
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *name = json_array_get(names, axis);

        if (json_string_length(name) > 0)
            HS_TRY(hs_model_name_axis(model, input, axis, json_string_value(name), err));
        else if (!json_is_null(name))
            return hs_json_mismatch(err, "a name or null", name);
    }
    return HS_OK;
}

static hs_status name_axes(hs_model *model, json_t *axes, hs_error *err)
{
    const char *name;
    json_t *names;
    int input;

    json_object_foreach (axes, name, names) {
        HS_TRY(hs_names_find(HS_INPUT_NAMES(hs_model_signature(model)), name, &input, err));
        if (name_input_axes(model, input, names, err) != HS_OK)
            return hs_error_prefix(err, "input \"%s\"", name);
    }
    return HS_OK;
}

/* What converters write for a dim that they know nothing of. */
static bool is_placeholder(const char *name)
{
    static const char *const words[] = {"None", "null", "-1", "*", "_", "unk", "unknown", "dynamic", "any"};

    for (size_t i = 0; name && i < HS_COUNT_OF(words); i++)
        if (strcasecmp(name, words[i]) == 0)
            return true;
    return false;
}

static bool is_in_settings(const hs_model_settings *settings, const char *dim)
{
    for (size_t i = 0; i < json_array_size(settings->pad.dims); i++)
        if (strcmp(json_string_value(json_array_get(settings->pad.dims, i)), dim) == 0)
            return true;
    return json_object_get(settings->dims, dim) ||
           (settings->batching.dim && strcmp(settings->batching.dim, dim) == 0);
}

static hs_status number_axes(hs_model *model, const char *dim, hs_error *err)
{
    const hs_signature *signature = hs_model_signature(model);
    char name[32];

    for (int i = 0; i < signature->input_count; i++) {
        for (unsigned axes = hs_dim_axes(&signature->inputs[i], dim); axes; axes &= axes - 1) {
            snprintf(name, sizeof name, "%s_%d", dim, __builtin_ctz(axes));
            HS_TRY(hs_model_name_axis(model, i, __builtin_ctz(axes), name, err));
        }
    }
    return HS_OK;
}

/* [None, 3, None, None] does not mean that three axes are equal, so each gains its number. */
static hs_status part_placeholders(hs_model *model, const hs_model_settings *settings, hs_error *err)
{
    const hs_signature *signature = hs_model_signature(model);

    for (const hs_port *port = signature->inputs; port < signature->inputs + signature->input_count; port++) {
        for (int axis = 0; axis < port->shape.rank; axis++) {
            const char *dim = port->dim_names[axis];
            const unsigned axes = hs_dim_axes(port, dim);

            if (axes & (axes - 1) && is_placeholder(dim) && !is_in_settings(settings, dim))
                HS_TRY(number_axes(model, dim, err));
        }
    }
    return HS_OK;
}

hs_status hs_apply_names(hs_model *model, const hs_model_settings *settings, hs_error *err)
{
    const hs_signature *signature = hs_model_signature(model);

    if (name_ports(model, hs_model_name_input, signature->input_count, settings->inputs, err) != HS_OK)
        return hs_error_prefix(err, "\"inputs\"");
    if (name_ports(model, hs_model_name_output, signature->output_count, settings->outputs, err) != HS_OK)
        return hs_error_prefix(err, "\"outputs\"");
    if (name_axes(model, settings->axes, err) != HS_OK)
        return hs_error_prefix(err, "\"axes\"");
    return part_placeholders(model, settings, err);
}
