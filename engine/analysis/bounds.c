#include "engine/analysis/bounds.h"

#include <math.h>

#include "engine/analysis/sources.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/window.h"

enum {
    MOST_VISITS = 1024,
    FEW_VISITS = 64, /* enough for how any mask is made */
    MOST_SCANNED = 8 << 20,
    MOST_TRACKED_INPUTS = 64,
    MOST_OPERANDS = 3, /* of an elementwise op */
    /* The weakest mask in use is -10000, which BF16 rounds to -9984. Attention may then scale it down. */
    WEAKEST_MASK = -9000,
    WEAKEST_SCALED_MASK = -500,
};

/* Premises */

int hs_input_index(const hs_graph *graph, const hs_value *value)
{
    for (int i = 0; !value->producer && !value->constant && i < graph->input_count; i++)
        if (graph->inputs[i] == value)
            return i;
    return -1;
}

bool hs_may_hold_positions(const hs_proof *proof, int input)
{
    const hs_graph *const *graphs = proof->embedding->graphs;
    const hs_value *small = graphs[HS_SMALL]->inputs[input];

    return proof->embedding->fillers && HS_BIT(small->dtype) & HS_INDEXES &&
           hs_shape_equal(&small->shape, &graphs[HS_LARGE]->inputs[input]->shape);
}

/* The least size that a padded axis really has. */
static int64_t real_length(const hs_embedding *embedding)
{
    int64_t least = INT32_MAX;

    for (int i = 0; i < embedding->graphs[HS_SMALL]->input_count; i++) {
        const hs_shape *small = &embedding->graphs[HS_SMALL]->inputs[i]->shape;

        for (int axis = 0; axis < small->rank; axis++)
            if (small->dims[axis] != embedding->graphs[HS_LARGE]->inputs[i]->shape.dims[axis])
                least = HS_MIN(least, small->dims[axis]);
    }
    return least;
}

void hs_rely_on_range(hs_proof *proof, int input, int64_t least, int64_t most)
{
    hs_premise *premise = &proof->premises[input];

    premise->least = premise->has_range ? HS_MAX(premise->least, least) : least;
    premise->most = premise->has_range ? HS_MIN(premise->most, most) : most;
    premise->has_range = true;
}

void hs_rely_on(hs_proof *proof, const hs_bounds *bounds)
{
    for (uint64_t inputs = bounds->lengths; inputs; inputs &= inputs - 1)
        hs_rely_on_range(proof, __builtin_ctzll(inputs), 1, real_length(proof->embedding));
}

void hs_rely_on_mask(hs_proof *proof, const hs_bounds *bounds)
{
    hs_rely_on(proof, bounds);
    for (uint64_t inputs = bounds->fillers; inputs; inputs &= inputs - 1) {
        const int input = __builtin_ctzll(inputs);
        hs_premise *premise = &proof->premises[input];

        premise->is_mask = true;
        if (bounds->flags >> input & 1)
            premise->hides = HS_HIDES_ALL_BUT_FLAG;
        else if (!(bounds->matched >> input & 1))
            premise->hides = HS_MAX(premise->hides, HS_HIDES_BY_SIZE);
    }
}

/* Arithmetic */

static hs_bounds any_of(hs_dtype dtype)
{
    if (hs_dtype_is_float(dtype))
        return (hs_bounds){.least = -INFINITY, .most = INFINITY};

    const double most = (double)hs_dtype_most(dtype);

    return (hs_bounds){.least = hs_dtype_is_signed(dtype) ? -most - 1 : 0, .most = most};
}

static bool is_any(const hs_bounds *bounds, hs_dtype dtype)
{
    return bounds->least <= any_of(dtype).least && bounds->most >= any_of(dtype).most;
}

static bool is_number(const hs_bounds *bounds)
{
    return hs_bounds_are(bounds, bounds->least);
}

bool hs_bounds_are_hidden(const hs_bounds *bounds)
{
    return bounds->most <= (bounds->is_masked ? WEAKEST_SCALED_MASK : WEAKEST_MASK);
}

/* Bounds that follow from two others. */
static hs_bounds derived(double least, double most, const hs_bounds *a, const hs_bounds *b)
{
    return (hs_bounds){.least = least,
                       .most = most,
                       .is_masked = a->is_masked || b->is_masked,
                       .fillers = a->fillers | b->fillers,
                       .matched = a->matched | b->matched,
                       .flags = a->flags | b->flags,
                       .lengths = a->lengths | b->lengths};
}

