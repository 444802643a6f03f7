/* requantize.c - merges a Quantize, the FP32 ops before it and the Dequantizes before those into one op from
 * bytes to bytes. It comes last, when transposes have cancelled and epilogues are fused. */
#include <math.h>
#include <string.h>

#include "engine/compile/grid.h"
#include "engine/compile/passes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"

/* Tables. Any function of one tensor of bytes is computed for all 256, by the builder's folding. */

/* Whether `value` is an elementwise function of numbers and of one tensor of bytes, which goes in *root. */
static bool has_one_root(hs_value *value, hs_value **root, int *visits_left)
{
    const hs_node *node = value->producer;

    if (value->constant || --*visits_left < 0)
        return value->constant && hs_shape_count(&value->shape) == 1;
    if (hs_made_by(value, &hs_op_table_lookup))
        return has_one_root(node->inputs[0], root, visits_left);
    if (hs_is_byte(value->dtype)) {
        *root = *root ? *root : value;
        return *root == value;
    }
    /* Arithmetic on integers could fail for a byte that the tensor never holds. */
    if (!node || !(node->op->traits & HS_OP_ELEMENTWISE) || node->input_count > 3 ||
        (value->dtype != HS_F32 && value->dtype != HS_BOOL))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (!has_one_root(node->inputs[i], root, visits_left))
            return false;
    return true;
}

static hs_value *tabulate(hs_builder *b, hs_value *value, const hs_value *root)
{
    const hs_node *node = value->producer;
    hs_value *inputs[3];

    if (value == root) {
        uint8_t all[HS_BYTE_VALUES];

        for (size_t i = 0; i < sizeof all; i++)
            all[i] = (uint8_t)i;
        return hs_emit_tensor(b, &(hs_tensor){.dtype = root->dtype, .shape = {1, {sizeof all}}, .data = all});
    }
    if (value->constant)
        return hs_shape_count(&value->shape) == 1 ? hs_emit_reshape(b, value, &(hs_shape){0}) : value;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = tabulate(b, node->inputs[i], root);
    return hs_emit_list(b, node->op, node->attrs, inputs, node->input_count);
}

static hs_value *as_table(hs_builder *b, const hs_node *quantize)
{
    hs_value *root = NULL;
    int visits_left = 64;

    if (!has_one_root(quantize->inputs[0], &root, &visits_left) || !root ||
        !hs_shape_equal(&root->shape, &quantize->outputs[0]->shape))
        return NULL;
    return hs_emit(b, &hs_op_table_lookup, NULL, root, tabulate(b, quantize->outputs[0], root));
}

/* Results */

/* A grid, and the steps from its zero that a clip and the type leave of it. */
typedef struct target {
    hs_grid grid;
    float low, high;
} target;

static target whole_grid(const hs_grid *grid)
{
    const float low = (float)(hs_lowest_byte(grid->dtype) - grid->zero);

    return (target){.grid = *grid, .low = low, .high = low + UINT8_MAX};
}

/* Narrows a target by an activation before it. Returns false if that is no clip. */
static bool clip_target(target *to, hs_unary kind, const hs_unary_attrs *attrs)
{
    const float low = kind == HS_CLIP ? attrs->alpha : 0, high = kind == HS_CLIP ? attrs->beta : INFINITY;

    if ((kind != HS_CLIP && kind != HS_RELU) || !(low <= high))
        return kind == HS_NO_ACTIVATION;
    *to = (target){.grid = to->grid,
                   .low = fminf(fmaxf(rintf(low / to->grid.scale), to->low), to->high),
                   .high = fminf(fmaxf(rintf(high / to->grid.scale), to->low), to->high)};
    return true;
}

/* Products */

static const hs_activation *activation_of(const hs_node *product)
{
    return product->attrs;
}

/* The node of an integer product that only one op reads, and that has no residual and no rows' scales. */
static const hs_node *plain_product(const hs_value *value)
{
    const hs_node *product = hs_has_one_user(value) ? hs_integer_product_of(value) : NULL;

    return product && !hs_input(product, HS_RESIDUAL_INPUT) && !hs_input(product, HS_ROW_SCALE_INPUT)
               ? product
               : NULL;
}

/* Emits `product` with an 8-bit result. Its own inputs are used where `in` has none. */
static hs_value *emit_product(hs_builder *b, const hs_node *product, hs_value **in, const target *to)
{
    const target whole = whole_grid(&to->grid);
    union {
        hs_activation clip;
        hs_matmul_attrs matmul;
        hs_window_attrs window;
    } attrs;

    memcpy(&attrs, product->attrs, product->op->attrs_size);
    attrs.clip = to->low == whole.low && to->high == whole.high
                     ? (hs_activation){.kind = HS_NO_ACTIVATION}
                     : (hs_activation){.kind = HS_CLIP, .attrs = {.alpha = to->low, .beta = to->high}};
    in[HS_RESULT_ZERO_INPUT] = hs_emit_scalar(b, to->grid.dtype, to->grid.zero);
    for (int i = 0; i < product->input_count; i++)
        in[i] = in[i] ? in[i] : product->inputs[i];
    b->name = product->name;
    return hs_emit_list(b, product->op, &attrs, in, HS_INTEGER_INPUTS);
}

