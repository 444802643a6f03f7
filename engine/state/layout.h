/* layout.h - which of a model's ports are state.
 *
 * The graph of a model with state has the signature's inputs, then one for each state port, and then one
 * more: the length of its caches. That has one element in a variant whose caches have room to spare
 * (capacity.h), and none in any other. The outputs are the signature's, and then each port's next value.
 *
 * Threads: any, once the model is set up. */
#ifndef HS_STATE_LAYOUT_H
#define HS_STATE_LAYOUT_H

#include "engine/import/imported.h"

typedef struct hs_state_port {
    hs_port input;
    hs_shape first_shape; /* the rank is HS_UNKNOWN unless the file or the options give it */
    hs_constant *initial; /* NULL for zeros; it is pinned */
    int cache_axis;       /* along which each run adds to it; or -1 */
} hs_state_port;

typedef struct hs_state_layout {
    int count;
    hs_state_port *ports;
    int first_input, first_output; /* the places of the first port in the graph */
    int first_cache, mask;         /* a port and an input; either may be -1 */
    atomic_int empty_axes;         /* see runtime/first_shapes.c */
} hs_state_layout;

static inline int hs_length_input(const hs_state_layout *layout)
{
    return layout->first_input + layout->count;
}

/* The axis on which an input of the graph follows the length, as a cache and the mask do; or -1. */
static inline int hs_growing_axis(const hs_state_layout *layout, int input)
{
    const int port = input - layout->first_input;

    if (input == layout->mask)
        return 1;
    return port >= 0 && port < layout->count ? layout->ports[port].cache_axis : -1;
}

/* Moves the state's ports to the end of the graph's, and out of the lists in `imported`. *out is NULL if
 * there is no state to keep, and otherwise needs hs_state_layout_free even if this fails. */
hs_status hs_bind_state(hs_imported *imported, const hs_model_options *options, hs_zone *names,
                        hs_state_layout **out, hs_error *err);
/* Finds the ports that grow, once the graph has been through the passes that need no shapes. */
void hs_find_caches(hs_state_layout *layout, const hs_graph *graph);
void hs_state_layout_free(hs_state_layout *layout);

#endif
