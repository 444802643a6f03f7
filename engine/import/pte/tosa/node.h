/* node.h - one operator of a TOSA graph, as the function that translates it sees it.
 *
 * Images are channels-last. Integers have no sign of their own, and are held in the signed types. INT4 is
 * held as INT8, INT48 as INT64, and the 16-bit floats as FP32. A shape operand is an INT64 vector. */
#ifndef HS_IMPORT_PTE_TOSA_NODE_H
#define HS_IMPORT_PTE_TOSA_NODE_H

#include "engine/import/pte/aten.h"

/* As the file numbers them. */
typedef enum hs_tosa_type {
    HS_TOSA_BOOL = 1,
    HS_TOSA_INT4,
    HS_TOSA_INT8,
    HS_TOSA_INT16,
    HS_TOSA_INT32,
    HS_TOSA_INT48,
    HS_TOSA_FP32,
    HS_TOSA_FP16,
    HS_TOSA_BF16,
    HS_TOSA_SHAPE,
    HS_TOSA_INT64 = 17,
} hs_tosa_type;

/* What a block declares of a tensor or a shape. */
typedef struct hs_tosa_tensor {
    hs_tosa_type type;
    hs_dtype dtype;  /* in which it is held */
    hs_dtype stored; /* of its bytes in the file; none for INT4 and INT48 */
    hs_shape shape;  /* a dim may be unknown */
} hs_tosa_tensor;

typedef struct hs_tosa_node {
    hs_builder *b;
    struct hs_tosa_block *block;
    hs_fb attrs;
    int code; /* from the op's row */
    int input_count, output_count;
    hs_value **in, **out; /* each output is later cast to its declared type */
    const hs_tosa_tensor *declared_in, *declared_out;
} hs_tosa_node;

enum {
    HS_TOSA_ANY_COUNT = -1
};

typedef struct hs_tosa_op {
    const char *name;
    /* Returns the first output, and puts any others in `out`. Errors go to the builder. */
    hs_value *(*translate)(hs_tosa_node *n);
    int input_count; /* there is at least one, unless this is 0 */
    int code;
    const char *limits; /* for the manual; may be NULL */
} hs_tosa_op;

typedef struct hs_tosa_family {
    const char *title;
    const hs_tosa_op *ops; /* a NULL name ends them */
} hs_tosa_family;

extern const hs_tosa_family hs_tosa_layer_ops, hs_tosa_elementwise_ops, hs_tosa_layout_ops, hs_tosa_image_ops,
    hs_tosa_control_ops, hs_tosa_shape_ops;

/* Both are NULL for a number that the schema lacks, and the op is also NULL if it is not supported. */
const char *hs_tosa_op_name(uint64_t number);
const hs_tosa_op *hs_tosa_find_op(uint64_t number);
void hs_tosa_list_ops(hs_pte_op_visitor *visit, void *context);

/* Attributes, by slot */

static inline int64_t hs_tosa_int(const hs_tosa_node *n, int slot)
{
    return hs_fb_int(n->attrs, slot, sizeof(int32_t));
}

static inline bool hs_tosa_flag(const hs_tosa_node *n, int slot)
{
    return hs_fb_uint(n->attrs, slot, 1) != 0;
}

/* A list that must have `count` items, at most HS_MAX_RANK. After a failure they are 1. */
hs_ints hs_tosa_ints(hs_tosa_node *n, int slot, int count);
/* The axis of the first input that slot 0 names. It is 0 after a failure. */
int hs_tosa_axis(hs_tosa_node *n);
/* Whether the inputs are floats, and the NaN mode in this slot says to pass over NaN. */
bool hs_tosa_ignores_nan(const hs_tosa_node *n, int slot);

/* Operands */

/* An input that must be one constant number. It is 0 after a failure. */
int64_t hs_tosa_constant(hs_tosa_node *n, int input);
/* The same, for the zero point of a tensor of its own type. Only INT8 may have one that is not 0. */
int64_t hs_tosa_zero_point(hs_tosa_node *n, int input);
/* Fails the builder unless the input is declared with this rank. */
bool hs_tosa_has_rank(hs_tosa_node *n, int input, int rank);
/* x as INT64, which is refused if an element is outside the bounds. */
hs_value *hs_tosa_within(hs_builder *b, hs_value *x, int64_t least, int64_t most);
/* x, with minus infinity for NaN, or plus infinity if `sign` is positive. */
hs_value *hs_tosa_without_nan(hs_builder *b, hs_value *x, int sign);

static inline hs_value *hs_tosa_is_number(hs_builder *b, hs_value *x)
{
    return hs_emit_binary(b, HS_EQUAL, x, x);
}

#endif
