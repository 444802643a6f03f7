/* recipe.h - how a constant was folded from other constants, kept so that it need not be held.
 *
 * Weights that a file has in a small form (quantised, packed, or as 16-bit floats) are FP32 constants to
 * importers, passes and delegates. Such a constant is deferred: it holds only its recipe, and is computed
 * when something reads it. A pass that can use the small form looks the recipe up, and the FP32 data is then
 * never made. The store drops a recipe once it holds the result for good.
 *
 * Ownership: a constant owns its recipe, which holds its inputs.
 * Threads:   a recipe never changes. */
#ifndef HS_IR_RECIPE_H
#define HS_IR_RECIPE_H

#include <stdalign.h>

#include "engine/ir/builder.h"

typedef struct hs_ingredient {
    hs_tensor like;
    hs_constant *constant; /* NULL for an absent input */
} hs_ingredient;

struct hs_recipe {
    atomic_size_t references;
    const hs_op *op;
    int depth; /* the longest chain of recipes that ends with this one */
    int input_count;
    hs_tensor result;
    hs_ingredient *inputs; /* they follow the attributes */
    alignas(max_align_t) char attrs[];
};

/* Whether the result of this node of constants is worth a recipe. */
bool hs_deserves_recipe(const hs_node *node, const hs_tensor *result);
/* Returns NULL if there is no memory. */
hs_recipe *hs_recipe_create(const hs_node *node, const hs_tensor *result);

/* The node that made a constant, with its inputs as values of `b`, or NULL if there is no recipe. The node is
 * not in the graph. If a view came after it, its output's shape differs from that of `value`. */
const hs_node *hs_unfold(hs_builder *b, const hs_value *value);

/* For the weight store. */

hs_status hs_recipe_compute(const hs_recipe *recipe, void *out, hs_error *err);
hs_recipe *hs_recipe_retain(hs_recipe *recipe);
void hs_recipe_release(hs_recipe *recipe);

#endif
