#include "engine/analysis/sources.h"

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/strided.h"

enum {
    MOST_OPERANDS = 5,    /* of Slice */
    MOST_INDEX_STEPS = 64 /* that one op's indices are followed through */
};

struct tracer {
    hs_proof *proof;
    hs_side side; /* the graph that a claim's first value is in */
    bool is_paired;
    int index_steps_left;
};

static bool find(struct tracer *tracer, const hs_claim *claim, hs_claim_sources *out);

static void push(const struct tracer *tracer, hs_claim **list, const hs_claim *claim)
{
    hs_claim *copy =
        hs_pairs_are_empty(&claim->pairs) ? NULL : hs_pair_zone_take(&tracer->proof->zone, 1, sizeof *copy);

    if (!copy)
        return;
    *copy = *claim;
    copy->next = *list;
    *list = copy;
}

static void push_with_axis(const struct tracer *tracer, hs_claim **list, hs_claim claim, int axis,
                           hs_track track)
{
    hs_track_finish(&track);
    claim.pairs.axes[axis] = track;
    push(tracer, list, &claim);
}

static hs_claim same_places(const hs_claim *claim, int operand)
{
    return (hs_claim){.values = {hs_claim_node(claim, HS_SMALL)->inputs[operand],
                                 hs_claim_node(claim, HS_LARGE)->inputs[operand]},
                      .pairs = claim->pairs};
}

static int axis_of(const hs_node *node)
{
    return hs_axis(((const hs_axis_attrs *)node->attrs)->axis, node->inputs[0]->shape.rank);
}

/* Ops with one source */

static hs_claim through_reshape(const struct tracer *tracer, const hs_claim *claim)
{
    hs_claim source = same_places(claim, 0);

    source.pairs =
        hs_pairs_reshape(&tracer->proof->zone, &claim->pairs,
                         (hs_shape[]){claim->values[HS_SMALL]->shape, claim->values[HS_LARGE]->shape},
                         (hs_shape[]){source.values[HS_SMALL]->shape, source.values[HS_LARGE]->shape});
    return source;
}

static hs_claim through_transpose(const hs_claim *claim)
{
    const hs_ints perm = hs_transpose_perm(hs_claim_node(claim, HS_SMALL)->attrs, claim->pairs.rank);
    hs_claim source = same_places(claim, 0);

    for (int axis = 0; axis < perm.count; axis++)
        source.pairs.axes[perm.at[axis]] = claim->pairs.axes[axis];
    return source;
}

struct slicing {
    int64_t starts[HS_MAX_RANK], steps[HS_MAX_RANK];
};

static struct slicing slicing_of(const hs_node *node)
{
    const hs_shape *x = &node->inputs[0]->shape;
    const hs_strides dense = hs_dense_strides(x);
    hs_tensor tensors[MOST_OPERANDS + 1];
    const hs_call call = hs_node_call(node, tensors);
    struct slicing slicing;
    hs_strides strides;

    node->op->source_strides(&call, &strides);
    for (int axis = 0; axis < x->rank; axis++) {
        slicing.starts[axis] = strides.offset / dense.at[axis] % x->dims[axis];
        slicing.steps[axis] = strides.at[axis] / dense.at[axis];
    }
    return slicing;
}

static hs_claim through_slice(const struct tracer *tracer, const hs_claim *claim)
{
    const struct slicing a = slicing_of(hs_claim_node(claim, HS_SMALL)),
                         b = slicing_of(hs_claim_node(claim, HS_LARGE));
    hs_claim source = same_places(claim, 0);

    for (int axis = 0; axis < claim->pairs.rank; axis++) {
        const hs_track *from = &claim->pairs.axes[axis];
        hs_track track = {0};

        for (const hs_segment *each = from->at; each < from->at + from->count; each++) {
            const int64_t run = a.steps[axis] == 1 && b.steps[axis] == 1 ? each->count : 1;

            for (int64_t i = 0; i < each->count && hs_proof_goes_on(tracer->proof); i += run)
                hs_track_add(&tracer->proof->zone, &track,
                             a.starts[axis] + (each->start[HS_SMALL] + i) * a.steps[axis],
                             b.starts[axis] + (each->start[HS_LARGE] + i) * b.steps[axis], run);
        }
        hs_track_finish(&track);
        source.pairs.axes[axis] = track;
    }
    return source;
}

