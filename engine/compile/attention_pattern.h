/* attention_pattern.h - recognises attention among plain nodes: softmax(q k * scale + bias) v. */
#ifndef HS_COMPILE_ATTENTION_PATTERN_H
#define HS_COMPILE_ATTENTION_PATTERN_H

#include "engine/ops/attention.h"

typedef struct hs_attention_pattern {
    const hs_node *product; /* of the queries and the keys */
    hs_value *bias;         /* may be NULL */
    hs_attention_attrs attrs;
    /* The intermediate results, from the softmax's weights back to the result of `product`. Each has one
     * user. */
    const hs_value *between[4];
    int between_count;
} hs_attention_pattern;

/* Whether `weighting` is the final product of an attention pattern. If so, it describes the pattern. */
bool hs_find_attention(const hs_node *weighting, hs_attention_pattern *out);

#endif
