/* products.h - decompositions around the matrix product. */
#ifndef HS_OPS_PRODUCTS_H
#define HS_OPS_PRODUCTS_H

#include "engine/ir/builder.h"

typedef struct hs_grouped_matmul_attrs {
    bool transpose_b; /* the weights are [groups, n, k] */
} hs_grouped_matmul_attrs;

/* x [rows, k], weights [groups, k, n], choices [rows, count]. Gives [rows, count, n]: each row times the
 * matrices that it chooses. */
extern const hs_op hs_op_grouped_matmul;

typedef struct hs_matrix_axes_attrs {
    bool rows_lead;  /* the rows are the first axis, before the batch */
    bool transposed; /* after that is put right, the last two axes change places */
} hs_matrix_axes_attrs;

/* Turns a batch of matrices that is stored in another order into [batch..., rows, columns]. */
extern const hs_op hs_op_matrix_axes;

#endif
