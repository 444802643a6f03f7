/* chain.h - several elementwise ops on FP32 in one pass over memory, a piece at a time. */
#ifndef HS_KERNELS_CHAIN_H
#define HS_KERNELS_CHAIN_H

#include "engine/kernels/walk.h"
#include "engine/ops/elementwise.h"

enum {
    HS_MOST_LINKS = 8
};

typedef struct hs_link_operand {
    enum {
        HS_FROM_NUMBER,
        HS_FROM_INPUT,
        HS_FROM_LINK
    } kind;
    int index;
    float number;
} hs_link_operand;

typedef struct hs_link {
    const hs_op *op; /* unary or binary */
    hs_unary_attrs attrs;
    hs_link_operand operands[2]; /* at most one is a number */
} hs_link;

typedef struct hs_chain {
    hs_link links[HS_MOST_LINKS]; /* the first gives the result, and each reads only later ones */
    int link_count;
    hs_walk walk; /* over the inputs, whose last strides are 0 or 1 */
} hs_chain;

/* Kernel fusion makes this op from a group of nodes, and it is never in a graph. */
extern const hs_op hs_op_chain;

/* Whether the node's op may be a link. */
bool hs_is_link(const hs_node *node);

#endif