/* Ops with several */

/* Where a side has got to among the operands of its Concat. */
struct piece {
    int operand;
    int64_t start, end;
};

static void find_piece(const hs_node *node, int axis, int64_t position, struct piece *piece)
{
    if (position < piece->start)
        *piece = (struct piece){.operand = -1};
    while (position >= piece->end) {
        piece->start = piece->end;
        piece->end += node->inputs[++piece->operand]->shape.dims[axis];
    }
}

static void through_concat(const struct tracer *tracer, const hs_claim *claim, hs_claim_sources *out)
{
    hs_pair_zone *zone = &tracer->proof->zone;
    const int axis = axis_of(hs_claim_node(claim, HS_SMALL));
    const hs_track *from = &claim->pairs.axes[axis];
    struct piece a = {.operand = -1}, b = a;

    for (const hs_segment *each = from->at; each < from->at + from->count; each++) {
        for (int64_t done = 0, run; done < each->count && zone->status == HS_OK; done += run) {
            const int64_t small = each->start[HS_SMALL] + done, large = each->start[HS_LARGE] + done;

            find_piece(hs_claim_node(claim, HS_SMALL), axis, small, &a);
            find_piece(hs_claim_node(claim, HS_LARGE), axis, large, &b);
            run = HS_MIN(each->count - done, HS_MIN(a.end - small, b.end - large));
            if (a.operand == b.operand)
                push_with_axis(tracer, &out->copied, same_places(claim, a.operand), axis,
                               hs_track_of(zone, small - a.start, large - b.start, run));
            else
                push_with_axis(tracer, &out->strays, *claim, axis, hs_track_of(zone, small, large, run));
        }
    }
}

static void through_pad(const struct tracer *tracer, const hs_claim *claim, hs_claim_sources *out)
{
    hs_pair_zone *zone = &tracer->proof->zone;
    hs_tensor tensors[HS_SIDES][MOST_OPERANDS + 1];
    const hs_call small = hs_node_call(hs_claim_node(claim, HS_SMALL), tensors[HS_SMALL]),
                  large = hs_node_call(hs_claim_node(claim, HS_LARGE), tensors[HS_LARGE]);
    const hs_padding small_pads = hs_call_padding(&small), large_pads = hs_call_padding(&large);
    hs_claim source = same_places(claim, 0);
    bool has_filler = false;

    for (int axis = 0; axis < claim->pairs.rank; axis++) {
        const hs_track *from = &claim->pairs.axes[axis];
        hs_track copied = {0}, strays = {0};

        if (!(small_pads.before[axis] | small_pads.after[axis] | large_pads.before[axis] |
              large_pads.after[axis]))
            continue;
        for (const hs_segment *each = from->at; each < from->at + from->count; each++) {
            for (int64_t i = 0; i < each->count && zone->status == HS_OK; i++) {
                const int64_t a = hs_pad_source(&small, &small_pads, axis, each->start[HS_SMALL] + i),
                              b = hs_pad_source(&large, &large_pads, axis, each->start[HS_LARGE] + i);

                if (a >= 0 && b >= 0)
                    hs_track_add(zone, &copied, a, b, 1);
                else if (a >= 0 || b >= 0)
                    hs_track_add(zone, &strays, each->start[HS_SMALL] + i, each->start[HS_LARGE] + i, 1);
                has_filler |= a < 0 && b < 0;
            }
        }
        hs_track_finish(&copied);
        source.pairs.axes[axis] = copied;
        push_with_axis(tracer, &out->strays, *claim, axis, strays);
    }
    push(tracer, &out->copied, &source);
    out->has_zeros = has_filler && !hs_has_input(&small, 2);
    if (has_filler && hs_has_input(&small, 2)) {
        source = hs_claim_on_operand(tracer->proof, claim, 2, hs_axis_map_of(0, ~0U));
        push(tracer, &out->copied, &source);
    }
}

