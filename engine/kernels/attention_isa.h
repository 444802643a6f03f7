/* attention_isa.h - the inner loops of attention. */
#ifndef HS_KERNELS_ATTENTION_ISA_H
#define HS_KERNELS_ATTENTION_ISA_H

#include "engine/kernels/isa.h"

/* One head of one sequence of RaggedAttention: y = softmax(q k' * scale + bias) v. There is at least one
 * query, and no more queries than keys. */
typedef struct hs_attention_head {
    size_t queries, keys, size;
    const float *q, *k, *v; /* each has `size` floats in a row */
    float *y;
    size_t stride; /* from one row to the next, in all four */
    float scale;
    const float *bias; /* NULL, or where bias[key - query] is that pair's */
    float *scratch;
} hs_attention_head;

/* `scale` times a matrix that is not packed. One of its strides is 1. */
typedef struct hs_plain_matrix {
    const float *data;
    size_t depth, columns, depth_stride, column_stride;
    float scale;
} hs_plain_matrix;

typedef struct hs_attention_loops {
    /* A whole number of cache lines, which is enough for fewer keys too. */
    size_t (*scratch_floats)(size_t keys, size_t size);
    void (*attend)(const hs_attention_head *head, const hs_axis_loops *axis);
    /* y = a b, for one row. */
    void (*multiply_row)(const float *a, const hs_plain_matrix *b, float *y);
    /* Applies the scale and the bias in place. */
    void (*add_bias)(const hs_scores *scores);
} hs_attention_loops;

#endif
