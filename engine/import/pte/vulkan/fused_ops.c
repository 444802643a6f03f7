/* fused_ops.c - the float ops that Vulkan's passes make of several ATen ops. */
#include "engine/import/pte/aten.h"
#include "engine/import/pte/vulkan/ops.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/heads.h"
#include "engine/ops/normalize.h"
#include "engine/ops/rotary.h"
#include "engine/ops/strided.h"

static hs_value *clamped_convolution(hs_pte_call *c)
{
    hs_pte_translate(c, hs_pte_op_named("aten::convolution.out"));
    return hs_aten_clamp(c, c->out[0], 9);
}

static hs_value *swiglu(hs_pte_call *c)
{
    hs_value *gate = hs_emit_unary(c->b, HS_SILU, hs_aten_as_result(c, 0));

    return hs_emit_binary(c->b, HS_MUL, gate, hs_aten_as_result(c, 1));
}

static hs_value *rms_norm(hs_pte_call *c)
{
    const hs_norm_attrs attrs = {.axis = -1, .epsilon = (float)hs_pte_real(c, 2)};
    hs_value *x = hs_emit(c->b, &hs_op_rms_norm, &attrs, hs_aten_as_result(c, 0));

    return hs_emit_binary(c->b, HS_MUL, x, hs_aten_as_result(c, 1));
}

static hs_value *attention(hs_pte_call *c)
{
    const hs_head_attention_attrs attrs = {.phase = HS_ATTENDED_VALUES,
                                           .scale = (float)hs_pte_real_or(c, 4, 0)};
    hs_value *in[4];

    for (int i = 0; i < 3; i++)
        in[i] = hs_aten_as_result(c, i);
    in[3] = hs_aten_optional_as(c, 3, c->declared->dtype);
    /* To the op, a scale of 0 means the usual one. */
    if (attrs.scale == 0 && !hs_pte_is_none(c, 4))
        in[0] = hs_emit_with_number(c->b, HS_MUL, in[0], 0);
    return hs_emit_list(c->b, &hs_op_head_attention, &attrs, in, 4);
}

static hs_value *select_int(hs_pte_call *c)
{
    hs_pte_translate(c, hs_pte_op_named("aten::select_copy.int_out"));
    return c->out[0];
}

/* The centres of an image's cells, as rows of x and y. */
static hs_value *grid_priors(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_pte_tensor_arg(c, 0).value, *sizes = hs_aten_sizes(b, x, -2, HS_MAX_RANK), *columns[2];

    for (int i = 0; i < 2; i++) {
        hs_value *places = hs_emit_cast(b, hs_emit_positions(b, x, -1 - i), c->declared->dtype);

        places = hs_aten_scaled(c, hs_emit_binary(b, HS_ADD, places, hs_aten_as_result(c, 2)), 1);
        places = hs_emit(b, &hs_op_expand, NULL, hs_aten_add_axes(b, places, 1, i), sizes);
        columns[i] = hs_emit_reshape(b, places, &(hs_shape){2, {-1, 1}});
    }
    return hs_emit_concat(b, 1, columns[0], columns[1]);
}

/* Rotary embeddings. Queries and keys are [batch, tokens, heads, size], and the tables have a row for each
 * token. */

/* The tables have a column for each pair of neighbours. */
static hs_value *rotate_neighbours(hs_pte_call *c, int arg, hs_value *cosines, hs_value *sines)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, arg);
    const hs_rotary_attrs attrs = {.heads = x.rank == 4 ? x.sizes.dims[2] : 1, .interleaved = true};
    hs_value *packed = x.rank == 4 ? hs_aten_merge_last_two(b, x.value) : x.value;
    hs_value *y = hs_emit(b, &hs_op_rotary, &attrs, packed, hs_aten_add_axes(b, cosines, 0, 1),
                          hs_aten_add_axes(b, sines, 0, 1));

    return hs_aten_reshape(b, y, hs_emit_shape(b, x.value));
}

static hs_value *rotary(hs_pte_call *c)
{
    hs_value *cosines = hs_aten_as_result(c, 2), *sines = hs_aten_as_result(c, 3);

    hs_pte_set_output(c, 1, rotate_neighbours(c, 1, cosines, sines));
    return rotate_neighbours(c, 0, cosines, sines);
}

/* It has one head, and one table of complex numbers. */
static hs_value *rotary_by_complex(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *tokens = hs_emit_length(b, hs_pte_tensor_arg(c, 0).value, 1), *parts[2];
    hs_value *table = hs_aten_reshape(b, hs_aten_as_result(c, 1),
                                      hs_emit_concat(b, 0, tokens, hs_aten_list(b, &(hs_ints){2, {-1, 2}})));

    for (int i = 0; i < 2; i++)
        parts[i] = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){2}, table, hs_emit_scalar(b, HS_I64, i));
    return rotate_neighbours(c, 0, parts[0], parts[1]);
}

/* The tables have a column for each element that turns, and the two of a pair need not agree. */
static hs_value *rotate_halves(hs_pte_call *c, int arg, hs_value *const *tables, int64_t width)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, arg);
    hs_value *turned = hs_emit_span(b, x.value, 3, 0, width);
    hs_value *upper = hs_emit_unary(b, HS_NEG, hs_emit_span(b, turned, 3, width / 2, width));
    hs_value *swapped = hs_emit_concat(b, 3, upper, hs_emit_span(b, turned, 3, 0, width / 2));

    turned = hs_emit_binary(b, HS_MUL, turned, tables[0]);
    turned = hs_emit_binary(b, HS_ADD, turned, hs_emit_binary(b, HS_MUL, swapped, tables[1]));
    return width < x.sizes.dims[3]
               ? hs_emit_concat(b, 3, turned, hs_emit_span(b, x.value, 3, width, INT64_MAX))
               : turned;
}

/* The start only makes indices, so one variant serves every position. */
static hs_value *rotary_from_start(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const int64_t width = hs_pte_declaration(c, 2).sizes.dims[1];
    hs_value *positions = hs_emit_positions(b, hs_pte_tensor_arg(c, 0).value, 1), *tables[2];

    if (!hs_pte_is_none(c, 4))
        positions = hs_emit_binary(b, HS_ADD, positions, hs_aten_as(c, 4, HS_I64));
    for (int i = 0; i < 2; i++)
        tables[i] = hs_aten_add_axes(b, hs_emit_lookup(b, hs_aten_as_result(c, 2 + i), positions), 1, 1);
    hs_pte_set_output(c, 1, rotate_halves(c, 1, tables, width));
    return rotate_halves(c, 0, tables, width);
}

static const hs_pte_op ops[] = {
    {"et_vk.apply_rotary_emb.default", rotary},
    {"et_vk.apply_rotary_emb_hf.default", rotary_from_start},
    {"et_vk.apply_rotary_emb_interleaved.default", rotary_by_complex},
    {"et_vk.conv_with_clamp.default", clamped_convolution},
    {"et_vk.grid_priors.default", grid_priors},
    {"et_vk.rms_norm.default", rms_norm},
    {"et_vk.sdpa.default", attention},
    {"et_vk.select_as_symint.default", select_int},
    {"et_vk.swiglu.default", swiglu},
    {0},
};

const hs_pte_family hs_vk_fused_ops = {.title = "Fused", .ops = ops};
