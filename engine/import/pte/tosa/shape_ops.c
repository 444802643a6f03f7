/* shape_ops.c - TOSA's shape operands. All but CONST_SHAPE are of the draft of 1.1, in which dims may vary.
 */
#include "engine/import/pte/tosa/node.h"
#include "engine/ops/assemble.h"
#include "engine/ops/strided.h"

static hs_value *dim(hs_tosa_node *n)
{
    return hs_emit_length(n->b, n->in[0], hs_tosa_axis(n));
}

static hs_value *concat(hs_tosa_node *n)
{
    return hs_emit_list(n->b, &hs_op_concat, &(hs_axis_attrs){0}, n->in, n->input_count);
}

static hs_value *slice(hs_tosa_node *n)
{
    hs_value *start = hs_tosa_within(n->b, n->in[1], 0, INT32_MAX);
    hs_value *size = hs_tosa_within(n->b, n->in[2], 0, INT32_MAX);

    return hs_emit(n->b, &hs_op_slice, NULL, n->in[0], start, hs_emit_binary(n->b, HS_ADD, start, size));
}

static hs_value *binary(hs_tosa_node *n)
{
    return hs_emit_binary(n->b, n->code, n->in[0], n->in[1]);
}

/* The row's code says whether it rounds up. */
static hs_value *divide(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    hs_value *x = hs_tosa_within(b, n->in[0], 0, INT64_MAX), *y = hs_tosa_within(b, n->in[1], 1, INT64_MAX);

    if (n->code)
        x = hs_emit_binary(b, HS_ADD, x, hs_emit_with_number(b, HS_SUB, y, 1));
    return hs_emit_binary(b, HS_DIV, x, y);
}

static const hs_tosa_op ops[] = {
    {"ADD_SHAPE", binary, 2, HS_ADD},
    {"CONCAT_SHAPE", concat, HS_TOSA_ANY_COUNT},
    {"CONST_SHAPE", NULL, 0},
    {"DIM", dim, 1},
    {"DIV_CEIL_SHAPE", divide, 2, true},
    {"DIV_FLOOR_SHAPE", divide, 2, false},
    {"MAX_SHAPE", binary, 2, HS_MAXIMUM},
    {"MIN_SHAPE", binary, 2, HS_MINIMUM},
    {"MOD_SHAPE", binary, 2, HS_MOD},
    {"MUL_SHAPE", binary, 2, HS_MUL},
    {"SLICE_SHAPE", slice, 3},
    {"SUB_SHAPE", binary, 2, HS_SUB},
    {0},
};

const hs_tosa_family hs_tosa_shape_ops = {.title = "Shapes", .ops = ops};