static void through_trilu(const struct tracer *tracer, const hs_claim *claim, hs_claim_sources *out)
{
    const hs_track *rows = &claim->pairs.axes[claim->pairs.rank - 2];
    hs_claim source = same_places(claim, 0);

    if (!hs_track_is_in_place(&rows[0]) || !hs_track_is_in_place(&rows[1])) {
        push(tracer, &out->strays, claim);
        return;
    }
    out->has_zeros = true;
    push(tracer, &out->copied, &source);
    if (hs_input(hs_claim_node(claim, HS_SMALL), 1)) {
        source = hs_claim_on_operand(tracer->proof, claim, 1, hs_axis_map_of(0, ~0U));
        push(tracer, &out->controls, &source);
    }
}

/* Indices */

/* The positions that some indices pick along one axis of a table. */
struct picking {
    int64_t sizes[HS_SIDES];
    hs_track track;
    hs_claim_sources *out;
    bool is_lost;
};

/* Picks each pair of constants, plus each number within `spread`. */
static void pick_constants(const struct tracer *tracer, const hs_claim *indices, const hs_bounds *spread,
                           struct picking *picking)
{
    const hs_value *const *values = indices->values;
    const hs_track flat = hs_pairs_flatten(&tracer->proof->zone, &indices->pairs,
                                           (hs_shape[]){values[HS_SMALL]->shape, values[HS_LARGE]->shape});
    const void *data[] = {hs_proof_read(tracer->proof, values[HS_SMALL]),
                          hs_proof_read(tracer->proof, values[HS_LARGE])};
    const int64_t least = (int64_t)spread->least, count = (int64_t)spread->most - least + 1;

    for (size_t i = 0; data[HS_SMALL] && data[HS_LARGE] && i < flat.count; i++) {
        for (int64_t element = 0; element < flat.at[i].count; element++) {
            int64_t at[HS_SIDES];

            for (int side = 0; side < HS_SIDES; side++) {
                const int64_t size = picking->sizes[side];
                const int64_t index =
                    hs_load_int(values[side]->dtype, data[side], (size_t)(flat.at[i].start[side] + element));

                picking->is_lost |= __builtin_add_overflow(index, least, &at[side]);
                at[side] += at[side] < 0 && count == 1 ? size : 0;
                picking->is_lost |= at[side] < 0 || at[side] > size - count;
            }
            if (picking->is_lost)
                return;
            hs_track_add(&tracer->proof->zone, &picking->track, at[HS_SMALL], at[HS_LARGE], count);
        }
    }
}

/* For indices that must be the same on both sides. */
static hs_bounds bounds_of_indices(const struct tracer *tracer, const hs_claim *indices)
{
    return hs_bounds_of(tracer->proof, indices, tracer->side);
}

/* An index from data plus a constant for each row, which is how a flattened batch is indexed. */
static bool pick_offsets(const struct tracer *tracer, const hs_claim *sum, struct picking *picking)
{
    const hs_node *node = hs_claim_node(sum, HS_SMALL);
    const int constant = node->inputs[1]->constant != NULL;
    const hs_claim offsets = hs_claim_on_broadcast(tracer->proof, sum, constant),
                   rest = hs_claim_on_broadcast(tracer->proof, sum, !constant);

    if (!offsets.values[HS_SMALL]->constant || !offsets.values[HS_LARGE]->constant)
        return false;

    const hs_bounds spread = bounds_of_indices(tracer, &rest);
    struct picking attempt = {.sizes = {picking->sizes[HS_SMALL], picking->sizes[HS_LARGE]}};

    if (spread.least < -(double)picking->sizes[HS_SMALL] || spread.most > (double)picking->sizes[HS_SMALL])
        return false;
    pick_constants(tracer, &offsets, &spread, &attempt);
    if (attempt.is_lost)
        return false;
    pick_constants(tracer, &offsets, &spread, picking);
    push(tracer, &picking->out->controls, &rest);
    picking->out->relied_on.lengths |= spread.lengths;
    return true;
}

