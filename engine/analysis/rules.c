#include "engine/analysis/rules.h"

#include <math.h>

#include "engine/ops/bytewise.h"
#include "engine/ops/determinant.h"
#include "engine/ops/forest.h"
#include "engine/ops/fourier.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/ngram.h"
#include "engine/ops/normalize.h"
#include "engine/ops/outliers.h"
#include "engine/ops/packed.h"
#include "engine/ops/random.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/recurrent.h"
#include "engine/ops/reduce.h"
#include "engine/ops/scatter.h"
#include "engine/ops/sort.h"
#include "engine/ops/spans.h"
#include "engine/ops/stateful.h"
#include "engine/ops/table.h"

static const hs_node *node_of(const hs_claim *claim)
{
    return hs_claim_node(claim, HS_SMALL);
}

static int rank_of(const hs_claim *claim, int operand)
{
    return node_of(claim)->inputs[operand]->shape.rank;
}

/* For an op whose attributes start with its axis. */
static int axis_of(const hs_claim *claim)
{
    return hs_axis(((const hs_axis_attrs *)node_of(claim)->attrs)->axis, rank_of(claim, 0));
}

/* For an op that takes its axis as operand 1. -1 if that is no constant. */
static int axis_operand(const hs_claim *claim)
{
    const hs_tensor axis = hs_value_tensor(node_of(claim)->inputs[1]);

    return axis.data ? hs_axis(hs_load_int(axis.dtype, axis.data, 0), rank_of(claim, 0)) : -1;
}

static unsigned axes_from(int axis)
{
    return ~(HS_BIT(axis) - 1);
}

/* Steps that the rules share */

void hs_refuse_mixing(hs_proof *proof)
{
    hs_give_up(proof, "it combines the elements along the dim");
}

void hs_require_in_place(hs_proof *proof, const hs_claim *claim, unsigned axes)
{
    for (int axis = 0; axis < claim->pairs.rank; axis++)
        if (axes & HS_BIT(axis) &&
            (hs_claim_grows(claim, axis) || !hs_track_is_in_place(&claim->pairs.axes[axis])))
            hs_refuse_mixing(proof);
}

void hs_require_operand(hs_proof *proof, const hs_claim *claim, int operand, hs_axis_map map)
{
    if (!hs_input(node_of(claim), operand))
        return;

    const hs_claim source = hs_claim_on_operand(proof, claim, operand, map);

    for (int axis = 0; axis < source.pairs.rank; axis++)
        if (map.at[axis] == HS_WHOLE_AXIS && hs_claim_grows(&source, axis))
            hs_refuse_mixing(proof);
    hs_require(proof, &source);
}

void hs_require_whole_operands(hs_proof *proof, const hs_claim *claim, int first)
{
    for (int i = first; i < node_of(claim)->input_count; i++)
        hs_require_operand(proof, claim, i, hs_axis_map_of(0, ~0U));
}

static void require_broadcast(hs_proof *proof, const hs_claim *claim, int operand)
{
    if (!hs_input(node_of(claim), operand))
        return;

    const hs_claim source = hs_claim_on_broadcast(proof, claim, operand);

    hs_require(proof, &source);
}

/* An operand with an element for each row of the result, or one for all. */
static void require_per_row(hs_proof *proof, const hs_claim *claim, int operand, int row_rank)
{
    hs_claim source = hs_claim_on_operand(proof, claim, operand, hs_axis_map_of(0, ~0U));
    const hs_shape own[] = {source.values[HS_SMALL]->shape, source.values[HS_LARGE]->shape};
    hs_shape rows[] = {claim->values[HS_SMALL]->shape, claim->values[HS_LARGE]->shape};
    hs_pairs pairs = claim->pairs;

    rows[HS_SMALL].rank = rows[HS_LARGE].rank = pairs.rank = row_rank;
    if (hs_shape_count(&own[HS_SMALL]) == hs_shape_count(&rows[HS_SMALL]) &&
        hs_shape_count(&own[HS_LARGE]) == hs_shape_count(&rows[HS_LARGE]))
        source.pairs = hs_pairs_reshape(&proof->zone, &pairs, rows, own);
    else if (hs_shape_count(&own[HS_SMALL]) != 1 || hs_shape_count(&own[HS_LARGE]) != 1)
        hs_refuse_mixing(proof);
    hs_require(proof, &source);
}