static hs_bounds exactly(double number, const hs_bounds *from)
{
    return (hs_bounds){.least = number,
                       .most = number,
                       .fillers = from->fillers,
                       .matched = from->matched,
                       .flags = from->flags,
                       .lengths = from->lengths};
}

static hs_bounds either(const hs_bounds *a, const hs_bounds *b)
{
    return derived(HS_MIN(a->least, b->least), HS_MAX(a->most, b->most), a, b);
}

/* Integers wrap, large ones do not fit a double, and NaN has no bounds. */
static hs_bounds checked(hs_bounds bounds, hs_dtype dtype)
{
    const hs_bounds any = any_of(dtype);
    const double exact = hs_dtype_is_float(dtype) ? INFINITY : 0x1p52;
    const bool holds = bounds.least >= HS_MAX(any.least, -exact) && bounds.most <= HS_MIN(any.most, exact) &&
                       (!bounds.is_masked || hs_bounds_are_hidden(&bounds));

    return holds ? bounds : any;
}

hs_bounds hs_bounds_negated(hs_bounds bounds)
{
    const double least = bounds.least;

    bounds.least = -bounds.most;
    bounds.most = -least;
    return bounds;
}

static hs_bounds scaled(const hs_bounds *x, const hs_bounds *by, double factor)
{
    const hs_bounds result = derived(x->least * fabs(factor), x->most * fabs(factor), x, by);

    return factor < 0 ? hs_bounds_negated(result) : result;
}

/* Each of the two may be a mask, unless it is a lone number, which shifts every score alike. */
static hs_bounds sum(const hs_node *node, const hs_bounds *terms)
{
    for (int i = 0; i < 2 && hs_dtype_is_float(node->outputs[0]->dtype); i++) {
        const bool is_lone = node->inputs[i]->constant && hs_shape_count(&node->inputs[i]->shape) == 1;
        hs_bounds masked = terms[i];

        masked.least = -INFINITY;
        masked.is_masked = true;
        if (!is_lone && hs_bounds_are_hidden(&terms[i]) && terms[1 - i].most == INFINITY &&
            terms[1 - i].least < INFINITY && !terms[1 - i].is_masked)
            return masked;
    }
    return derived(terms[0].least + terms[1].least, terms[0].most + terms[1].most, &terms[0], &terms[1]);
}

/* Zero times a value from data is taken to be zero. If it is NaN, the caller sees that in the answer. */
static hs_bounds product(const hs_bounds *factors, hs_dtype dtype)
{
    for (int i = 0; i < 2; i++)
        if (hs_bounds_are(&factors[i], 0) && !is_number(&factors[1 - i]))
            return factors[i];
    for (int i = 0; i < 2; i++)
        if (is_number(&factors[i]))
            return scaled(&factors[1 - i], &factors[i], factors[i].least);
    return any_of(dtype);
}

/* Whether a < b, or a <= b. */
static hs_bounds order(const hs_bounds *a, const hs_bounds *b, bool or_equal)
{
    const bool always = or_equal ? a->most <= b->least : a->most < b->least,
               never = or_equal ? a->least > b->most : a->least >= b->most;

    return always || never ? derived(always, always, a, b) : any_of(HS_BOOL);
}

static hs_bounds of_binary(const hs_node *node, const hs_bounds *x)
{
    const hs_dtype dtype = node->outputs[0]->dtype;
    const int kind = node->op->code;

    switch (kind) {
    case HS_ADD:
        return sum(node, x);
    case HS_SUB:
        return sum(node, (hs_bounds[]){x[0], hs_bounds_negated(x[1])});
    case HS_MUL:
        return product(x, dtype);
    case HS_DIV:
        if (hs_bounds_are(&x[0], 0) && !is_number(&x[1]))
            return x[0];
        return hs_dtype_is_float(dtype) && is_number(&x[1]) ? scaled(&x[0], &x[1], 1 / x[1].least)
                                                            : any_of(dtype);
    case HS_MAXIMUM:
        return derived(HS_MAX(x[0].least, x[1].least), HS_MAX(x[0].most, x[1].most), &x[0], &x[1]);
    case HS_MINIMUM:
        return derived(HS_MIN(x[0].least, x[1].least), HS_MIN(x[0].most, x[1].most), &x[0], &x[1]);
    case HS_AND:
    case HS_OR:
        for (int i = 0; i < 2 && dtype == HS_BOOL; i++)
            if (hs_bounds_are(&x[i], kind == HS_OR))
                return x[i];
        return any_of(dtype);
    case HS_EQUAL:
        return x[0].most < x[1].least || x[1].most < x[0].least ? derived(0, 0, &x[0], &x[1]) : any_of(dtype);
    case HS_LESS:
    case HS_LESS_OR_EQUAL:
        return order(&x[0], &x[1], kind == HS_LESS_OR_EQUAL);
    case HS_GREATER:
    case HS_GREATER_OR_EQUAL:
        return order(&x[1], &x[0], kind == HS_GREATER_OR_EQUAL);
    default:
        return any_of(dtype);
    }
}

