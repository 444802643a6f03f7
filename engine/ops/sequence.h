/* sequence.h - a sequence of tensors, held as two tensors: a vector of all their elements, and a table of
 * their shapes.
 *
 * Nothing after the importer therefore knows of sequences. A table that is computed from shapes is folded,
 * and any other makes a late shape. A row of the table is a rank followed by HS_MAX_RANK dims, where unused
 * dims are 1. A position may count from the end, and one out of range is HS_INVALID. */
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
    bool drops_axis; /* the members lack the axis along which they are split or concatenated */
} hs_sequence_attrs;

/* Decompositions */
/* Each takes x and optional sizes: one size for all members, or one for each. The default size is 1. They are
 * separate ops so that the graph shows that the table does not depend on x's data. */
extern const hs_op hs_op_split_elements, hs_op_split_table;
extern const hs_op hs_op_concat_sequence; /* elements, table */

#endif
