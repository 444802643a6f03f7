/* byte_movement.c - has the ops that only move or pick elements work on bytes, and gives those bytes the sign
 * that the CPU multiplies fastest. Both passes move a conversion towards the outputs, until a later op undoes
 * it or takes it in. Neither changes any result. */
#include <math.h>
#include <stdlib.h>

#include "engine/compile/grid.h"
#include "engine/compile/passes.h"
#include "engine/ops/assemble.h"

/* Gives what a conversion like the one that made `like` has made `value` from; or NULL. */
typedef hs_value *unconvert(const hs_value *value, const hs_value *like);

enum {
    FILLER_INPUT = 2
};

/* A window of nothing but pads gives minus infinity, which no byte stands for. */
static bool has_no_empty_window(const hs_window_attrs *attrs)
{
    for (int i = 0; i < attrs->size.count; i++) {
        const int64_t pad = HS_MAX(attrs->pads_before.at[i], attrs->pads_after.at[i]);

        if (pad >= attrs->size.at[i] || (pad > 0 && attrs->dilations.at[i] > 1))
            return false;
    }
    return true;
}

static hs_value *concat_sources(hs_builder *b, const hs_node *concat, unconvert *source_of)
{
    hs_value **parts = calloc((size_t)concat->input_count, sizeof *parts), *joined = NULL;
    int count = 0;

    if (!parts)
        return hs_builder_out_of_memory(b);
    while (count < concat->input_count &&
           (parts[count] = source_of(concat->inputs[count], concat->inputs[0])))
        count++;
    if (count == concat->input_count)
        joined = hs_emit_list(b, concat->op, concat->attrs, parts, count);
    free(parts);
    return joined;
}

/* Whether it is a Pad whose filler, if it uses one, is this number. */
static bool pads_with(const hs_node *node, double *out_filler)
{
    *out_filler = 0;
    return node->op == &hs_op_pad &&
           (!hs_input(node, FILLER_INPUT) || hs_value_number(node->inputs[FILLER_INPUT], out_filler));
}

/* Does `node` before the conversion that made its first input, and converts its result; or returns NULL.
 * `filler` is what a Pad must then fill with, and NaN if no byte will do. */
static hs_value *move_first(hs_builder *b, const hs_node *node, unconvert *source_of, double filler)
{
    const hs_node *conversion = node->inputs[0]->producer;
    hs_value *source = conversion->inputs[0], *moved = NULL;

    if (node->op == &hs_op_concat)
        moved = concat_sources(b, node, source_of);
    else if (node->op == &hs_op_pad && !isnan(filler))
        moved = hs_emit(b, node->op, node->attrs, source, node->inputs[1],
                        hs_emit_scalar(b, source->dtype, filler), hs_input(node, 3), hs_input(node, 4));
    else if (hs_only_moves(node->op) || (node->op == &hs_op_max_pool && has_no_empty_window(node->attrs)))
        moved = hs_emit_changed(b, node, node->attrs, 0, source);
    return moved ? hs_emit_changed(b, conversion, conversion->attrs, 0, moved) : NULL;
}

/* Dequantising late */

static hs_value *on_same_grid(const hs_value *value, const hs_value *like)
{
    hs_grid own, other;
    hs_value *bytes = hs_dequantized_from(value, &own);

    return bytes && hs_dequantized_from(like, &other) && hs_same_grid(&own, &other) ? bytes : NULL;
}

static hs_value *quantize_like(hs_builder *b, const hs_node *quantize, const hs_grid *grid, hs_value *x)
{
    hs_grid own;
    hs_value *bytes = hs_dequantized_from(x, &own);

    return bytes && hs_same_grid(&own, grid) ? bytes : hs_emit_changed(b, quantize, quantize->attrs, 0, x);
}

/* Each part may then be made in the result's grid from the start. */
static hs_value *quantize_parts(hs_builder *b, const hs_node *quantize, const hs_grid *grid)
{
    const hs_node *concat = quantize->inputs[0]->producer;
    hs_value **parts = calloc((size_t)concat->input_count, sizeof *parts);

    if (!parts)
        return hs_builder_out_of_memory(b);
    for (int i = 0; i < concat->input_count; i++)
        parts[i] = quantize_like(b, quantize, grid, concat->inputs[i]);
    b->name = concat->name;

    hs_value *joined = hs_emit_list(b, concat->op, concat->attrs, parts, concat->input_count);

    free(parts);
    return joined;
}

