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
    bool is_bounded;
    hs_shape bounds;
    /* The engine's fixed axes, without those that the settings name or list at another size. */
    unsigned fixed_axes;
    const void *constant;
} hs_served_port;

typedef struct hs_served_signature {
    int input_count, output_count;
    const hs_served_port *inputs, *outputs;
    /* The engine's signature, for everything that settings cannot change, such as the trees. */
    const hs_signature *file;
} hs_served_signature;

#endif