void hs_require_epilogue(hs_proof *proof, const hs_claim *claim, int row_rank)
{
    const hs_node *node = node_of(claim);

    for (int i = HS_BIAS_INPUT; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        if (i < HS_EPILOGUE_INPUTS) {
            require_broadcast(proof, claim, i);
        } else if (i == HS_ZERO_INPUT || i == HS_ROW_SCALE_INPUT) {
            require_per_row(proof, claim, i, row_rank);
        } else {
            if (hs_shape_count(&node->inputs[i]->shape) > 1)
                hs_require_in_place(proof, claim, HS_BIT(claim->pairs.rank) >> 1);
            hs_require_operand(proof, claim, i, hs_axis_map_of(0, ~0U));
        }
    }
}

double hs_zero_of_factor(hs_proof *proof, const hs_claim *claim, int operand)
{
    const hs_value *zero = hs_input(hs_claim_node(claim, HS_LARGE), HS_ZERO_INPUT + operand);

    if (!zero)
        return 0;

    const hs_claim whole = {.values = {zero, zero}, .pairs = hs_pairs_whole(&proof->zone, &zero->shape)};
    const hs_bounds bounds = hs_bounds_of(proof, &whole, HS_LARGE);

    return zero->constant && hs_bounds_are(&bounds, bounds.least) ? bounds.least : NAN;
}

hs_bounds hs_bounds_at(hs_proof *proof, const hs_claim *claim, int axis, int64_t start, int64_t end)
{
    hs_claim moved = *claim;

    moved.pairs.axes[axis] = hs_track_of(&proof->zone, start, start, end - start);
    return hs_bounds_of(proof, &moved, HS_LARGE);
}

/* Of the positions that the large graph adds to an axis. */
static hs_bounds bounds_of_added(hs_proof *proof, const hs_claim *claim, int axis)
{
    return hs_bounds_at(proof, claim, axis, hs_claim_size(claim, HS_SMALL, axis),
                        hs_claim_size(claim, HS_LARGE, axis));
}

bool hs_holds_lengths(hs_proof *proof, const hs_claim *claim, int operand, int64_t most)
{
    if (!hs_input(node_of(claim), operand))
        return false;

    const hs_claim lengths = hs_claim_on_operand(proof, claim, operand, hs_axis_map_of(0, ~0U));
    const hs_bounds bounds = hs_bounds_of(proof, &lengths, HS_SMALL);

    hs_rely_on(proof, &bounds);
    return bounds.most <= (double)most;
}

/* Sums and the like */

/* Whether the terms that the large graph adds along an axis leave the result as it is. */
static bool adds_nothing(hs_proof *proof, const hs_claim *terms, const hs_claim *all_terms, int axis,
                         hs_reduction kind, bool is_softmax)
{
    hs_bounds added = bounds_of_added(proof, all_terms, axis);

    hs_rely_on(proof, &added);
    if (kind == HS_REDUCE_SUM || kind == HS_REDUCE_PROD)
        return hs_bounds_are(&added, kind == HS_REDUCE_PROD);
    if (kind == HS_REDUCE_MEAN)
        return false;

    hs_bounds real = hs_bounds_of(proof, terms, HS_SMALL);

    if (kind == HS_REDUCE_MIN) {
        added = hs_bounds_negated(added);
        real = hs_bounds_negated(real);
    }
    if (!is_softmax && !added.is_masked && added.most <= real.least) {
        hs_rely_on(proof, &real);
        return true;
    }
    hs_rely_on_mask(proof, &added);
    return hs_dtype_is_float(terms->values[HS_SMALL]->dtype) && hs_bounds_are_hidden(&added) &&
           !hs_bounds_are_hidden(&real);
}

