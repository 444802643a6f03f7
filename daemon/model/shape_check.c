#include "daemon/model/shape_check.h"

#include <inttypes.h>
#include <string.h>

unsigned hs_off_bound_axes(const hs_served_port *port, const hs_shape *shape)
{
    unsigned axes = 0;

    for (int axis = 0; axis < shape->rank; axis++)
        axes |= shape->dims[axis] != port->bounds.dims[axis] ? 1U << axis : 0;
    return axes & port->fixed_axes;
}

/* As it stands between the quotes of a setting. */
static void append_name(const char *name, hs_error *err)
{
    for (; *name; name++)
        if (*name == '"' || *name == '\\' || (unsigned char)*name < ' ')
            hs_error_append(err, "\\u%04x", *name);
        else
            hs_error_append(err, "%c", *name);
}

static void append_axes(const hs_served_port *port, unsigned freed, hs_error *err)
{
    append_name(port->name, err);
    hs_error_append(err, "\": [");
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const char *name = freed & (1U << axis) ? port->name : port->dim_names[axis];

        hs_error_append(err, "%s%s", axis > 0 ? ", " : "", name ? "\"" : "null");
        append_name(name ? name : "", err);
        if (freed & (1U << axis))
            hs_error_append(err, "_%d", axis);
        hs_error_append(err, "%s", name ? "\"" : "");
    }
    hs_error_append(err, "]");
}

/* The setting that it gives keeps the names that there are, and frees every axis that these shapes need. */
static hs_status refuse_fixed_axis(const hs_served_signature *signature, const hs_shape *shapes, int input,
                                   hs_error *err)
{
    const hs_served_port *ports = signature->inputs;
    const int axis = __builtin_ctz(hs_off_bound_axes(&ports[input], &shapes[input]));
    const char *separator = "";

    hs_error_set(err, HS_INVALID,
                 "input \"%s\" has size %" PRId64 " on axis %d, but nothing in the program shows that it may "
                 "differ from %" PRId64
                 ". If export made it dynamic, say so in the model's settings: \"axes\": {",
                 ports[input].name, shapes[input].dims[axis], axis, ports[input].bounds.dims[axis]);
    for (int i = 0; i < signature->input_count; i++) {
        const unsigned freed = hs_off_bound_axes(&ports[i], &shapes[i]);
        bool has_names = freed != 0;

        for (int k = 0; k < ports[i].shape.rank; k++)
            has_names |= ports[i].dim_names[k] != NULL;
        if (!has_names)
            continue;
        hs_error_append(err, "%s\"", separator);
        append_axes(&ports[i], freed, err);
        separator = ", ";
    }
    return hs_error_append(err, "}");
}

hs_status hs_check_shapes(const hs_served_signature *signature, const hs_shape *shapes, hs_error *err)
{
    for (int i = 0; i < signature->input_count; i++)
        HS_TRY(hs_check_input_shape(&signature->file->inputs[i], signature->inputs[i].name, &shapes[i], err));
    for (int i = 0; i < signature->input_count; i++)
        if (hs_off_bound_axes(&signature->inputs[i], &shapes[i]))
            return refuse_fixed_axis(signature, shapes, i, err);
    return HS_OK;
}

static const char *dynamic_name(const hs_served_port *port, int axis)
{
    return axis < port->shape.rank && port->shape.dims[axis] == HS_UNKNOWN ? port->dim_names[axis] : NULL;
}

hs_status hs_check_shared_dims(const hs_served_signature *signature, const hs_shape *shapes, hs_error *err)
{
    const hs_served_port *ports = signature->inputs;

    /* Each of `at` and `before` is an input and an axis. */
    for (int at = 0; at < signature->input_count * HS_MAX_RANK; at++) {
        const int input = at / HS_MAX_RANK, axis = at % HS_MAX_RANK;
        const char *name = dynamic_name(&ports[input], axis);

        for (int before = 0; name && before < at; before++) {
            const int other = before / HS_MAX_RANK, other_axis = before % HS_MAX_RANK;
            const char *other_name = dynamic_name(&ports[other], other_axis);

            if (!other_name || strcmp(name, other_name) != 0)
                continue;
            if (shapes[other].dims[other_axis] == shapes[input].dims[axis])
                break;
            return hs_fail(err, HS_INVALID,
                           "dim \"%s\" is %" PRId64 " on axis %d of \"%s\", but %" PRId64
                           " on axis %d of \"%s\"",
                           name, shapes[other].dims[other_axis], other_axis, ports[other].name,
                           shapes[input].dims[axis], axis, ports[input].name);
        }
    }
    return HS_OK;
}
