/* ragged.h - ops on sequences of different lengths that lie end to end along one axis.
 *
 * The axis has a fixed size, and how much of it is in use is data. These ops work only on the rows in use.
 * They do not read the other rows, which are filler, and leave their own results undefined there. Any other
 * op, and any output of the graph, must therefore get such a result through RaggedClear.
 *
 * Their offsets and counts must be outputs of RaggedLayout, which has checked them. */
#ifndef HS_OPS_RAGGED_H
#define HS_OPS_RAGGED_H

#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"

typedef struct hs_ragged_layout_attrs {
    int64_t longest; /* a longer sequence is HS_INVALID */
    /* Negative if positions count from 0. Otherwise they count from one past this id, and a token with this
     * id has it as its position and is not counted, as in RoBERTa. */
    int64_t pad_id;
} hs_ragged_layout_attrs;

/* The outputs of RaggedLayout. All are INT32. */
enum {
    HS_RAGGED_OFFSETS,        /* [sequences + 1]: where each starts, and where the last ends */
    HS_RAGGED_FIRSTS,         /* [sequences]: the first row of each, or 0 if it is empty */
    HS_RAGGED_POSITIONS,      /* [rows]: each row's position in its sequence, or 0 in the filler */
    HS_RAGGED_ROWS_USED,      /* a scalar */
    HS_RAGGED_SEQUENCES_USED, /* a scalar: up to the last that is not empty */
    HS_RAGGED_OUTPUTS
};

/* ids [rows], lengths [sequences]; both INT32. */
extern const hs_op hs_op_ragged_layout;

enum {
    HS_RAGGED_COUNT_INPUT = HS_EPILOGUE_INPUTS
};

/* Each of these takes a matrix, and has the number of its rows in use as input HS_RAGGED_COUNT_INPUT. The
 * inputs before that, and the attributes, are those of the ordinary op. */
extern const hs_op hs_op_ragged_matmul;     /* by a matrix */
extern const hs_op hs_op_ragged_layer_norm; /* along the rows */
extern const hs_op hs_op_ragged_clear;      /* a copy whose filler is zero */

static inline size_t hs_ragged_count(const hs_call *call)
{
    return (size_t) * (const int32_t *)call->in[HS_RAGGED_COUNT_INPUT].data;
}

enum {
    HS_RAGGED_CALL_TENSORS = HS_EPILOGUE_INPUTS + 1
};

/* The ordinary op's call for the first `rows` rows of a RaggedMatMul or a RaggedLayerNorm. It points into
 * `tensors`. */
hs_call hs_ragged_rows_call(const hs_call *call, size_t rows, hs_tensor tensors[HS_RAGGED_CALL_TENSORS]);

typedef struct hs_ragged_attention_attrs {
    int64_t heads;
    int64_t longest; /* as RaggedLayout has it */
    float scale;
    bool has_first_queries_only; /* q and the result have a row for each sequence, and an empty one gets zeros
                                  */
} hs_ragged_attention_attrs;

enum {
    HS_RAGGED_OFFSETS_INPUT = 3,
    HS_RAGGED_BIAS_INPUT
};

/* Attention within each sequence. It takes q, k and v, each [rows, heads * size]; the offsets; and an
 * optional bias by distance, [heads, 2 * longest - 1], whose column for a query and a key is key - query +
 * longest - 1. */
extern const hs_op hs_op_ragged_attention;

#endif
