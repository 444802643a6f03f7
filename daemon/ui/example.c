#include "daemon/ui/example.h"

#include <stdlib.h>

#include "daemon/model/dims.h"

/* The size of the dynamic dims that look like a batch, and of the rest. Pooling, patches and reshapes each
 * want some least size or multiple, which no file declares. */
static const struct guess {
    int64_t batch, other;
} guesses[] = {
    {1, 16}, {1, 64}, {1, 224}, {1, 256}, {1, 1}, {16, 16}, {1, 2}, {1, 3}, {1, 4}, {1, 8}, {1, 32}, {1, 128},
};

static bool is_batch(const hs_served_signature *signature, const hs_served_port *port, int axis)
{
    if (!port->dim_names[axis])
        return axis == 0 && port->shape.rank > 1;
    for (const hs_served_port *other = signature->inputs; other < signature->inputs + signature->input_count;
         other++)
        if (other->shape.rank > 1 && hs_dim_axes(other, port->dim_names[axis]) & 1)
            return true;
    return false;
}

static hs_shape guess_shape(const hs_served_signature *signature, const hs_served_port *port,
                            struct guess guess)
{
    hs_shape shape = port->shape;

    /* The file does not say which axes may be smaller than their bounds. */
    if (port->is_bounded)
        return port->bounds;
    if (shape.rank == HS_UNKNOWN)
        return (hs_shape){.rank = 2, .dims = {guess.batch, guess.other}};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == HS_UNKNOWN)
            shape.dims[axis] =
                hs_size_in_range(port, axis, is_batch(signature, port, axis) ? guess.batch : guess.other);
    return shape;
}

static void guess_shapes(const hs_served_signature *signature, struct guess guess, hs_shape *out)
{
    for (int i = 0; i < signature->input_count; i++)
        out[i] = guess_shape(signature, &signature->inputs[i], guess);
}

hs_shape *hs_example_shapes(const hs_compiler *compiler)
{
    const hs_served_signature *signature = compiler->signature;
    hs_shape *shapes =
        calloc((size_t)signature->input_count + (size_t)signature->output_count + 1, sizeof *shapes);
    hs_error no_matter;

    if (!shapes)
        return NULL;
    for (size_t i = 0; i < HS_COUNT_OF(guesses); i++) {
        guess_shapes(signature, guesses[i], shapes);
        if (hs_compiler_infer_outputs(compiler, shapes, NULL, shapes + signature->input_count, &no_matter) ==
            HS_OK)
            return shapes;
    }
    guess_shapes(signature, guesses[0], shapes);
    return shapes;
}
