/* first_shapes.c - the shapes that state starts with, where the file leaves some of their axes open.
 *
 * An axis that grows must start empty, or a model would attend to a token of zeros. Any other, such as the
 * batch's, must not. The shape rules tell which is which, once for each model. */
#include <stdlib.h>
#include <string.h>

#include "engine/ir/compilation.h"
#include "engine/runtime/state.h"

/* Guesses at the open axes that grow. */
enum {
    UNDECIDED,
    NO_AXES,
    UNSHARED_AXES, /* those whose names no other input has */
    FIRST_AXES,    /* axis 0 of every port; the later guesses are each for one axis more */
    GUESS_COUNT = FIRST_AXES + HS_MAX_RANK,
};

/* Optimum's names are all that shows a cache which grows inside an If. */
static bool is_known_to_grow(const hs_state_port *port, int axis)
{
    const char *name = port->input.dim_names[axis];

    return axis == port->cache_axis || (name && strncmp(name, "past_", 5) == 0 && strstr(name, "length"));
}

static bool is_open(const hs_state_port *port, int axis)
{
    return port->first_shape.rank == HS_UNKNOWN && axis < port->input.shape.rank &&
           port->input.shape.dims[axis] == HS_UNKNOWN && !is_known_to_grow(port, axis);
}

/* The size of the dim in an input of the signature, or HS_UNKNOWN. */
static int64_t shared_size(const hs_signature *signature, const hs_shape *shapes, const char *dim)
{
    for (int i = 0; dim && i < signature->input_count; i++)
        for (int axis = 0; axis < HS_MIN(signature->inputs[i].shape.rank, shapes[i].rank); axis++)
            if (signature->inputs[i].dim_names[axis] &&
                strcmp(signature->inputs[i].dim_names[axis], dim) == 0)
                return shapes[i].dims[axis];
    return HS_UNKNOWN;
}

/* `all` already has the signature's shapes. Returns whether the guess has emptied any open axis. */
static bool fill(const hs_model *model, int guess, hs_shape *all)
{
    const hs_state_layout *layout = model->state;
    bool has_emptied = false;

    for (int i = 0; i < layout->count; i++) {
        const hs_state_port *port = &layout->ports[i];
        hs_shape *shape = &all[layout->first_input + i];

        *shape = port->first_shape.rank == HS_UNKNOWN ? port->input.shape : port->first_shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (!is_open(port, axis)) {
                shape->dims[axis] = HS_MAX(shape->dims[axis], 0);
                continue;
            }

            const int64_t shared = shared_size(&model->signature, all, port->input.dim_names[axis]);
            const bool grows = guess == FIRST_AXES + axis || (guess == UNSHARED_AXES && shared == HS_UNKNOWN);

            shape->dims[axis] = grows ? 0 : shared == HS_UNKNOWN ? 1 : shared;
            has_emptied |= grows;
        }
    }
    all[hs_length_input(layout)] = (hs_shape){1, {0}};
    return has_emptied;
}

/* Returns HS_INVALID if the model cannot run on these shapes, or if an empty axis would leave a result empty.
 */
static hs_status try_shapes(hs_model *model, const hs_shape *all, bool may_be_empty, hs_error *err)
{
    hs_graph *graph;
    hs_status status = HS_OK;

    HS_TRY(hs_model_specialise(model, all, &graph, err));
    for (int i = 0; i < graph->output_count && !may_be_empty; i++)
        if (hs_value_bytes(graph->outputs[i]) == 0)
            status = HS_INVALID;
    hs_graph_free(graph);
    return status;
}

/* Nothing is decided by shapes that fail under every guess, since the request may be at fault. */
static hs_status decide(hs_model *model, hs_shape *all, hs_error *err)
{
    for (int guess = UNSHARED_AXES; guess <= GUESS_COUNT; guess++) {
        const int tried = guess == GUESS_COUNT ? NO_AXES : guess;

        if (!fill(model, tried, all) && tried != NO_AXES)
            continue;

        const hs_status status = try_shapes(model, all, tried == NO_AXES, err);

        if (status == HS_OK)
            model->state->empty_axes = tried;
        if (status == HS_OK || status == HS_NO_MEMORY || status == HS_CANCELLED)
            return status;
    }
    return HS_OK;
}

static bool has_open_axes(const hs_state_layout *layout)
{
    for (int i = 0; i < layout->count; i++)
        for (int axis = 0; axis < HS_MAX_RANK; axis++)
            if (is_open(&layout->ports[i], axis))
                return true;
    return false;
}

hs_status hs_first_shapes(hs_model *model, const hs_shape *shapes, hs_shape **out, hs_error *err)
{
    const hs_state_layout *layout = model->state;
    const bool must_decide = layout->empty_axes == UNDECIDED && !model->late && has_open_axes(layout);

    *out = NULL;
    if (must_decide && !hs_compilation_current())
        return hs_fail(err, HS_NOT_FOUND, "these shapes have not been compiled");
    *out = calloc((size_t)hs_length_input(layout) + 1, sizeof **out);
    if (!*out)
        return hs_out_of_memory(err);
    for (int i = 0; i < layout->first_input; i++)
        (*out)[i] = shapes[i];
    if (must_decide)
        HS_TRY(decide(model, *out, err));
    fill(model, layout->empty_axes, *out);
    return HS_OK;
}

static bool is_size_of_an_input(const hs_state_layout *layout, const hs_tensor *inputs, int64_t size)
{
    for (int i = 0; i < layout->first_input; i++)
        for (int axis = 0; axis < inputs[i].shape.rank; axis++)
            if (inputs[i].shape.dims[axis] == size)
                return true;
    return false;
}

/* An axis that was broadcast to the size of an input's has not grown. */
hs_status hs_check_first_shapes(const hs_state_layout *layout, const hs_tensor *inputs,
                                const hs_tensor *outputs, hs_error *err)
{
    for (int i = 0; i < layout->count; i++) {
        const hs_shape *first = &inputs[layout->first_input + i].shape,
                       *next = &outputs[layout->first_output + i].shape;

        for (int axis = 0; axis < HS_MIN(first->rank, next->rank); axis++)
            if (is_open(&layout->ports[i], axis) && first->dims[axis] > 0 &&
                next->dims[axis] > first->dims[axis] &&
                !is_size_of_an_input(layout, inputs, next->dims[axis]))
                return hs_fail(
                    err, HS_INVALID,
                    "state \"%s\" went from %s to %s, so the shape that it should start with is not "
                    "known; give it an initial_state in a config.pbtxt",
                    layout->ports[i].input.name, hs_shape_text(first).text, hs_shape_text(next).text);
    }
    return HS_OK;
}
