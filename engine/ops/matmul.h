/* matmul.h - NumPy's matrix product, with an epilogue. */
#ifndef HS_OPS_MATMUL_H
#define HS_OPS_MATMUL_H

#include "engine/ops/epilogue.h"

typedef struct hs_matmul_attrs {
    hs_activation activation;
    bool transpose_b; /* B's last two axes are [n, k] */
} hs_matmul_attrs;

extern const hs_op hs_op_matmul;

/* A batch of [m, k] by [k, n] products. */
typedef struct hs_product {
    size_t m, n, k;
    hs_shape batch;
    hs_strides a_matrix, b_matrix; /* over `batch`, counted in whole matrices */
} hs_product;

/* For a call that has passed the shape rule. */
hs_product hs_matmul_product(const hs_call *call);

#endif
