#include "engine/import/pte/tosa/node.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Finding an op */

/* The schema's `Op`, from 1. TOSA 1.0 ends at CONST_SHAPE. */
/* clang-format off */
static const char *const names[] = {
    "ARGMAX", "AVG_POOL2D", "CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "FFT2D", "MATMUL", "MAX_POOL2D", "RFFT2D",
    "TRANSPOSE_CONV2D", "CLAMP", "ERF", "SIGMOID", "TANH", "ADD", "ARITHMETIC_RIGHT_SHIFT", "BITWISE_AND",
    "BITWISE_OR", "BITWISE_XOR", "INTDIV", "LOGICAL_AND", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT",
    "LOGICAL_OR", "LOGICAL_XOR", "MAXIMUM", "MINIMUM", "MUL", "POW", "SUB", "TABLE", "ABS", "BITWISE_NOT",
    "CEIL", "CLZ", "COS", "EXP", "FLOOR", "LOG", "LOGICAL_NOT", "NEGATE", "RECIPROCAL", "RSQRT", "SIN",
    "SELECT", "EQUAL", "GREATER", "GREATER_EQUAL", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN",
    "REDUCE_PRODUCT", "REDUCE_SUM", "CONCAT", "PAD", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE",
    "GATHER", "SCATTER", "RESIZE", "CAST", "RESCALE", "CONST", "IDENTITY", "CUSTOM", "COND_IF", "WHILE_LOOP",
    "VARIABLE", "VARIABLE_WRITE", "VARIABLE_READ", "CONST_SHAPE",

    "MATMUL_T_BLOCK_SCALED", "CAST_FROM_BLOCK_SCALED", "CAST_TO_BLOCK_SCALED", "DIM", "CONCAT_SHAPE",
    "ADD_SHAPE", "SUB_SHAPE", "MUL_SHAPE", "SLICE_SHAPE", "EXP2_SHAPE", "LOG2_CEIL_SHAPE", "LOG2_FLOOR_SHAPE",
    "MAX_SHAPE", "MIN_SHAPE", "MOD_SHAPE", "DIV_CEIL_SHAPE", "DIV_FLOOR_SHAPE", "ASSERT_EQUAL_SHAPE",
    "CONV2D_BLOCK_SCALED", "MAX_POOL2D_ADAPTIVE", "AVG_POOL2D_ADAPTIVE",
};
/* clang-format on */

static const hs_tosa_family *const families[] = {&hs_tosa_layer_ops,   &hs_tosa_elementwise_ops,
                                                 &hs_tosa_layout_ops,  &hs_tosa_image_ops,
                                                 &hs_tosa_control_ops, &hs_tosa_shape_ops};

const char *hs_tosa_op_name(uint64_t number)
{
    return number >= 1 && number <= HS_COUNT_OF(names) ? names[number - 1] : NULL;
}

const hs_tosa_op *hs_tosa_find_op(uint64_t number)
{
    const char *name = hs_tosa_op_name(number);

    for (size_t i = 0; name && i < HS_COUNT_OF(families); i++)
        for (const hs_tosa_op *op = families[i]->ops; op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    return NULL;
}

void hs_tosa_list_ops(hs_pte_op_visitor *visit, void *context)
{
    for (size_t i = 0; i < HS_COUNT_OF(families); i++)
        for (const hs_tosa_op *op = families[i]->ops; op->name; op++)
            visit(context, op->name, families[i]->title, op->limits);
}

/* Attributes */

hs_ints hs_tosa_ints(hs_tosa_node *n, int slot, int count)
{
    const hs_fb_vector items = hs_fb_numbers(n->attrs, slot, sizeof(int32_t));
    hs_ints list = {.count = count};

    if (items.count != (size_t)count)
        hs_builder_fail(n->b, HS_INVALID, "its attribute %d has %zu items; it must have %d", slot,
                        items.count, count);
    for (int i = 0; i < count; i++)
        list.at[i] = n->b->failed ? 1 : hs_fb_int_at(items, (size_t)i);
    return list;
}

int hs_tosa_axis(hs_tosa_node *n)
{
    const int64_t axis = hs_tosa_int(n, 0);
    const int rank = n->declared_in[0].shape.rank;

    if (axis < 0 || axis >= rank)
        hs_builder_fail(n->b, HS_INVALID, "a tensor of rank %d has no axis %" PRId64, rank, axis);
    return n->b->failed ? 0 : (int)axis;
}

bool hs_tosa_ignores_nan(const hs_tosa_node *n, int slot)
{
    const int64_t ignore = 2;

    return hs_dtype_is_float(n->in[0]->dtype) && hs_tosa_int(n, slot) == ignore;
}

/* Operands */

int64_t hs_tosa_constant(hs_tosa_node *n, int input)
{
    const hs_tensor x = hs_value_tensor(n->in[input]);

    if (x.data && hs_shape_count(&x.shape) == 1)
        return hs_load_int(x.dtype, x.data, 0);
    hs_builder_fail(n->b, HS_UNSUPPORTED, "its input %d must be one constant number", input);
    return 0;
}

int64_t hs_tosa_zero_point(hs_tosa_node *n, int input)
{
    const int64_t zero = hs_tosa_constant(n, input);

    if (zero == 0 || n->declared_in[input].type == HS_TOSA_INT8)
        return zero;
    hs_builder_fail(n->b, HS_INVALID, "its input %d is a zero point that only INT8 may have", input);
    return 0;
}

bool hs_tosa_has_rank(hs_tosa_node *n, int input, int rank)
{
    if (n->declared_in[input].shape.rank != rank)
        hs_builder_fail(n->b, HS_INVALID, "its input %d has rank %d; it must have %d", input,
                        n->declared_in[input].shape.rank, rank);
    return !n->b->failed;
}

hs_value *hs_tosa_within(hs_builder *b, hs_value *x, int64_t least, int64_t most)
{
    return hs_emit(b, &hs_op_within, NULL, hs_emit_cast(b, x, HS_I64), hs_aten_int(b, least),
                   hs_aten_int(b, most));
}

hs_value *hs_tosa_without_nan(hs_builder *b, hs_value *x, int sign)
{
    return hs_emit_where(b, hs_tosa_is_number(b, x), x,
                         hs_emit_scalar(b, x->dtype, sign > 0 ? INFINITY : -INFINITY));
}
