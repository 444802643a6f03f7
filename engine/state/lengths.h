/* lengths.h - finds how each value of a model's graph depends on the length of its caches.
 *
 * The graph is specialised for two lengths that differ by one, and the results are compared. */
#ifndef HS_STATE_LENGTHS_H
#define HS_STATE_LENGTHS_H

#include "engine/state/layout.h"

enum {
    HS_SAMPLE_LENGTH = 2, /* the shorter; at 0 or 1, broadcasting would hide an axis */
    HS_NO_LENGTH_AXIS = -1,
    HS_ODD_LENGTH_AXES = -2,
};

typedef enum hs_dependence {
    HS_ON_NOTHING, /* a constant, once the inputs' shapes are known */
    HS_ON_LENGTH,  /* on the length or the mask, and on no other data */
    HS_ON_DATA,
} hs_dependence;

typedef struct hs_lengths {
    const hs_graph *graph;
    hs_builder builders[2];
    hs_value **samples[2];     /* by value: what it is at each length */
    hs_dependence *dependence; /* by value */
    int64_t growth;            /* how many tokens a run adds */
    hs_zone zone;
} hs_lengths;

/* `shapes` are those of a run that starts from `length` tokens. Fails with HS_UNSUPPORTED unless all the
 * caches grow alike. The result needs hs_lengths_free even so. */
hs_status hs_lengths_trace(hs_lengths *out, const hs_graph *graph, const hs_state_layout *layout,
                           const hs_shape *shapes, int64_t length, size_t fold_budget, hs_error *err);
void hs_lengths_free(hs_lengths *lengths);

static inline hs_dependence hs_dependence_of(const hs_lengths *lengths, const hs_value *value)
{
    return value ? lengths->dependence[value->id] : HS_ON_NOTHING;
}

/* The one axis of the value that has a place for every token, old and new. Any other way in which its shape
 * follows the length gives HS_ODD_LENGTH_AXES. `value` may be NULL. */
int hs_length_axis(const hs_lengths *lengths, const hs_value *value);

/* Integers that are base + slope * length. */
typedef struct hs_line {
    hs_shape shape;
    int64_t base[2 * HS_MAX_RANK], slope[2 * HS_MAX_RANK];
    bool is_flat;
} hs_line;

/* The line through the value's two samples. Returns false unless those are a few constant integers. */
bool hs_line_through(const hs_lengths *lengths, const hs_value *value, hs_line *out);

#endif
