/* spans.h - lengths, positions and pieces along one axis, for values whose shapes may not be known yet. An
 * axis may count from the end. */
#ifndef HS_OPS_SPANS_H
#define HS_OPS_SPANS_H

#include "engine/ir/builder.h"

/* x, least, most, all INT64. Gives x, or HS_INVALID if an element is outside the bounds. It guards what
 * would otherwise be clamped, or counted from the end. */
extern const hs_op hs_op_within;

/* The size of the axis, as INT64 [1]. */
hs_value *hs_emit_length(hs_builder *b, hs_value *x, int axis);
/* The positions 0, 1, ... along the axis, as INT64. */
hs_value *hs_emit_positions(hs_builder *b, hs_value *x, int axis);
/* Gives x as INT64, after checking that each element is a position along that axis of `table`. */
hs_value *hs_emit_index_into(hs_builder *b, hs_value *x, hs_value *table, int axis);

/* The rows of `table` at indices that may not be negative. */
hs_value *hs_emit_lookup(hs_builder *b, hs_value *table, hs_value *indices);
/* The slice [start, end) along the axis. The bounds are clamped. */
hs_value *hs_emit_span(hs_builder *b, hs_value *x, int axis, int64_t start, int64_t end);
/* Concatenates two values. `first` may be NULL. */
hs_value *hs_emit_concat(hs_builder *b, int axis, hs_value *first, hs_value *second);
/* Splits x into `count` parts. `sizes` may be NULL, for equal parts. */
void hs_emit_parts(hs_builder *b, hs_value *x, int axis, hs_value *sizes, int count, hs_value **parts);
hs_value *hs_emit_zeros(hs_builder *b, hs_dtype dtype, const hs_shape *shape);

/* Whether x, whose shape is known, has the one wanted. If not, it fails the builder. */
bool hs_expect_shape(hs_builder *b, const char *what, const hs_value *x, const hs_shape *wanted);
bool hs_expect_rank(hs_builder *b, const char *what, const hs_value *x, int rank);

#endif