static void require_terms(hs_proof *proof, const hs_claim *claim, hs_axis_map map, hs_reduction kind,
                          bool is_softmax)
{
    const hs_claim terms = hs_claim_on_operand(proof, claim, 0, map);
    hs_claim all_terms = terms;

    for (int axis = 0; axis < terms.pairs.rank; axis++)
        if (map.at[axis] == HS_WHOLE_AXIS)
            all_terms.pairs.axes[axis] =
                hs_track_of(&proof->zone, 0, 0, hs_claim_size(&terms, HS_LARGE, axis));
    for (int axis = 0; axis < terms.pairs.rank; axis++)
        if (map.at[axis] == HS_WHOLE_AXIS && hs_claim_grows(&terms, axis) &&
            !adds_nothing(proof, &terms, &all_terms, axis, kind, is_softmax))
            hs_refuse_mixing(proof);
    hs_require(proof, &terms);
}

static void reduction(hs_proof *proof, const hs_claim *claim)
{
    const hs_ints *axes = &((const hs_reduce_attrs *)node_of(claim)->attrs)->axes;
    unsigned reduced = 0;

    for (int i = 0; i < axes->count; i++)
        reduced |= HS_BIT(axes->at[i]);
    require_terms(proof, claim, hs_axis_map_of(0, reduced), node_of(claim)->op->code, false);
}

static void softmax(hs_proof *proof, const hs_claim *claim)
{
    if (!hs_track_is_in_place(&claim->pairs.axes[axis_of(claim)]))
        hs_refuse_mixing(proof);
    require_terms(proof, claim, hs_axis_map_of(0, HS_BIT(axis_of(claim))), HS_REDUCE_MAX, true);
}

static void arg_extreme(hs_proof *proof, const hs_claim *claim)
{
    const hs_arg_attrs *attrs = node_of(claim)->attrs;
    const int axis = axis_of(claim);
    hs_axis_map map = hs_axis_map_of(0, HS_BIT(axis));

    for (int after = axis + 1; after < HS_MAX_RANK && !attrs->keep_dims; after++)
        map.at[after]--;
    /* Where the last of equals wins, an added element must be less than the greatest, as in a softmax. */
    require_terms(proof, claim, map, node_of(claim)->op == &hs_op_arg_max ? HS_REDUCE_MAX : HS_REDUCE_MIN,
                  attrs->last_of_ties);
}

static void matmul(hs_proof *proof, const hs_claim *claim)
{
    int summed[2];
    const hs_claim factors[] = {hs_claim_on_factor(proof, claim, 0, &summed[0]),
                                hs_claim_on_factor(proof, claim, 1, &summed[1])};
    bool is_unchanged = !hs_claim_grows(&factors[0], summed[0]);

    /* Scales for groups of terms would be spread anew over a longer sum. */
    for (int i = 0; i < 2 && !is_unchanged && !hs_input(node_of(claim), HS_ROW_SCALE_INPUT); i++) {
        const hs_bounds added = bounds_of_added(proof, &factors[i], summed[i]);

        is_unchanged = hs_bounds_are(&added, hs_zero_of_factor(proof, claim, i));
        if (is_unchanged)
            hs_rely_on(proof, &added);
    }
    if (!is_unchanged)
        hs_refuse_mixing(proof);
    hs_require(proof, &factors[0]);
    hs_require(proof, &factors[1]);
    hs_require_epilogue(proof, claim, HS_MAX(claim->pairs.rank - 1, 0));
}

/* Ops that work along some axes, and treat each position on the others by itself */

static void along(hs_proof *proof, const hs_claim *claim, unsigned axes)
{
    hs_require_in_place(proof, claim, axes);
    hs_require_operand(proof, claim, 0, hs_axis_map_of(0, axes));
    hs_require_whole_operands(proof, claim, 1);
}

static void along_axis(hs_proof *proof, const hs_claim *claim)
{
    along(proof, claim, HS_BIT(axis_of(claim)));
}

