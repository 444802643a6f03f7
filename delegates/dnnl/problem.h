/* problem.h - a node in oneDNN's terms, as plain data. */
#ifndef HS_DNNL_PROBLEM_H
#define HS_DNNL_PROBLEM_H

#include <oneapi/dnnl/dnnl.h>

#include "hotshape/delegate.h"

/* The dims are in oneDNN's order, and the strides say how the engine has laid them out. */
typedef struct hs_dnnl_operand {
    const hs_value *value; /* NULL if the operand is absent */
    int rank;
    dnnl_dims_t dims, strides;
} hs_dnnl_operand;

/* The inputs are in the order of a node's. */
enum {
    HS_DNNL_SOURCE,
    HS_DNNL_WEIGHTS,
    HS_DNNL_BIAS,
    HS_DNNL_RESIDUAL,
    HS_DNNL_RESULT,
    HS_DNNL_OPERANDS
};

typedef struct hs_dnnl_activation {
    dnnl_alg_kind_t algorithm; /* dnnl_alg_kind_undef for none */
    float alpha, beta;
} hs_dnnl_activation;

/* oneDNN's own Relu and Clip turn NaN into a bound, so the delegate clamps the result itself. */
typedef struct hs_dnnl_clamp {
    bool is_on;
    float low, high;
} hs_dnnl_clamp;

typedef struct hs_dnnl_problem {
    dnnl_primitive_kind_t kind; /* convolution, matmul or pooling */
    dnnl_alg_kind_t algorithm;
    hs_dnnl_operand operands[HS_DNNL_OPERANDS];
    dnnl_dims_t size, strides, gaps, pads_before, pads_after; /* a gap is a dilation less 1 */
    hs_dnnl_activation activation;
    hs_dnnl_clamp clamp; /* applied after the activation */
} hs_dnnl_problem;

/* Describes the node in oneDNN's terms, or says in `why_not` why oneDNN cannot run it. */
hs_status hs_dnnl_describe(const hs_host *host, const hs_node *node, hs_dnnl_problem *out, hs_error *why_not);

#endif
