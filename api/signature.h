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
    /* The sizes that a config.pbtxt gives it, or HS_UNKNOWN; a shape of another rank says nothing. */
    hs_shape usual;
    const void *constant;
    bool is_text, is_map;
    const char *const *labels;
    size_t label_count;
    bool has_integer_labels;
    const int64_t *categories;
    size_t category_count;
    /* The "columns" setting, if it names this input's last axis; or NULL. */
    const char *const *columns;
    size_t column_count;
} hs_served_port;

/* As the Open Inference Protocol spells it. */
static inline const char *hs_datatype_of(const hs_served_port *port)
{
    return port->is_text ? "BYTES" : hs_dtype_name(port->dtype);
}

/* The axis's usual size if it has one, or else the nearest size that its range allows. */
static inline int64_t hs_size_in_range(const hs_served_port *port, int axis, int64_t size)
{
    const hs_range *range = &port->ranges[axis];

    if (port->usual.rank == port->shape.rank && port->usual.dims[axis] != HS_UNKNOWN)
        return port->usual.dims[axis];
    return HS_MAX(range->most > 0 ? HS_MIN(size, range->most) : size, range->least);
}

typedef struct hs_served_signature {
    int input_count, output_count;
    const hs_served_port *inputs, *outputs;
    /* The strings of the model and its settings. It grows only while the model is set up. */
    hs_strings *strings;
    /* The keys of a record, numbered as the lone input's `columns` are, or else as the inputs are. NULL
     * unless the model takes records. */
    const hs_strings *fields;
    /* The engine's signature, for everything that settings cannot change, such as the trees. */
    const hs_signature *file;
} hs_served_signature;

#endif
