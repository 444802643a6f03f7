/* einsum.h - Einstein summation in NumPy's notation, such as "...ij,...jk->...ik", as matrix products. */
#ifndef HS_OPS_EINSUM_H
#define HS_OPS_EINSUM_H

#include "engine/ir/builder.h"

enum {
    HS_EINSUM_OPERANDS = 32
};

/* The equation is checked at once, and against the operands' shapes when those are known. An axis of size 1
 * broadcasts. */
hs_value *hs_emit_einsum(hs_builder *b, const char *text, size_t length, hs_value *const *operands,
                         int count);

#endif