static void from_axis_on(hs_proof *proof, const hs_claim *claim)
{
    along(proof, claim, axes_from(axis_of(claim)));
}

static void along_no_axis(hs_proof *proof, const hs_claim *claim)
{
    along(proof, claim, 0);
}

static void along_last_axis(hs_proof *proof, const hs_claim *claim)
{
    along(proof, claim, HS_BIT(claim->pairs.rank) >> 1);
}

static void determinant(hs_proof *proof, const hs_claim *claim)
{
    along(proof, claim, axes_from(claim->pairs.rank));
}

static void fourier(hs_proof *proof, const hs_claim *claim)
{
    const int axis = axis_operand(claim);

    along(proof, claim, axis < 0 ? ~0U : HS_BIT(axis) | HS_BIT(claim->pairs.rank - 1));
}

static void elementwise(hs_proof *proof, const hs_claim *claim)
{
    for (int i = 0; i < node_of(claim)->input_count; i++)
        require_broadcast(proof, claim, i);
}

static void quantize_along(hs_proof *proof, const hs_claim *claim)
{
    const int64_t block = ((const hs_quantize_attrs *)node_of(claim)->attrs)->block;
    const hs_shape *scale = &hs_claim_node(claim, HS_LARGE)->inputs[1]->shape;

    require_broadcast(proof, claim, 0);
    if (hs_shape_count(scale) == 1) {
        hs_require_whole_operands(proof, claim, 1);
        return;
    }

    const int axis = axis_of(claim);

    if (block > 0)
        hs_require_in_place(proof, claim, HS_BIT(axis));
    for (int i = 1; i < node_of(claim)->input_count; i++) {
        const hs_value *operand = node_of(claim)->inputs[i];
        const bool is_as_expected = operand && operand->shape.rank == (block > 0 ? claim->pairs.rank : 1);

        hs_require_operand(proof, claim, i,
                           !is_as_expected ? hs_axis_map_of(0, ~0U)
                           : block > 0     ? hs_axis_map_of(0, HS_BIT(axis))
                                           : hs_axis_map_of(axis, 0));
    }
}

/* Each result comes from the elements up to its own, or from its own on. */
static void running(hs_proof *proof, const hs_claim *claim)
{
    const int axis = axis_operand(claim);

    if (axis < 0 || ((const hs_cumsum_attrs *)node_of(claim)->attrs)->reverse) {
        along(proof, claim, axis < 0 ? ~0U : HS_BIT(axis));
        return;
    }

    hs_claim terms = hs_claim_on_broadcast(proof, claim, 0);

    if (!hs_track_is_in_place(&claim->pairs.axes[axis]))
        hs_refuse_mixing(proof);
    terms.pairs.axes[axis] =
        hs_track_of(&proof->zone, 0, 0, hs_track_end(&claim->pairs.axes[axis], HS_SMALL));
    hs_require(proof, &terms);
    hs_require_whole_operands(proof, claim, 1);
}

/* Every operand has the batch first. */
static void batch_first(hs_proof *proof, const hs_claim *claim)
{
    hs_require_in_place(proof, claim, axes_from(1));
    for (int i = 0; i < node_of(claim)->input_count; i++)
        hs_require_operand(proof, claim, i, hs_axis_map_of(0, axes_from(1)));
}

/* A number depends on its offset in the result. */
static void random_numbers(hs_proof *proof, const hs_claim *claim)
{
    hs_require_in_place(proof, claim, axes_from(1));
    if (claim->pairs.rank > 0 && !hs_track_is_in_place(&claim->pairs.axes[0]))
        hs_give_up(proof, "the numbers that it draws depend on the position along the dim");
}

static void scatter_elements(hs_proof *proof, const hs_claim *claim)
{
    unsigned axes = HS_BIT(axis_of(claim));

    /* Along an axis where the indices are fewer than the data, only the first positions are written to. */
    for (int axis = 0; axis < claim->pairs.rank; axis++)
        for (int side = 0; side < HS_SIDES; side++)
            if (hs_claim_node(claim, side)->inputs[1]->shape.dims[axis] != hs_claim_size(claim, side, axis))
                axes |= HS_BIT(axis);
    hs_require_in_place(proof, claim, axes);
    for (int i = 0; i < node_of(claim)->input_count; i++)
        hs_require_operand(proof, claim, i, hs_axis_map_of(0, axes));
}