/* Rounding twice to one grid, with a clip between, is the same as rounding after the clip. */
static hs_value *clip_first(hs_builder *b, const hs_node *quantize, const hs_grid *grid)
{
    const hs_node *clip = quantize->inputs[0]->producer;
    hs_grid from, to;
    const hs_value *bytes = hs_dequantized_from(clip->inputs[0], &from);
    const hs_node *earlier = hs_quantized_to(bytes, &to);

    if (!earlier || !hs_same_grid(&from, grid) || !hs_same_grid(&to, grid) || !hs_has_one_user(bytes) ||
        !hs_has_one_user(clip->inputs[0]))
        return NULL;

    /* A NaN must first become the lowest byte, and only a product or a sum of bytes is never one. */
    const hs_node *source = earlier->inputs[0]->producer;
    const hs_value *made = source && hs_only_moves(source->op) ? source->inputs[0] : earlier->inputs[0];
    const hs_node *sum = hs_made_by(made, &hs_binary_ops[HS_ADD]);

    if (!hs_integer_product_of(made) &&
        !(sum && hs_dequantized_from(sum->inputs[0], &from) && hs_dequantized_from(sum->inputs[1], &from)))
        return NULL;
    return quantize_like(b, quantize, grid, hs_emit_changed(b, clip, clip->attrs, 0, earlier->inputs[0]));
}

hs_value *hs_move_bytes_rule(hs_builder *b, const hs_node *node)
{
    hs_value *x = hs_input(node, 0);
    hs_grid grid;
    double filler;

    if (hs_quantized_to(node->outputs[0], &grid)) {
        if (hs_made_by(x, &hs_op_concat) && hs_has_one_user(x))
            return quantize_parts(b, node, &grid);
        if (hs_made_by(x, &hs_unary_ops[HS_RELU]) || hs_made_by(x, &hs_unary_ops[HS_CLIP]))
            return clip_first(b, node, &grid);
        return quantize_like(b, node, &grid, x);
    }
    if (!hs_dequantized_from(x, &grid))
        return NULL;
    return move_first(b, node, on_same_grid,
                      pads_with(node, &filler) && filler == 0 ? (double)grid.zero : NAN);
}

/* Signs. A tensor of the slower type is made in the faster one, and then flipped by a table. */

#ifdef __aarch64__
static const hs_dtype fast_type = HS_I8, slow_type = HS_U8;
#else
static const hs_dtype fast_type = HS_U8, slow_type = HS_I8;
#endif

/* Any other table so far is from a file, and keeps its type. */
static hs_value *unflipped(const hs_value *value, const hs_value *like)
{
    (void)like;

    const hs_node *lookup = hs_made_by(value, &hs_op_table_lookup);

    return lookup && lookup->inputs[0]->dtype != value->dtype ? lookup->inputs[0] : NULL;
}

static hs_value *emit_flip(hs_builder *b, hs_value *x)
{
    uint8_t table[HS_BYTE_VALUES];

    for (size_t i = 0; i < sizeof table; i++)
        table[i] = (uint8_t)(i ^ 0x80);
    return hs_emit(
        b, &hs_op_table_lookup, NULL, x,
        hs_emit_tensor(b, &(hs_tensor){.dtype = slow_type, .shape = {1, {sizeof table}}, .data = table}));
}

static double flipped(double number)
{
    return number - hs_lowest_byte(slow_type) + hs_lowest_byte(fast_type);
}

/* Emits `node` with one of its numbers in the faster type, and perhaps with `x` as its first input. Returns
 * NULL if that input is no number of the slower type. */
static hs_value *with_flipped(hs_builder *b, const hs_node *node, int input, hs_value *x)
{
    const hs_value *given = hs_input(node, input);
    hs_value *inputs[HS_INTEGER_INPUTS] = {x ? x : node->inputs[0]};
    double number;

    if (!given || given->dtype != slow_type || given->shape.rank > 1 || !hs_value_number(given, &number))
        return NULL;
    for (int i = 1; i < node->input_count; i++)
        inputs[i] = i == input ? hs_emit_scalar(b, fast_type, flipped(number)) : node->inputs[i];
    b->name = node->name;
    return hs_emit_list(b, node->op, node->attrs, inputs, node->input_count);
}

hs_value *hs_sign_bytes_rule(hs_builder *b, const hs_node *node)
{
    const int zero_input = 2;
    const bool is_product = hs_integer_product_of(node->outputs[0]);
    const bool is_bound = node->op == &hs_binary_ops[HS_MAXIMUM] || node->op == &hs_binary_ops[HS_MINIMUM];
    hs_value *x = unflipped(hs_input(node, 0), NULL), *result = NULL;
    double filler;

    if (x && is_product)
        result = with_flipped(b, node, HS_ZERO_INPUT, x);
    if (result)
        return result;
    if (x && node->op == &hs_op_dequantize)
        return with_flipped(b, node, zero_input, x);
    if (is_product || node->op == &hs_op_quantize)
        result = with_flipped(b, node, is_product ? HS_RESULT_ZERO_INPUT : zero_input, NULL);
    else if (x && is_bound && node->inputs[1]->shape.rank == 0)
        result = with_flipped(b, node, 1, x);
    else if (x)
        return move_first(b, node, unflipped, pads_with(node, &filler) ? flipped(filler) : NAN);
    return result ? emit_flip(b, result) : NULL;
}
