/* attention_pattern.h - recognises attention among plain nodes: softmax(q k * scale + biases) v. */
#ifndef HS_COMPILE_ATTENTION_PATTERN_H
#define HS_COMPILE_ATTENTION_PATTERN_H

#include "engine/ops/attention.h"

enum {
    HS_MOST_ATTENTION_BIASES = 2 /* such as one for positions, and a mask */
};

typedef struct hs_attention_pattern {
    const hs_node *product;                     /* of the queries and the keys */
    hs_value *biases[HS_MOST_ATTENTION_BIASES]; /* in the order of their addition, and then NULL */
    hs_attention_attrs attrs;
    /* The intermediate results, from the softmax's weights back to the result of `product`. Each has one
     * user. */
    const hs_value *between[4 + HS_MOST_ATTENTION_BIASES];
    int between_count;
} hs_attention_pattern;

/* Whether `weighting` is the final product of an attention pattern. If so, it describes the pattern. */
bool hs_find_attention(const hs_node *weighting, hs_attention_pattern *out);

#endif