static hs_bounds of_unary(const hs_node *node, const hs_bounds *x)
{
    const hs_dtype dtype = node->outputs[0]->dtype;
    const hs_unary kind = node->op->code;

    if (kind == HS_NEG)
        return hs_bounds_negated(*x);
    if (kind == HS_EXP && hs_bounds_are_hidden(x))
        return exactly(0, x);
    if (kind == HS_ABS && hs_dtype_is_float(dtype))
        return (hs_bounds){.least = 0, .most = INFINITY};
    /* These never fall as their operand rises. */
    if (!x->is_masked &&
        (kind == HS_RELU || kind == HS_CLIP || kind == HS_SIGMOID || kind == HS_TANH || kind == HS_EXP))
        return derived(hs_unary_apply(kind, node->attrs, x->least),
                       hs_unary_apply(kind, node->attrs, x->most), x, x);
    return any_of(dtype);
}

static hs_bounds of_cast(const hs_node *node, const hs_bounds *x)
{
    const hs_dtype from = node->inputs[0]->dtype, to = node->outputs[0]->dtype;
    hs_bounds result = *x;
    double storage;

    if (to == HS_BOOL)
        return x->least > 0 || x->most < 0 ? exactly(1, x) : any_of(to);
    if (!hs_dtype_is_float(to))
        return hs_dtype_is_float(from) ? any_of(to) : result;
    /* What is not known of an integer should not pass for a bound. */
    if (from != HS_BOOL && is_any(x, from))
        return (hs_bounds){.least = x->least < 0 ? -INFINITY : 0, .most = INFINITY};
    hs_store_real(to, &storage, 0, x->least);
    result.least = hs_load_real(to, &storage, 0);
    hs_store_real(to, &storage, 0, x->most);
    result.most = hs_load_real(to, &storage, 0);
    return result;
}

static bool comes_from_bool(const hs_value *value)
{
    while (value->dtype != HS_BOOL && value->producer && value->producer->input_count > 0 &&
           value->producer->inputs[0])
        value = value->producer->inputs[0];
    return value->dtype == HS_BOOL;
}

/* Notes how an Equal treats the padding. With a padding of 0, mask == 0 tells it from every other value, but
 * mask == 1 does not tell it from a 2. */
static void note_equality(const hs_node *node, hs_bounds *operands)
{
    if (comes_from_bool(node->inputs[0]) || comes_from_bool(node->inputs[1]))
        return;
    if (is_number(operands))
        operands->matched |= operands->fillers;
    else if (operands->least == 0 && operands->most == 1)
        operands->flags |= operands->fillers;
}

/* The op's own kernel, on one element. */
static hs_bounds of_numbers(const hs_node *node, const hs_bounds *x)
{
    const hs_dtype dtype = node->outputs[0]->dtype;
    hs_tensor tensors[MOST_OPERANDS + 1];
    double storage[MOST_OPERANDS + 1];
    hs_bounds result = x[0];
    hs_error no_matter;
    const hs_call call = hs_node_call(node, tensors);

    for (int i = 0; i <= node->input_count; i++)
        tensors[i] = (hs_tensor){.dtype = tensors[i].dtype, .data = &storage[i]};
    for (int i = 0; i < node->input_count; i++) {
        hs_store_real(tensors[i].dtype, &storage[i], 0, x[i].least);
        result = either(&result, &x[i]);
    }
    if (node->op->run(&call, &no_matter) != HS_OK)
        return any_of(dtype);
    if (hs_is_binary(node->op) && node->op->code == HS_EQUAL)
        note_equality(node, &result);
    return exactly(hs_load_real(dtype, call.out[0].data, 0), &result);
}

/* The search. Its claims name the elements of one side. */

static hs_bounds search(hs_proof *proof, const hs_claim *claim, hs_side side);

