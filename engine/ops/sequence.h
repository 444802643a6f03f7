/* sequence.h - a sequence of tensors, held in two: a vector of all their elements, and a table of their
 * shapes.
 *
 * So nothing after the importer knows of sequences. Where the table comes from shapes it folds away, and
 * elsewhere it is late. A row of the table is a rank, then HS_MAX_RANK dims, with 1 for those not used.
 * A position may count from the end, and one out of range is HS_INVALID. */
#ifndef HS_OPS_SEQUENCE_H
#define HS_OPS_SEQUENCE_H

#include "engine/ir/builder.h"

typedef struct hs_sequence {
    hs_value *elements, *table;
} hs_sequence;

hs_sequence hs_sequence_empty(hs_builder *b, hs_dtype dtype);
hs_sequence hs_sequence_of(hs_builder *b, hs_value *const *members, int count);
hs_value *hs_sequence_length(hs_builder *b, hs_sequence sequence);
hs_value *hs_sequence_at(hs_builder *b, hs_sequence sequence, hs_value *position);
/* NULL for a position means the end. */
hs_sequence hs_sequence_insert(hs_builder *b, hs_sequence sequence, hs_value *tensor, hs_value *position);
hs_sequence hs_sequence_erase(hs_builder *b, hs_sequence sequence, hs_value *position);

typedef struct hs_sequence_attrs {
    int64_t axis;
    bool drops_axis; /* the members lack the axis along which they are cut or joined */
} hs_sequence_attrs;

/* Decompositions */
/* x, optional sizes: one for all, or one each; without them, 1. They are two ops, so that the table is seen
 * not to come from x's data. */
extern const hs_op hs_op_split_elements, hs_op_split_table;
extern const hs_op hs_op_concat_sequence; /* elements, table */

#endif
