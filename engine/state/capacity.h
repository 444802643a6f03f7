/* capacity.h - makes one variant serve every length of a model's caches, up to a capacity.
 *
 * The graph is split in two. The prelude is the small part that follows from the length and the mask alone,
 * such as positions and attention biases. It is interpreted before each run, at the true length. The body is
 * the rest. It is compiled with the capacity in place of the total length, writes new tokens into its caches
 * by index, and hides the unfilled places from each softmax.
 *
 * The body gives what the whole graph would, because only ops that keep those places apart may see the
 * length's axis, and the prelude checks each shape that the body has assumed. Any other graph is refused. */
#ifndef HS_STATE_CAPACITY_H
#define HS_STATE_CAPACITY_H

#include "engine/state/layout.h"

enum {
    HS_PRELUDE_LENGTH,
    HS_PRELUDE_MASK,
};

/* What one of the prelude's outputs is for. */
typedef struct hs_prelude_output {
    int input; /* of the body; or -1 for a check, which must be all zeros */
    int axis;  /* along which that input is padded with zeros to the capacity; or -1 */
} hs_prelude_output;

typedef struct hs_split_graph {
    hs_graph *prelude, *body;   /* the body has the graph's inputs, and then the prelude's results */
    hs_prelude_output *outputs; /* it lies in the prelude's zone */
    int64_t growth;             /* how many tokens a run adds */
} hs_split_graph;

/* `shapes` are those of a run that starts from `length` tokens. Fails with HS_UNSUPPORTED if the graph cannot
 * be split, and with HS_TOO_LARGE, after setting `growth`, if that run would not fit. */
hs_status hs_split_at_capacity(const hs_graph *graph, const hs_state_layout *layout, const hs_shape *shapes,
                               int64_t length, int64_t capacity, size_t fold_budget, hs_split_graph *out,
                               hs_error *err);

/* Fills in the data of the body's last inputs, which is zeroed and has their shapes. `mask` may be NULL.
 * HS_INVALID means that the body does not suit this run. */
hs_status hs_run_prelude(const hs_split_graph *split, int64_t length, const hs_tensor *mask,
                         const hs_tensor *body_inputs, const atomic_bool *cancel, hs_error *err);

/* Copies the first `count` places along an axis, between tensors that differ only in its size. */
void hs_copy_places(const hs_tensor *to, const hs_tensor *from, int axis, int64_t count);

#endif
