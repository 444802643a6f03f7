/* attention.h - attention a few queries at a time, so that their scores never leave the cache. */
#ifndef HS_KERNELS_ATTENTION_H
#define HS_KERNELS_ATTENTION_H

#include "engine/ops/attention.h"

/* The strides go over the leading axes of the scores, and then over the two axes that each field's comment
 * names. */
typedef struct hs_tiled_attention {
    hs_attention_attrs softmax;
    float q_scale, k_scale; /* applied before the product, which might overflow without them */
    bool reads_cache;       /* keys that every query's bias hides at the end are not read */
    hs_shape scores;        /* [..., queries, keys] */
    size_t depth, width;    /* of a query or a key; of a value */
    hs_strides q;           /* queries, depth; the last is 1 */
    hs_strides k;           /* depth, keys */
    hs_strides v;           /* keys, width */
    hs_strides biases[2];   /* queries, keys; the last is 1 */
    hs_strides y;           /* queries, width; the last is 1 */
} hs_tiled_attention;

/* Takes q, k, v and up to two biases. Kernel fusion makes it from a group of nodes, and it is never in a
 * graph. */
extern const hs_op hs_op_tiled_attention;

#endif