/* Whether the indices are constants, and those of each row write to that row. */
static bool keeps_to_rows(hs_proof *proof, const hs_node *node)
{
    const hs_value *indices = node->inputs[1];
    const hs_shape *shape = &indices->shape;

    if (!indices->constant || shape->rank < 2 || shape->dims[0] != node->inputs[0]->shape.dims[0])
        return false;

    const size_t each_row = hs_span(shape, 1, shape->rank), count = hs_shape_count(shape);
    const void *data = hs_proof_read(proof, indices);

    for (size_t at = 0; data && at < count; at += (size_t)shape->dims[shape->rank - 1])
        if (hs_load_int(indices->dtype, data, at) != (int64_t)(at / each_row))
            return false;
    return count > 0;
}

/* Exporters write an assignment to a slice in this way. */
static void scatter_nd(hs_proof *proof, const hs_claim *claim)
{
    if (!hs_claim_grows(claim, 0) || !keeps_to_rows(proof, node_of(claim)) ||
        !keeps_to_rows(proof, hs_claim_node(claim, HS_LARGE))) {
        along(proof, claim, ~0U);
        return;
    }

    hs_claim indices = hs_claim_on_operand(proof, claim, 1, hs_axis_map_of(0, axes_from(1)));
    const int last = indices.pairs.rank - 1;

    hs_require_in_place(proof, claim, axes_from(1));
    hs_require_in_place(proof, &indices, axes_from(1));
    indices.pairs.axes[last] = hs_track_of(&proof->zone, 1, 1, hs_claim_size(&indices, HS_SMALL, last) - 1);
    hs_require(proof, &indices);
    hs_require_operand(proof, claim, 0, hs_axis_map_of(0, axes_from(1)));
    hs_require_operand(proof, claim, 2, hs_axis_map_of(0, axes_from(1)));
}

/* Sequences */

static void reverse_sequence(hs_proof *proof, const hs_claim *claim)
{
    const int time = axis_of(claim);
    const hs_claim steps = hs_claim_on_operand(proof, claim, 0, hs_axis_map_of(0, HS_BIT(time)));

    if (!hs_track_is_in_place(&claim->pairs.axes[time]) ||
        (hs_claim_grows(claim, time) &&
         !hs_holds_lengths(proof, claim, 1, hs_claim_size(claim, HS_SMALL, time))))
        hs_refuse_mixing(proof);
    hs_require(proof, &steps);
    hs_require_operand(proof, claim, 1, hs_axis_map_of(1 - time, 0));
}

static void recurrence(hs_proof *proof, const hs_claim *claim)
{
    const hs_node *node = node_of(claim);
    const hs_recurrent_attrs *attrs = node->attrs;
    const bool is_history = claim->values[HS_SMALL] == node->outputs[HS_HISTORY_OUTPUT];
    const int batch = is_history ? 2 : 1;
    const hs_axis_map by_sequence = {.at = {HS_WHOLE_AXIS, batch, HS_WHOLE_AXIS}};
    const hs_claim steps = hs_claim_on_operand(proof, claim, HS_PROJECTED_INPUT, by_sequence);
    const bool ignores_the_end =
        is_history && attrs->directions == 1 && !attrs->reverse && !hs_input(node, HS_LENGTHS_INPUT);

    hs_require_in_place(proof, claim, ~(HS_BIT(batch) | is_history));
    if (is_history && !hs_track_is_in_place(&claim->pairs.axes[0]))
        hs_refuse_mixing(proof);
    if (hs_claim_grows(&steps, 0) && !ignores_the_end &&
        !hs_holds_lengths(proof, claim, HS_LENGTHS_INPUT, hs_claim_size(&steps, HS_SMALL, 0)))
        hs_refuse_mixing(proof);
    hs_require(proof, &steps);
    for (int i = HS_RECURRENCE_INPUT; i < node->input_count; i++)
        hs_require_operand(proof, claim, i,
                           i == HS_LENGTHS_INPUT                                    ? hs_axis_map_of(batch, 0)
                           : i == HS_FIRST_HIDDEN_INPUT || i == HS_FIRST_CELL_INPUT ? by_sequence
                                                                                    : hs_axis_map_of(0, ~0U));
}

