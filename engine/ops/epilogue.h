/* epilogue.h - what MatMul and Conv do to a result before they store it:
 *
 *     y = activation(product + bias + residual)
 *
 * The bias is a vector along the last axis, and the residual has y's shape. Both inputs are optional. The
 * op's attributes start with the activation. */
#ifndef HS_OPS_EPILOGUE_H
#define HS_OPS_EPILOGUE_H

#include "engine/ops/elementwise.h"

enum {
    HS_WEIGHTS_INPUT = 1,
    HS_BIAS_INPUT,
    HS_RESIDUAL_INPUT,
    HS_EPILOGUE_INPUTS
};

typedef struct hs_activation {
    hs_unary kind;
    hs_unary_attrs attrs;
} hs_activation;

const char *hs_activation_name(int kind);

/* clang-format off */
#define HS_ACTIVATION_ATTRS \
    {"activation", HS_ATTR_CHOICE, offsetof(hs_activation, kind), hs_activation_name}, \
    {"alpha", HS_ATTR_FLOAT, offsetof(hs_activation, attrs.alpha), NULL}, \
    {"beta", HS_ATTR_FLOAT, offsetof(hs_activation, attrs.beta), NULL}
/* clang-format on */

/* For shape rules, once the output's shape is set. */
hs_status hs_epilogue_check(const hs_call *call, hs_error *err);
/* For reference kernels: finishes and stores output element `index`. */
void hs_epilogue_store(const hs_call *call, size_t index, double product);

#endif
