#include "daemon/model/dims.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"
#include "api/base/text.h"
#include "daemon/model/length_limit.h"

hs_status hs_dim_check(const hs_served_signature *signature, const char *name, hs_error *err)
{
    const char **names = calloc(HS_MAX(signature->input_count, 1), HS_MAX_RANK * sizeof *names);
    size_t count = 0;
    int index;

    if (!names)
        return hs_out_of_memory(err);
    for (const hs_served_port *port = signature->inputs; port < signature->inputs + signature->input_count;
         port++)
        for (int axis = 0; axis < port->shape.rank; axis++)
            if (port->dim_names[axis] &&
                !hs_names_have(HS_NAMES("dim", names, count), port->dim_names[axis], &index))
                names[count++] = port->dim_names[axis];

    hs_status status = hs_names_find(HS_NAMES("dim", names, count), name, &index, err);

    if (count == 0)
        hs_error_append(err, " until \"axes\" names them");
    free(names);
    return status;
}

unsigned hs_dim_axes(const hs_served_port *input, const char *name)
{
    unsigned axes = 0;

    for (int axis = 0; name && axis < input->shape.rank; axis++)
        if (input->shape.dims[axis] == HS_UNKNOWN && input->dim_names[axis] &&
            strcmp(input->dim_names[axis], name) == 0)
            axes |= 1U << axis;
    return axes;
}

int64_t hs_dim_size(const hs_served_signature *signature, const hs_tensor *inputs, const char *name)
{
    for (int i = 0; i < signature->input_count; i++) {
        const unsigned axes = hs_dim_axes(&signature->inputs[i], name);

        if (axes && inputs[i].dtype != HS_NO_DTYPE && inputs[i].shape.rank == signature->inputs[i].shape.rank)
            return inputs[i].shape.dims[__builtin_ctz(axes)];
    }
    return HS_UNKNOWN;
}

static bool scan_after(const char **at, const char *words, int64_t *out)
{
    const char *found = strstr(*at, words);

    *at = found ? found + strlen(words) : "";
    return hs_scan_decimal(at, out);
}

void hs_explain_positions(const hs_served_signature *signature, const hs_tensor *inputs, hs_error *err)
{
    const int64_t most_reserved = 2; /* RoBERTa's first position is row 2 */
    const char *at = err->message;
    int64_t index, element, rows;

    if (err->status != HS_INVALID || !scan_after(&at, "): index ", &index) ||
        !scan_after(&at, "at element ", &element) || !scan_after(&at, "axis of size ", &rows) ||
        index != rows)
        return;
    for (int i = 0; i < signature->input_count; i++) {
        const hs_shape *shape = &inputs[i].shape;
        const int64_t length = shape->rank > 0 ? shape->dims[shape->rank - 1] : 0,
                      limit = length > 0 ? element % length : 0;

        if (limit > most_reserved && limit <= rows && limit >= rows - most_reserved) {
            hs_blame_length(signature->inputs[i].name, shape, shape->rank - 1, limit, err);
            return;
        }
    }
}

hs_status hs_dim_check_agreement(const hs_served_signature *signature, const hs_shape *shapes, int input,
                                 int axis, hs_error *err)
{
    const hs_served_port *ports = signature->inputs;
    const char *name = ports[input].dim_names[axis];
    int first = 0;

    if (ports[input].shape.dims[axis] != HS_UNKNOWN || !name)
        return HS_OK;
    while (!hs_dim_axes(&ports[first], name))
        first++;

    const int64_t size = shapes[first].dims[__builtin_ctz(hs_dim_axes(&ports[first], name))];

    if (shapes[input].dims[axis] == size)
        return HS_OK;
    return hs_fail(err, HS_INVALID,
                   "dim \"%s\" is %" PRId64 " in input \"%s\", but %" PRId64 " on axis %d of \"%s\"", name,
                   size, ports[first].name, shapes[input].dims[axis], axis, ports[input].name);
}

void hs_dim_resize(const hs_served_signature *signature, hs_shape *shapes, const char *name, int64_t size)
{
    for (int i = 0; i < signature->input_count; i++)
        for (unsigned axes = hs_dim_axes(&signature->inputs[i], name); axes; axes &= axes - 1)
            shapes[i].dims[__builtin_ctz(axes)] = size;
}
