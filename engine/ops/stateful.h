/* stateful.h - layers that carry a state from one chunk of a sequence to the next. */
#ifndef HS_OPS_STATEFUL_H
#define HS_OPS_STATEFUL_H

#include "engine/ir/builder.h"

typedef struct hs_linear_attention_attrs {
    int64_t query_heads, key_heads, value_heads;
    float scale; /* 0 is 1 / sqrt(key size) */
} hs_linear_attention_attrs;

/* Each head of the values has a state S, [key size, value size]. For each token:
 *
 *     S = exp(decay) * S,    S += k (rate * (v - S' k))',    y = scale * S' q
 *
 * Without a rate, v itself is added. Consecutive heads share one of an operand that has fewer.
 *
 * Inputs:  q, k and v, each [batch, tokens, heads * size]; then, all optional, the first state [batch, value
 *          heads, key size, value size], the decay [batch, tokens, value heads or that * key size] and the
 *          rate [batch, tokens, value heads or 1].
 * Outputs: y, the last state, and optionally the state after each token. */
extern const hs_op hs_op_linear_attention;

typedef struct hs_causal_conv_attrs {
    int64_t dilation;
} hs_causal_conv_attrs;

/* Decomposition: x [batch, channels, length], weights [channels, 1, taps], optional bias, optional history.
 * Gives the depthwise convolution of the history and x together, and the next history. */
extern const hs_op hs_op_causal_conv;

#endif