/* Choosing the rule */

typedef void rule(hs_proof *proof, const hs_claim *claim);

/* With no rule of its own, an op must have the same operands whole. */
static void unknown(hs_proof *proof, const hs_claim *claim)
{
    const hs_node *small = node_of(claim), *large = hs_claim_node(claim, HS_LARGE);
    bool grows = !hs_shape_equal(&claim->values[HS_SMALL]->shape, &claim->values[HS_LARGE]->shape);

    for (int i = 0; i < small->input_count; i++)
        grows |= small->inputs[i] && !hs_shape_equal(&small->inputs[i]->shape, &large->inputs[i]->shape);
    if (grows)
        hs_give_up(proof, "it may combine the elements along the dim");
    along(proof, claim, ~0U);
}

static rule *rule_for(const hs_op *op)
{
    static const struct {
        const hs_op *op;
        rule *rule;
    } rules[] = {
        {&hs_op_matmul, matmul},
        {&hs_op_integer_matmul, matmul},
        {&hs_op_softmax, softmax},
        {&hs_op_safe_softmax, softmax},
        {&hs_op_log_softmax, softmax},
        {&hs_op_layer_norm, from_axis_on},
        {&hs_op_rms_norm, from_axis_on},
        {&hs_op_quantize_rows, from_axis_on},
        {&hs_op_quantize_split_rows, along_last_axis},
        {&hs_op_quantize_along, quantize_along},
        {&hs_op_dequantize_along, quantize_along},
        {&hs_op_arg_max, arg_extreme},
        {&hs_op_arg_min, arg_extreme},
        {&hs_op_cumsum, running},
        {&hs_op_cumprod, running},
        {&hs_op_log_cumsum_exp, running},
        {&hs_op_running_arg_min, along_axis},
        {&hs_op_top_k, along_axis},
        {&hs_op_pack, along_axis},
        {&hs_op_unpack, along_axis},
        {&hs_op_count_ngrams, along_last_axis},
        {&hs_op_forest, along_last_axis},
        {&hs_op_couple, along_last_axis},
        {&hs_op_lookup, along_no_axis},
        {&hs_op_refuse_nan, along_no_axis},
        {&hs_op_bit_cast, along_no_axis},
        {&hs_op_search, along_no_axis},
        {&hs_op_table_lookup, along_no_axis},
        {&hs_op_within, along_no_axis},
        {&hs_op_determinant, determinant},
        {&hs_op_dft, fourier},
        {&hs_op_scatter_elements, scatter_elements},
        {&hs_op_scatter_nd, scatter_nd},
        {&hs_op_write_cache, batch_first},
        {&hs_op_linear_attention, batch_first},
        {&hs_op_frames, batch_first},
        {&hs_op_reverse_sequence, reverse_sequence},
        {&hs_op_random_uniform, random_numbers},
        {&hs_op_random_normal, random_numbers},
    };

    for (size_t i = 0; i < HS_COUNT_OF(rules); i++)
        if (rules[i].op == op)
            return rules[i].rule;
    if (op->traits & HS_OP_ELEMENTWISE)
        return elementwise;
    if (hs_is_reduction(op))
        return reduction;
    return hs_is_recurrent(op) ? recurrence : unknown;
}

void hs_apply_rule(hs_proof *proof, const hs_claim *claim)
{
    if (hs_apply_spatial_rule(proof, claim))
        return;
    if (hs_same_attrs(claim, NULL))
        rule_for(node_of(claim)->op)(proof, claim);
    else
        hs_give_up(proof, "what it does depends on the size of the dim");
}
