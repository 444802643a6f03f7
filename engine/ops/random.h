/* random.h - ops that draw random numbers.
 *
 * A number depends only on the seed, the call's `draw` and its own position, so not on how threads share the
 * work. */
#ifndef HS_OPS_RANDOM_H
#define HS_OPS_RANDOM_H

#include "engine/ir/op.h"

typedef struct hs_random_attrs {
    hs_dtype dtype;
    bool has_seed; /* otherwise the run's is used */
    int64_t seed;
    float alpha, beta; /* Uniform, Normal */
    int64_t samples;   /* Multinomial */
} hs_random_attrs;

/* These take a shape. */
extern const hs_op hs_op_random_uniform; /* in [alpha, beta) */
extern const hs_op hs_op_random_normal;  /* with mean alpha and deviation beta */

/* Logits [batch, classes] to classes [batch, samples], drawn with replacement. */
extern const hs_op hs_op_multinomial;

#endif
