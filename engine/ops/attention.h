/* attention.h - scaled dot-product attention: softmax(q k' * scale + bias) v. */
#ifndef HS_OPS_ATTENTION_H
#define HS_OPS_ATTENTION_H

#include "engine/ir/builder.h"

typedef struct hs_attention_attrs {
    float scale;
    int64_t guard; /* an hs_softmax_guard */
} hs_attention_attrs;

/* q [..., queries, size], k [..., keys, size], v [..., keys, value size], and an optional bias that
 * broadcasts to the scores, [..., queries, keys]. The leading axes broadcast together. */
extern const hs_op hs_op_attention;

hs_status hs_attention_check_bias(const hs_shape *bias, const hs_shape *scores, hs_error *err);

#endif