/* For an answer that is unlikely to matter, so that it leaves visits for those that do. */
static hs_bounds search_briefly(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const int kept = HS_MAX(proof->visits_left - FEW_VISITS, 0);

    proof->visits_left -= kept;

    const hs_bounds bounds = search(proof, claim, side);

    proof->visits_left += kept;
    return bounds;
}

static int depth_of(hs_proof *proof, const hs_value *value, hs_side side)
{
    const hs_graph *graph = proof->embedding->graphs[side];
    int *depths = proof->depths[side];

    if (!depths) {
        depths = proof->depths[side] =
            hs_pair_zone_take(&proof->zone, (size_t)graph->value_count, sizeof *depths);
        for (int n = 0; depths && n < graph->node_count; n++) {
            const hs_node *node = graph->nodes[n];
            int deepest = 0;

            for (int i = 0; i < node->input_count; i++)
                deepest = node->inputs[i] ? HS_MAX(deepest, depths[node->inputs[i]->id]) : deepest;
            for (int i = 0; i < node->output_count; i++)
                depths[node->outputs[i]->id] = deepest + 1;
        }
    }
    return depths ? depths[value->id] : 0;
}

static hs_bounds of_operand(hs_proof *proof, const hs_claim *claim, hs_side side, int operand)
{
    const hs_claim source = hs_claim_on_broadcast(proof, claim, operand);

    return search(proof, &source, side);
}

/* A mask is near the inputs and the data that it hides is far from them, so the nearer goes first. */
static void of_two_operands(hs_proof *proof, const hs_claim *claim, hs_side side, int first, hs_bounds *out)
{
    hs_value *const *inputs = hs_claim_node(claim, side)->inputs;
    const int nearer = depth_of(proof, inputs[first + 1], side) < depth_of(proof, inputs[first], side);

    out[first + nearer] = of_operand(proof, claim, side, first + nearer);

    const hs_claim farther = hs_claim_on_broadcast(proof, claim, first + !nearer);
    const bool is_decided =
        hs_bounds_are(&out[first + nearer], 0) || hs_bounds_are_hidden(&out[first + nearer]);

    out[first + !nearer] =
        (is_decided && !inputs[first + nearer]->constant ? search_briefly : search)(proof, &farther, side);
}

static hs_bounds of_where(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    hs_bounds x[MOST_OPERANDS] = {of_operand(proof, claim, side, 0)};

    if (is_number(&x[0])) {
        x[1] = of_operand(proof, claim, side, x[0].least != 0 ? 1 : 2);
        return derived(x[1].least, x[1].most, &x[0], &x[1]);
    }
    of_two_operands(proof, claim, side, 1, x);
    return either(&x[1], &x[2]);
}

/* A score that a mask hides may come from padding too, but its input's other values then hide nothing. */
static hs_bounds credit_mask(hs_bounds result, const hs_node *node, const hs_bounds *x)
{
    const int kind = node->op->code;
    const hs_bounds second = kind == HS_SUB ? hs_bounds_negated(x[1]) : x[1];
    const bool first_hides = hs_bounds_are_hidden(&x[0]), second_hides = hs_bounds_are_hidden(&second);

    if ((kind == HS_ADD || kind == HS_SUB || kind == HS_MINIMUM) && first_hides != second_hides)
        result.matched |= x[first_hides].fillers & ~x[second_hides].fillers;
    return result;
}

static hs_bounds of_elementwise(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const hs_node *node = hs_claim_node(claim, side);
    hs_bounds x[MOST_OPERANDS] = {0};
    bool are_numbers = true;

    if (node->op == &hs_op_where)
        return of_where(proof, claim, side);
    if (hs_is_binary(node->op))
        of_two_operands(proof, claim, side, 0, x);
    for (int i = 0; i < node->input_count; i++) {
        if (!hs_is_binary(node->op))
            x[i] = of_operand(proof, claim, side, i);
        are_numbers &= is_number(&x[i]);
    }
    if (hs_is_binary(node->op))
        return credit_mask(are_numbers ? of_numbers(node, x) : of_binary(node, x), node, x);
    if (are_numbers)
        return of_numbers(node, x);
    if (hs_is_unary(node->op))
        return of_unary(node, x);
    return node->op == &hs_op_cast ? of_cast(node, x) : any_of(node->outputs[0]->dtype);
}

