#include "engine/ops/rotary.h"

#include <inttypes.h>

#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"
#include "engine/ops/spans.h"

/* The input with an axis for its heads, which stays where it was so that nothing is transposed. */
typedef struct layout {
    hs_shape shape;
    int tokens_axis;
    int64_t pairs;
} layout;

static bool read_layout(hs_builder *b, const hs_node *node, layout *out)
{
    const hs_rotary_attrs *attrs = node->attrs;
    const hs_shape *x = &node->inputs[0]->shape, *table = &node->inputs[1]->shape;
    const int64_t pairs = table->dims[table->rank - 1];

    *out = (layout){.shape = *x, .tokens_axis = x->rank == 4 ? 2 : 1, .pairs = pairs};
    if (x->rank == 3) {
        const int64_t heads = attrs->heads == 0 && pairs > 0 ? x->dims[2] / pairs / 2 : attrs->heads;

        if (heads > 0 && x->dims[2] % heads == 0)
            out->shape = (hs_shape){4, {x->dims[0], x->dims[1], heads, x->dims[2] / heads}};
    }

    const int64_t size = out->shape.dims[3], width = attrs->width == 0 ? size : attrs->width;

    if (out->shape.rank != 4)
        hs_builder_fail(b, HS_INVALID, "cannot split %s into %" PRId64 " heads", hs_shape_text(x).text,
                        attrs->heads);
    else if (pairs > size / 2 || (width != HS_UNKNOWN && width != 2 * pairs))
        hs_builder_fail(b, HS_INVALID,
                        "tables of shape %s cannot turn %" PRId64 " of a head's %" PRId64 " elements",
                        hs_shape_text(table).text, width == HS_UNKNOWN ? 2 * pairs : width, size);
    return !b->failed;
}

/* Shaped to broadcast against one element of each pair. */
static hs_value *angles(hs_builder *b, const hs_node *node, const layout *l, hs_value *table)
{
    const int64_t tokens = l->shape.dims[l->tokens_axis];
    hs_value *positions = hs_input(node, 3);

    if (positions && positions->shape.rank < 2 && hs_shape_count(&positions->shape) == 1) {
        positions = hs_emit_binary(b, HS_ADD, hs_emit_cast(b, positions, HS_I64),
                                   hs_emit_positions(b, node->inputs[0], l->tokens_axis));
        positions = hs_emit_reshape(b, positions, &(hs_shape){2, {1, tokens}});
    }
    if (positions)
        table = hs_emit_lookup(b, table, positions);

    const int64_t batch = table->shape.dims[0] == 1 ? 1 : l->shape.dims[0];
    hs_shape shape = {4, {batch, 1, 1, l->pairs}};

    shape.dims[l->tokens_axis] = tokens;
    hs_expect_shape(b, "the table of each token's angles", table, &(hs_shape){3, {batch, tokens, l->pairs}});
    return hs_emit_reshape(b, table, &shape);
}

static hs_value *turn(hs_builder *b, const hs_node *node, const layout *l, hs_value *x)
{
    const int64_t *dims = l->shape.dims;
    const int pair_axis = ((const hs_rotary_attrs *)node->attrs)->interleaved ? 4 : 3;
    hs_shape paired = {5, {dims[0], dims[1], dims[2], l->pairs, l->pairs}};
    hs_value *factors[2], *parts[2];

    for (int i = 0; i < 2; i++)
        factors[i] = hs_emit(b, &hs_op_unsqueeze, NULL, angles(b, node, l, node->inputs[1 + i]),
                             hs_emit_ints(b, (int64_t[]){pair_axis}, 1));
    paired.dims[pair_axis] = 2;
    hs_emit_parts(b, hs_emit_reshape(b, x, &paired), pair_axis, NULL, 2, parts);

    hs_value *real = hs_emit_binary(b, HS_SUB, hs_emit_binary(b, HS_MUL, parts[0], factors[0]),
                                    hs_emit_binary(b, HS_MUL, parts[1], factors[1]));
    hs_value *imaginary = hs_emit_binary(b, HS_ADD, hs_emit_binary(b, HS_MUL, parts[0], factors[1]),
                                         hs_emit_binary(b, HS_MUL, parts[1], factors[0]));

    return hs_emit_reshape(b, hs_emit_concat(b, pair_axis, real, imaginary), &x->shape);
}

static hs_value *rotary_expand(hs_builder *b, const hs_node *node, int output)
{
    layout l;

    (void)output;
    if (!hs_expect_rank(b, "the table of cosines", node->inputs[1], hs_input(node, 3) ? 2 : 3) ||
        !hs_expect_shape(b, "the table of sines", node->inputs[2], &node->inputs[1]->shape) ||
        !read_layout(b, node, &l))
        return NULL;

    const int64_t width = 2 * l.pairs, size = l.shape.dims[3];
    hs_value *x = hs_emit_reshape(b, node->inputs[0], &l.shape);
    hs_value *y = turn(b, node, &l, hs_emit_span(b, x, 3, 0, width));

    if (width < size)
        y = hs_emit_concat(b, 3, y, hs_emit_span(b, x, 3, width, size));
    return hs_emit_reshape(b, y, &node->inputs[0]->shape);
}

const hs_op hs_op_rotary = {
    .name = "RotaryEmbedding",
    .inputs = {.min = 3, .max = 4, .indexes = HS_BIT(3)},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_rotary_attrs, HS_ATTR(INT, hs_rotary_attrs, heads), HS_ATTR(INT, hs_rotary_attrs, width),
             HS_ATTR(FLAG, hs_rotary_attrs, interleaved)),
    .expand = rotary_expand,
};