static void pick_by_data(const struct tracer *tracer, const hs_claim *indices, struct picking *picking)
{
    const int64_t size = HS_MIN(picking->sizes[HS_SMALL], picking->sizes[HS_LARGE]);
    const bool grows = picking->sizes[HS_SMALL] != picking->sizes[HS_LARGE];
    const int input = hs_input_index(tracer->proof->embedding->graphs[HS_SMALL], indices->values[HS_SMALL]);
    hs_bounds bounds = {.most = (double)size - 1};

    /* An index that counts from the end, or that is past it, would mean something else in a longer table. */
    if (grows && input >= 0 && hs_may_hold_positions(tracer->proof, input)) {
        hs_rely_on_range(tracer->proof, input, 0, size - 1);
    } else if (grows || !tracer->is_paired) {
        const hs_bounds found = bounds_of_indices(tracer, indices);
        const bool is_inside = found.least >= 0 && found.most < (double)size;

        picking->is_lost |= grows && !is_inside;
        bounds = is_inside && (grows || !found.lengths) ? found : bounds;
    }
    picking->out->relied_on.lengths |= bounds.lengths;
    push(tracer, &picking->out->controls, indices);
    hs_track_add(&tracer->proof->zone, &picking->track, (int64_t)bounds.least, (int64_t)bounds.least,
                 (int64_t)(bounds.most - bounds.least) + 1);
}

static bool picks_by_index(const hs_op *op)
{
    return op == &hs_op_gather || op == &hs_op_gather_elements || op == &hs_op_gather_nd;
}

static void pick(struct tracer *tracer, const hs_claim *indices, struct picking *picking)
{
    const bool goes_on =
        tracer->index_steps_left-- > 0 && hs_proof_goes_on(tracer->proof) && hs_made_alike(indices);
    const hs_op *op = goes_on ? hs_claim_node(indices, HS_SMALL)->op : NULL;
    hs_claim_sources sources;

    if (hs_pairs_are_empty(&indices->pairs))
        return;
    if (indices->values[HS_SMALL]->constant && indices->values[HS_LARGE]->constant) {
        pick_constants(tracer, indices, &(hs_bounds){0}, picking);
    } else if (op && !picks_by_index(op) && find(tracer, indices, &sources) && !sources.strays &&
               !sources.controls && !sources.has_zeros) {
        for (const hs_claim *each = sources.copied; each; each = each->next)
            pick(tracer, each, picking);
    } else if (op != &hs_binary_ops[HS_ADD] || !pick_offsets(tracer, indices, picking)) {
        pick_by_data(tracer, indices, picking);
    }
}

/* Sets one axis of the claim on the table. False if the indices cannot be followed. */
static bool pick_along(struct tracer *tracer, const hs_claim *indices, hs_claim *table, int axis,
                       hs_claim_sources *out)
{
    struct picking picking = {
        .sizes = {hs_claim_size(table, HS_SMALL, axis), hs_claim_size(table, HS_LARGE, axis)}, .out = out};

    tracer->index_steps_left = MOST_INDEX_STEPS;
    pick(tracer, indices, &picking);
    hs_track_finish(&picking.track);
    table->pairs.axes[axis] = picking.track;
    return !picking.is_lost;
}