static hs_bounds of_softmax(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const int axis =
        hs_axis(((const hs_axis_attrs *)hs_claim_node(claim, side)->attrs)->axis, claim->pairs.rank);
    hs_claim scores = hs_claim_on_broadcast(proof, claim, 0);
    const hs_bounds these = search(proof, &scores, side);

    /* A fiber that is hidden whole gives each score its share. */
    scores.pairs.axes[axis] = hs_track_of(&proof->zone, 0, 0, hs_claim_size(claim, side, axis));

    const hs_bounds fibers = hs_bounds_are_hidden(&these) ? search_briefly(proof, &scores, side) : these;

    if (hs_bounds_are_hidden(&these) && !hs_bounds_are_hidden(&fibers))
        return exactly(0, &these);
    return (hs_bounds){.least = 0, .most = 1};
}

static hs_bounds of_matmul(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const hs_node *node = hs_claim_node(claim, side);
    const bool is_plain =
        node->input_count == 2 && ((const hs_activation *)node->attrs)->kind == HS_NO_ACTIVATION;

    for (int i = 0, summed; i < 2 && is_plain; i++) {
        if (node->inputs[i]->constant)
            continue;

        const hs_claim factor = hs_claim_on_factor(proof, claim, i, &summed);
        const hs_bounds bounds = search(proof, &factor, side);

        if (hs_bounds_are(&bounds, 0))
            return bounds;
    }
    return any_of(node->outputs[0]->dtype);
}

/* The blocks of a transposed convolution come from one of these. */
static hs_bounds of_conv(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const hs_node *node = hs_claim_node(claim, side);
    const hs_window_attrs *attrs = node->attrs;
    bool is_pointwise = node->input_count == 2 && attrs->activation.kind == HS_NO_ACTIVATION;

    for (int i = 0; i < attrs->size.count; i++)
        is_pointwise &= attrs->size.at[i] == 1 && attrs->strides.at[i] == 1 &&
                        attrs->pads_before.at[i] == 0 && attrs->pads_after.at[i] == 0;
    if (!is_pointwise)
        return any_of(node->outputs[0]->dtype);

    const hs_claim pixels =
        hs_claim_on_operand(proof, claim, 0, hs_axis_map_of(0, HS_BIT(claim->pairs.rank - 1)));
    const hs_bounds bounds = search(proof, &pixels, side);

    return hs_bounds_are(&bounds, 0) ? bounds : any_of(node->outputs[0]->dtype);
}

/* Bounds the real terms and the padding's apart, which shows that a count of tokens is within the length. */
static hs_bounds of_count(hs_proof *proof, hs_claim terms, hs_side side, int axis, int64_t length)
{
    const int64_t padding = hs_claim_size(&terms, side, axis) - length;

    terms.pairs.axes[axis] = hs_track_of(&proof->zone, 0, 0, length);

    const hs_bounds real = search(proof, &terms, side);

    terms.pairs.axes[axis] = hs_track_of(&proof->zone, length, length, padding);

    const hs_bounds padded = search(proof, &terms, side);

    return derived(real.least * (double)length + padded.least * (double)padding,
                   real.most * (double)length + padded.most * (double)padding, &real, &padded);
}

static hs_bounds of_reduction(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const hs_node *node = hs_claim_node(claim, side);
    const hs_ints *axes = &((const hs_reduce_attrs *)node->attrs)->axes;
    unsigned reduced = 0;
    double count = 1;

    for (int i = 0; i < axes->count; i++) {
        reduced |= HS_BIT(axes->at[i]);
        count *= (double)node->inputs[0]->shape.dims[axes->at[i]];
    }

    const hs_claim terms = hs_claim_on_operand(proof, claim, 0, hs_axis_map_of(0, reduced));
    const bool is_integer_sum =
        node->op->code == HS_REDUCE_SUM && !hs_dtype_is_float(node->outputs[0]->dtype);
    const int64_t length = proof->embedding->fillers ? real_length(proof->embedding) : 0;

    if (is_integer_sum && axes->count == 1 && length > 0 && (double)length < count)
        return of_count(proof, terms, side, (int)axes->at[0], length);

    const hs_bounds bounds = search(proof, &terms, side);

    if (node->op->code == HS_REDUCE_MAX || node->op->code == HS_REDUCE_MIN || hs_bounds_are(&bounds, 0))
        return bounds;
    return is_integer_sum ? scaled(&bounds, &bounds, count) : any_of(node->outputs[0]->dtype);
}

