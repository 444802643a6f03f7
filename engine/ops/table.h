/* table.h - small ops for models of tables, whose input has a row for each example. */
#ifndef HS_OPS_TABLE_H
#define HS_OPS_TABLE_H

#include "engine/ir/builder.h"

typedef struct hs_rows_attrs {
    int64_t columns;
    bool may_have_more;
} hs_rows_attrs;

/* A decomposition: x as a matrix that has so many columns. A vector is one row. */
extern const hs_op hs_op_rows;

typedef struct hs_lookup_attrs {
    bool refuses_others; /* an element that is no key is HS_INVALID */
} hs_lookup_attrs;

typedef struct hs_lookup_entry {
    int64_t key, position;
} hs_lookup_entry;

/* x, and INT64 [count, 2] entries in the order of their keys. Gives each element's position as INT64, or
 * `count` for one that is no key. Of entries with the same key, the last is taken. */
extern const hs_op hs_op_lookup;
/* The key of a float. All NaNs share one, and so do the two zeros. An integer is its own key. */
int64_t hs_key_of_real(double x);

/* Gives its input, a matrix of scores. A NaN is HS_INVALID, since a label chosen from it would look right. */
extern const hs_op hs_op_refuse_nan;

typedef struct hs_couple_attrs {
    int64_t classes;
} hs_couple_attrs;

/* From the FP64 chance that the first of each pair of classes beats the second, [rows, pairs], to that of
 * each class, [rows, classes]. The pairs are in the order (0, 1), (0, 2), ..., (1, 2), ... */
extern const hs_op hs_op_couple;

#endif