/* A MatMul of two tensors of bytes as an integer product; or any other value as it is. */
static const hs_value *in_integers(hs_builder *b, const hs_value *value)
{
    const hs_node *node = hs_has_one_user(value) ? hs_made_by(value, &hs_op_matmul) : NULL;
    hs_grid left, right;
    hs_value *x = node ? hs_dequantized_from(node->inputs[0], &left) : NULL;
    hs_value *y = x ? hs_dequantized_from(node->inputs[1], &right) : NULL;

    if (!y || x->shape.dims[x->shape.rank - 1] > HS_MOST_INTEGER_TERMS)
        return value;
    b->name = node->name;
    return hs_emit(b, &hs_op_integer_matmul, node->attrs, x, y, hs_input(node, HS_BIAS_INPUT),
                   hs_input(node, HS_RESIDUAL_INPUT), hs_emit_scalar(b, left.dtype, left.zero),
                   hs_emit_scalar(b, right.dtype, right.zero),
                   hs_emit_scalar(b, HS_F32, left.scale * right.scale));
}

/* Rounding keeps the order of numbers, so it may also come before a max pool. */
static hs_value *as_product(hs_builder *b, const hs_value *x, target to, int moves)
{
    const hs_node *node = x->producer;

    if (moves > 0 && hs_has_one_user(x) &&
        (hs_made_by(x, &hs_op_reshape) || hs_made_by(x, &hs_op_max_pool))) {
        const target whole = whole_grid(&to.grid);
        /* An empty window gives the type's lowest byte, whatever the clip. */
        hs_value *bytes = node->op == &hs_op_reshape || to.low == whole.low
                              ? as_product(b, node->inputs[0], to, moves - 1)
                              : NULL;

        return bytes ? hs_emit_changed(b, node, node->attrs, 0, bytes) : NULL;
    }
    node = plain_product(in_integers(b, x));
    if (!node || !clip_target(&to, activation_of(node)->kind, &activation_of(node)->attrs))
        return NULL;

    hs_value *in[HS_INTEGER_INPUTS] = {NULL};

    in[HS_SCALE_INPUT] = hs_emit_with_number(b, HS_DIV, node->inputs[HS_SCALE_INPUT], to.grid.scale);
    if (hs_input(node, HS_BIAS_INPUT))
        in[HS_BIAS_INPUT] = hs_emit_with_number(b, HS_DIV, node->inputs[HS_BIAS_INPUT], to.grid.scale);
    return emit_product(b, node, in, &to);
}

/* Sums and products of elements */

/* An FP32 value, and the bytes that it was made from, if it was. */
typedef struct term {
    hs_value *real, *bytes;
    hs_grid grid;
} term;

static term term_of(hs_builder *b, hs_value *real)
{
    term found = {.real = real};

    found.bytes = hs_bytes_behind(b, real, &found.grid);
    if (!found.bytes)
        found.grid = (hs_grid){.dtype = HS_F32, .scale = 1, .zero = 0};
    return found;
}

/* Whether the product that made `own` can add `other` as it stores its result. */
static bool takes_residual(const term *own, const term *other, const target *to)
{
    const hs_node *product = own->bytes && hs_has_one_user(own->real) ? plain_product(own->bytes) : NULL;
    double zero;

    return product && other->bytes && other->bytes != own->bytes &&
           activation_of(product)->kind == HS_NO_ACTIVATION &&
           hs_shape_equal(&own->bytes->shape, &other->bytes->shape) && own->grid.dtype == to->grid.dtype &&
           other->grid.dtype == to->grid.dtype && hs_input(product, HS_RESULT_ZERO_INPUT) &&
           hs_value_number(product->inputs[HS_RESULT_ZERO_INPUT], &zero) && zero == own->grid.zero;
}

static hs_value *add_residual(hs_builder *b, const term *own, const term *other, const target *to)
{
    hs_value *in[HS_INTEGER_INPUTS] = {
        [HS_RESIDUAL_INPUT] = other->bytes,
        [HS_PRODUCT_SCALE_INPUT] = hs_emit_scalar(b, HS_F32, own->grid.scale / to->grid.scale),
        [HS_PRODUCT_ZERO_INPUT] = hs_emit_scalar(b, own->grid.dtype, own->grid.zero),
        [HS_RESIDUAL_SCALE_INPUT] = hs_emit_scalar(b, HS_F32, other->grid.scale / to->grid.scale),
        [HS_RESIDUAL_ZERO_INPUT] = hs_emit_scalar(b, other->grid.dtype, other->grid.zero),
    };

    return emit_product(b, own->bytes->producer, in, to);
}