/* The table's axes before `first` and from `end` on are the result's first and last. */
static hs_claim claim_on_table(const struct tracer *tracer, const hs_claim *claim, int first, int end)
{
    const int rank = hs_claim_node(claim, HS_SMALL)->inputs[0]->shape.rank;
    hs_axis_map map = hs_axis_map_of(claim->pairs.rank - rank, HS_BIT(end) - HS_BIT(first));

    for (int axis = 0; axis < first; axis++)
        map.at[axis] = axis;
    return hs_claim_on_operand(tracer->proof, claim, 0, map);
}

static void through_gather(struct tracer *tracer, const hs_claim *claim, hs_claim_sources *out)
{
    const hs_node *node = hs_claim_node(claim, HS_SMALL);
    const int axis = axis_of(node);
    const hs_claim indices =
        hs_claim_on_operand(tracer->proof, claim, 1, hs_axis_map_of(node->op == &hs_op_gather ? axis : 0, 0));
    hs_claim table = claim_on_table(tracer, claim, axis, axis + 1);

    if (pick_along(tracer, &indices, &table, axis, out))
        push(tracer, &out->copied, &table);
    else
        push(tracer, &out->strays, claim);
}

static void through_gather_nd(struct tracer *tracer, const hs_claim *claim, hs_claim_sources *out)
{
    const hs_node *node = hs_claim_node(claim, HS_SMALL);
    const int first = (int)((const hs_gather_nd_attrs *)node->attrs)->batch_dims,
              last = node->inputs[1]->shape.rank - 1;
    hs_claim indices = hs_claim_on_operand(tracer->proof, claim, 1, hs_axis_map_of(0, HS_BIT(last)));
    const int count = (int)hs_claim_size(&indices, HS_SMALL, last);
    hs_claim table = claim_on_table(tracer, claim, first, first + count);
    bool is_followed = !hs_claim_grows(&indices, last);

    for (int i = 0; i < count && is_followed; i++) {
        indices.pairs.axes[last] = hs_track_of(&tracer->proof->zone, i, i, 1);
        is_followed = pick_along(tracer, &indices, &table, first + i, out);
    }
    push(tracer, is_followed ? &out->copied : &out->strays, is_followed ? &table : claim);
}

static bool find(struct tracer *tracer, const hs_claim *claim, hs_claim_sources *out)
{
    const hs_op *op = hs_claim_node(claim, HS_SMALL)->op;
    hs_claim source = {0};

    *out = (hs_claim_sources){0};
    if (!hs_same_attrs(claim, NULL))
        return false;
    if (op->traits & HS_OP_VIEW)
        source = through_reshape(tracer, claim);
    else if (op == &hs_op_copy || op == &hs_op_expand)
        source = hs_claim_on_broadcast(tracer->proof, claim, 0);
    else if (op == &hs_op_transpose)
        source = through_transpose(claim);
    else if (op == &hs_op_slice)
        source = through_slice(tracer, claim);
    else if (op == &hs_op_concat)
        through_concat(tracer, claim, out);
    else if (op == &hs_op_pad)
        through_pad(tracer, claim, out);
    else if (op == &hs_op_trilu)
        through_trilu(tracer, claim, out);
    else if (op == &hs_op_gather_nd)
        through_gather_nd(tracer, claim, out);
    else if (picks_by_index(op))
        through_gather(tracer, claim, out);
    else
        return false;
    if (source.values[HS_SMALL]) /* the ops with several sources have listed them already */
        push(tracer, &out->copied, &source);
    return true;
}

bool hs_find_sources(hs_proof *proof, const hs_claim *claim, hs_claim_sources *out)
{
    return find(&(struct tracer){.proof = proof, .side = HS_SMALL, .is_paired = true}, claim, out);
}

bool hs_find_sources_on_side(hs_proof *proof, const hs_claim *claim, hs_side side, hs_claim_sources *out)
{
    return find(&(struct tracer){.proof = proof, .side = side}, claim, out);
}
