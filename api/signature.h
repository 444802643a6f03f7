/* signature.h - a model's inputs and outputs as clients see them. They start as a copy of the engine's, and
 * the model's settings then rename them and give them defaults. */
#ifndef HS_API_SIGNATURE_H
#define HS_API_SIGNATURE_H

#include "hotshape/engine.h"

/* One input or output. A field that hs_port also has means the same here. */
typedef struct hs_served_port {
    const char *name;
    hs_dtype dtype;
    hs_shape shape;
    const char *dim_names[HS_MAX_RANK];
    bool has_default; /* the settings have a value for requests that leave it out */
    bool has_ranges;
    hs_range ranges[HS_MAX_RANK];
    bool is_bounded;
    hs_shape bounds;
    /* The engine's fixed axes, without those that the settings name or list at another size. */
    unsigned fixed_axes;
    const void *constant;
} hs_served_port;

/* The nearest size that the axis's range allows. */
static inline int64_t hs_size_in_range(const hs_served_port *port, int axis, int64_t size)
{
    const hs_range *range = &port->ranges[axis];

    return HS_MAX(range->most > 0 ? HS_MIN(size, range->most) : size, range->least);
}

typedef struct hs_served_signature {
    int input_count, output_count;
    const hs_served_port *inputs, *outputs;
    /* The engine's signature, for everything that settings cannot change, such as the trees. */
    const hs_signature *file;
} hs_served_signature;

#endif