static bool can_be_first(const term *own, const hs_value *result)
{
    return own->bytes && hs_shape_count(&own->bytes->shape) == hs_shape_count(&result->shape);
}

static hs_value *as_arithmetic(hs_builder *b, const hs_value *x, const target *to)
{
    const hs_node *node = x->producer;
    const hs_binary kind = node && hs_is_binary(node->op) ? (hs_binary)node->op->code : HS_BINARY_COUNT;

    if (kind != HS_ADD && kind != HS_SUB && kind != HS_MUL)
        return NULL;

    term terms[] = {term_of(b, node->inputs[0]), term_of(b, node->inputs[1])};

    for (int i = 0; i < 2 && kind == HS_ADD && hs_has_one_user(x); i++)
        if (takes_residual(&terms[i], &terms[1 - i], to))
            return add_residual(b, &terms[i], &terms[1 - i], to);
    terms[1].grid.scale *= kind == HS_SUB ? -1 : 1;

    const int first = !can_be_first(&terms[0], x);
    const term *left = &terms[first], *right = &terms[1 - first];

    if (!can_be_first(left, x))
        return NULL;

    const hs_quantized_binary_attrs attrs = {
        .a_scale = left->grid.scale / to->grid.scale,
        .a_zero = left->grid.zero,
        .b_scale = kind == HS_MUL ? right->grid.scale : right->grid.scale / to->grid.scale,
        .b_zero = right->grid.zero,
        .low = to->low,
        .high = to->high,
        .zero = to->grid.zero,
        .to = to->grid.dtype,
    };
    const float most_steps = 1024;

    /* Terms that span far more steps than the result would cancel, and lose its last step. */
    if (kind != HS_MUL &&
        (fabsf(attrs.a_scale) > most_steps || (right->bytes && fabsf(attrs.b_scale) > most_steps)))
        return NULL;
    b->name = node->name;
    return hs_emit(b, kind == HS_MUL ? &hs_op_quantized_mul : &hs_op_quantized_add, &attrs, left->bytes,
                   right->bytes ? right->bytes : right->real);
}

/* Averages */

/* A mean over neighbouring axes is a pool with one window. One over the last axis has no channels to fill a
 * vector with. */
static hs_value *pool_for_mean(hs_builder *b, const hs_node *mean, hs_value *bytes,
                               hs_quantized_pool_attrs attrs)
{
    const hs_ints *axes = &((const hs_reduce_attrs *)mean->attrs)->axes;

    if (axes->count == 0 || axes->at[axes->count - 1] - axes->at[0] != axes->count - 1)
        return NULL;

    const hs_shape *shape = &bytes->shape;
    const int first = (int)axes->at[0], end = first + axes->count;
    const hs_shape line = {3,
                           {(int64_t)hs_span(shape, 0, first), (int64_t)hs_span(shape, first, end),
                            (int64_t)hs_span(shape, end, shape->rank)}};
    const int64_t longest = 1 << 18; /* so that one window takes no long time */

    if (line.dims[2] < 8 || line.dims[1] < 1 || line.dims[1] > longest)
        return NULL;
    attrs.window.size = (hs_ints){1, {line.dims[1]}};
    if (!hs_builder_check(b, hs_window_fill(&attrs.window, 1, b->err)))
        return NULL;
    return hs_emit_reshape(
        b, hs_emit(b, &hs_op_quantized_average_pool, &attrs, hs_emit_reshape(b, bytes, &line)),
        &mean->outputs[0]->shape);
}

static hs_value *average_bytes(hs_builder *b, const hs_node *node)
{
    hs_grid grid;
    hs_value *bytes = hs_dequantized_from(node->inputs[0], &grid);

    if (!bytes)
        return NULL;

    hs_quantized_pool_attrs attrs = {.scale = grid.scale, .zero = grid.zero};

    if (node->op != &hs_op_average_pool)
        return pool_for_mean(b, node, bytes, attrs);
    attrs.window = *(const hs_window_attrs *)node->attrs;
    return hs_emit(b, &hs_op_quantized_average_pool, &attrs, bytes);
}

hs_value *hs_requantize_rule(hs_builder *b, const hs_node *node)
{
    const int most_moves = 4;
    hs_grid grid;

    if (node->op == &hs_op_average_pool || node->op == &hs_reduce_ops[HS_REDUCE_MEAN])
        return average_bytes(b, node);
    if (!hs_quantized_to(node->outputs[0], &grid))
        return NULL;

    hs_value *x = node->inputs[0], *bytes = as_table(b, node);
    const hs_node *clip = x->producer;
    target to = whole_grid(&grid);

    if (!bytes && clip && hs_is_unary(clip->op) && hs_has_one_user(x) &&
        clip_target(&to, clip->op->code, clip->attrs))
        x = clip->inputs[0];
    bytes = bytes ? bytes : as_product(b, x, to, most_moves);
    return bytes ? bytes : as_arithmetic(b, x, &to);
}
