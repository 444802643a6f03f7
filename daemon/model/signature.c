#include "daemon/model/signature.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/base/names.h"
#include "daemon/model/dims.h"

static hs_status name_ports(hs_served_port *ports, int count, const json_t *names, hs_error *err)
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
        ports[i].name = json_string_value(name);
    }
    return HS_OK;
}

/* To name an axis is to say that it varies. */
static void name_axis(hs_served_port *input, int axis, const char *name)
{
    input->fixed_axes &= ~(1U << axis);
    input->dim_names[axis] = name;
}

static hs_status name_input_axes(hs_served_port *input, const json_t *names, hs_error *err)
{
    const hs_shape *shape = &input->shape;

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
            name_axis(input, axis, json_string_value(name));
        else if (!json_is_null(name))
            return hs_json_mismatch(err, "a name or null", name);
    }
    return HS_OK;
}

static hs_status name_axes(hs_signature_draft *draft, json_t *axes, hs_error *err)
{
    const char *name;
    json_t *names;
    int input;

    json_object_foreach (axes, name, names) {
        HS_TRY(hs_names_find(HS_INPUT_NAMES((&draft->signature)), name, &input, err));
        if (name_input_axes(&draft->inputs[input], names, err) != HS_OK)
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

static hs_status number_axes(hs_signature_draft *draft, const char *dim, hs_error *err)
{
    const hs_served_signature *signature = &draft->signature;

    for (int i = 0; i < signature->input_count; i++) {
        for (unsigned axes = hs_dim_axes(&signature->inputs[i], dim); axes; axes &= axes - 1) {
            json_t *name = json_sprintf("%s_%d", dim, __builtin_ctz(axes));

            if (json_array_append_new(draft->made_names, name) != 0)
                return hs_out_of_memory(err);
            name_axis(&draft->inputs[i], __builtin_ctz(axes), json_string_value(name));
        }
    }
    return HS_OK;
}

/* [None, 3, None, None] does not mean that three axes are equal, so each gains its number. */
static hs_status part_placeholders(hs_signature_draft *draft, const hs_model_settings *settings,
                                   hs_error *err)
{
    const hs_served_signature *signature = &draft->signature;

    for (const hs_served_port *port = signature->inputs; port < signature->inputs + signature->input_count;
         port++) {
        for (int axis = 0; axis < port->shape.rank; axis++) {
            const char *dim = port->dim_names[axis];
            const unsigned axes = hs_dim_axes(port, dim);

            if (axes & (axes - 1) && is_placeholder(dim) && !is_in_settings(settings, dim))
                HS_TRY(number_axes(draft, dim, err));
        }
    }
    return HS_OK;
}

static hs_served_port served_port_of(const hs_port *port)
{
    hs_served_port served_port = {.name = port->name,
                                  .dtype = port->dtype,
                                  .shape = port->shape,
                                  .has_ranges = port->has_ranges,
                                  .is_bounded = port->is_bounded,
                                  .bounds = port->bounds,
                                  .fixed_axes = port->fixed_axes,
                                  .constant = port->constant,
                                  .is_text = port->is_text,
                                  .is_map = port->is_map,
                                  .labels = port->labels,
                                  .label_count = port->label_count,
                                  .has_integer_labels = port->has_integer_labels,
                                  .categories = port->categories,
                                  .category_count = port->category_count};

    memcpy(served_port.dim_names, port->dim_names, sizeof served_port.dim_names);
    memcpy(served_port.ranges, port->ranges, sizeof served_port.ranges);
    return served_port;
}

hs_status hs_signature_draft_start(hs_signature_draft *draft, const hs_signature *file,
                                   const hs_model_settings *settings, hs_error *err)
{
    draft->inputs = calloc((size_t)file->input_count + (size_t)file->output_count + 1, sizeof *draft->inputs);
    draft->made_names = json_array();
    if (!draft->inputs || !draft->made_names)
        return hs_out_of_memory(err);

    hs_served_port *outputs = draft->inputs + file->input_count;

    for (int i = 0; i < file->input_count; i++)
        draft->inputs[i] = served_port_of(&file->inputs[i]);
    for (int i = 0; i < file->output_count; i++)
        outputs[i] = served_port_of(&file->outputs[i]);
    draft->signature = (hs_served_signature){.input_count = file->input_count,
                                             .output_count = file->output_count,
                                             .inputs = draft->inputs,
                                             .outputs = outputs,
                                             .strings = &draft->strings,
                                             .file = file};
    draft->strings.base = file->strings;
    if (name_ports(draft->inputs, file->input_count, settings->inputs, err) != HS_OK)
        return hs_error_prefix(err, "\"inputs\"");
    if (name_ports(outputs, file->output_count, settings->outputs, err) != HS_OK)
        return hs_error_prefix(err, "\"outputs\"");
    if (name_axes(draft, settings->axes, err) != HS_OK)
        return hs_error_prefix(err, "\"axes\"");
    return part_placeholders(draft, settings, err);
}

void hs_signature_draft_free(hs_signature_draft *draft)
{
    free(draft->inputs);
    free(draft->columns);
    hs_strings_free(&draft->strings);
    hs_strings_free(&draft->fields);
    json_decref(draft->made_names);
    *draft = (hs_signature_draft){0};
}