static hs_bounds of_constant(hs_proof *proof, const hs_claim *claim)
{
    const hs_value *value = claim->values[HS_SMALL];
    hs_bounds bounds = {.least = INFINITY, .most = -INFINITY};

    if (hs_pairs_count(&claim->pairs) > MOST_SCANNED)
        return any_of(value->dtype);

    const hs_track flat =
        hs_pairs_flatten(&proof->zone, &claim->pairs, (hs_shape[]){value->shape, value->shape});
    const void *data = hs_proof_read(proof, value);

    for (size_t i = 0; data && i < flat.count; i++) {
        for (int64_t at = 0; at < flat.at[i].count; at++) {
            const double number = hs_load_real(value->dtype, data, (size_t)(flat.at[i].start[HS_SMALL] + at));

            if (isnan(number))
                return any_of(value->dtype);
            bounds.least = HS_MIN(bounds.least, number);
            bounds.most = HS_MAX(bounds.most, number);
        }
    }
    return data ? bounds : any_of(value->dtype);
}

static hs_bounds of_input(const hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const hs_embedding *embedding = proof->embedding;
    const int input = hs_input_index(embedding->graphs[side], claim->values[side]);

    if (!embedding->fillers || input < 0 || input >= MOST_TRACKED_INPUTS)
        return any_of(claim->values[side]->dtype);

    const hs_value *real = embedding->graphs[HS_SMALL]->inputs[input];

    if (hs_may_hold_positions(proof, input) && real_length(embedding) > 0)
        return (hs_bounds){
            .least = 1, .most = (double)real_length(embedding), .lengths = UINT64_C(1) << input};
    /* The segments are sorted, so the first starts lowest. */
    for (int axis = 0; axis < claim->pairs.rank; axis++)
        if (claim->pairs.axes[axis].at[0].start[side] >= real->shape.dims[axis])
            return exactly(hs_load_real(real->dtype, embedding->fillers[input].data, 0),
                           &(hs_bounds){.fillers = UINT64_C(1) << input});
    return any_of(real->dtype);
}

static hs_bounds of_sources(hs_proof *proof, const hs_claim_sources *sources, hs_side side, hs_dtype dtype)
{
    hs_bounds bounds = sources->has_zeros
                           ? exactly(0, &sources->relied_on)
                           : derived(INFINITY, -INFINITY, &sources->relied_on, &sources->relied_on);

    for (const hs_claim *each = sources->copied; each && !is_any(&bounds, dtype); each = each->next) {
        const hs_bounds more = search(proof, each, side);

        bounds = either(&bounds, &more);
    }
    return sources->strays || bounds.least > bounds.most ? any_of(dtype) : bounds;
}

static hs_bounds of_result(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const hs_node *node = hs_claim_node(claim, side);
    const hs_op *op = node->op;
    hs_claim_sources sources;

    if (op->traits & HS_OP_ELEMENTWISE)
        return of_elementwise(proof, claim, side);
    if (op == &hs_op_softmax || op == &hs_op_safe_softmax)
        return of_softmax(proof, claim, side);
    if (op == &hs_op_matmul)
        return of_matmul(proof, claim, side);
    if (op == &hs_op_conv)
        return of_conv(proof, claim, side);
    if (hs_is_reduction(op))
        return of_reduction(proof, claim, side);
    if (op == &hs_op_arg_max || op == &hs_op_arg_min) {
        const hs_shape *x = &node->inputs[0]->shape;

        return (hs_bounds){
            .most = (double)x->dims[hs_axis(((const hs_arg_attrs *)node->attrs)->axis, x->rank)] - 1};
    }
    if (hs_find_sources_on_side(proof, claim, side, &sources))
        return of_sources(proof, &sources, side, claim->values[side]->dtype);
    return any_of(claim->values[side]->dtype);
}

static hs_bounds search(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const hs_value *value = claim->values[side];
    hs_bounds bounds;

    if (!hs_proof_goes_on(proof) || hs_pairs_are_empty(&claim->pairs) ||
        (value->producer && proof->visits_left <= 0))
        return any_of(value->dtype);
    proof->visits_left--;
    proof->search_depth++;
    if (value->constant)
        bounds = of_constant(proof, claim);
    else
        bounds = value->producer ? of_result(proof, claim, side) : of_input(proof, claim, side);
    proof->search_depth--;
    return hs_proof_goes_on(proof) && !is_any(&bounds, value->dtype) ? checked(bounds, value->dtype)
                                                                     : any_of(value->dtype);
}

hs_bounds hs_bounds_of(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    const hs_claim own = hs_claim_on_side(proof, claim, side);

    if (proof->search_depth == 0)
        proof->visits_left = MOST_VISITS;
    return search(proof, &own, side);
}
