/* spatial_rules.c - the rules for convolutions, pools and interpolation. */
#include <math.h>

#include "engine/analysis/rules.h"
#include "engine/ops/integer.h"
#include "engine/ops/overlap.h"
#include "engine/ops/warp.h"

static const hs_window_attrs *window_of(const hs_claim *claim, hs_side side)
{
    return hs_claim_node(claim, side)->attrs;
}

/* What the results along one axis read, as positions that may lie outside the operand. */
typedef hs_segment reach_fn(const hs_claim *claim, int index, const hs_segment *results, hs_proof *proof);

static hs_segment window_reach(const hs_claim *claim, int index, const hs_segment *results, hs_proof *proof)
{
    const hs_window_attrs *attrs = window_of(claim, HS_SMALL);
    hs_segment reach = {.count =
                            (results->count - 1) * attrs->strides.at[index] + hs_window_extent(attrs, index)};

    (void)proof;
    for (int side = 0; side < HS_SIDES; side++)
        reach.start[side] =
            results->start[side] * attrs->strides.at[index] - window_of(claim, side)->pads_before.at[index];
    return reach;
}

static int64_t floor_quotient(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

/* The blocks of an OverlapAdd that fall on these pixels. */
static hs_segment overlap_reach(const hs_claim *claim, int index, const hs_segment *results, hs_proof *proof)
{
    const hs_window_attrs *attrs = window_of(claim, HS_SMALL);
    const int64_t stride = attrs->strides.at[index];
    const int64_t small = results->start[HS_SMALL] + attrs->pads_before.at[index],
                  large = results->start[HS_LARGE] + window_of(claim, HS_LARGE)->pads_before.at[index];
    const int64_t first = floor_quotient(small - hs_window_extent(attrs, index), stride) + 1;

    if ((large - small) % stride != 0)
        hs_give_up(proof, "its windows fall at other places");
    return (hs_segment){.start = {first, first + (large - small) / stride},
                        .count = floor_quotient(small + results->count - 1, stride) - first + 1};
}

/* The part of a reach that is inside one side's operand, counted from the reach's start. */
struct inside {
    int64_t first, end;
};

static struct inside inside_of(const hs_segment *reach, hs_side side, int64_t size)
{
    return (struct inside){.first = HS_MAX(-reach->start[side], 0),
                           .end = HS_MIN(size - reach->start[side], reach->count)};
}

/* `filler` is what the op takes a position past the edge to hold, or NaN if it leaves that out. */
static void require_reach(hs_proof *proof, const hs_claim *claim, reach_fn *reach_of, double filler)
{
    const int last = claim->pairs.rank - 1;
    hs_claim read = hs_claim_on_operand(proof, claim, 0, hs_axis_map_of(0, ~HS_BIT(0))), all_read = read;
    hs_track past_the_edge[HS_MAX_RANK] = {0};

    for (int axis = 1; axis < last; axis++) {
        const hs_track *results = &claim->pairs.axes[axis];
        hs_track *shared = &read.pairs.axes[axis], *in_large = &all_read.pairs.axes[axis];

        *shared = *in_large = (hs_track){0};
        for (size_t i = 0; i < results->count; i++) {
            const hs_segment reach = reach_of(claim, axis - 1, &results->at[i], proof);
            const struct inside a = inside_of(&reach, HS_SMALL, hs_claim_size(&read, HS_SMALL, axis)),
                                b = inside_of(&reach, HS_LARGE, hs_claim_size(&read, HS_LARGE, axis));
            const int64_t start = reach.start[HS_LARGE], beyond = HS_MAX(a.end, b.first);

            if (a.first < a.end && (a.first != b.first || a.end > b.end))
                hs_give_up(proof, "its windows fall at other places");
            hs_track_add(&proof->zone, shared, reach.start[HS_SMALL] + a.first, start + a.first,
                         a.end - a.first);
            hs_track_add(&proof->zone, in_large, start + b.first, start + b.first, b.end - b.first);
            if (a.first < a.end)
                hs_track_add(&proof->zone, &past_the_edge[axis], start + beyond, start + beyond,
                             b.end - beyond);
            else
                hs_track_add(&proof->zone, &past_the_edge[axis], start + b.first, start + b.first,
                             b.end - b.first);
        }
        hs_track_finish(shared);
    }
    for (int axis = 1; axis < last; axis++) {
        hs_claim added = all_read;

        added.pairs.axes[axis] = past_the_edge[axis];
        if (hs_pairs_are_empty(&added.pairs))
            continue;

        const hs_bounds bounds = hs_bounds_of(proof, &added, HS_LARGE);

        hs_rely_on(proof, &bounds);
        if (!hs_bounds_are(&bounds, filler))
            hs_give_up(proof, "its windows read past the end of the request");
    }
    hs_require_in_place(proof, claim, HS_BIT(last));
    hs_require_in_place(proof, &read, HS_BIT(last));
    hs_require(proof, &read);
}

/* An average that counts its pads leaves out only what hangs over them. */
static double average_filler(hs_proof *proof, const hs_claim *claim)
{
    const hs_window_attrs *attrs = window_of(claim, HS_SMALL);

    if (!attrs->count_pads)
        return NAN;
    for (int axis = 1; attrs->ceil_mode && axis < claim->pairs.rank - 1; axis++) {
        const hs_claim read = hs_claim_on_operand(proof, claim, 0, hs_axis_map_of(0, ~0U));

        hs_require_in_place(proof, claim, HS_BIT(axis));
        if (hs_claim_grows(&read, axis) || !hs_same_attrs(claim, NULL))
            hs_refuse_mixing(proof);
    }
    return 0;
}

static void windows(hs_proof *proof, const hs_claim *claim)
{
    const hs_op *op = hs_claim_node(claim, HS_SMALL)->op;
    const bool convolves = op == &hs_op_conv || op == &hs_op_integer_conv;
    const double filler = convolves                   ? hs_zero_of_factor(proof, claim, 0)
                          : op == &hs_op_max_pool     ? -INFINITY
                          : op == &hs_op_average_pool ? average_filler(proof, claim)
                                                      : 0;

    if (!hs_same_attrs(claim, "pads_")) {
        hs_give_up(proof, "its windows depend on the size of the dim");
        return;
    }
    require_reach(proof, claim, op == &hs_op_overlap_add ? overlap_reach : window_reach, filler);
    if (convolves)
        hs_require_operand(proof, claim, HS_WEIGHTS_INPUT, hs_axis_map_of(0, ~0U));
    hs_require_epilogue(proof, claim, 1);
}

/* Interpolation */

/* Constant indices name the slices themselves. */
static hs_track named_slices(hs_proof *proof, const hs_claim *taps)
{
    const hs_value *small = taps->values[HS_SMALL], *large = taps->values[HS_LARGE];
    const hs_track flat =
        hs_pairs_flatten(&proof->zone, &taps->pairs, (hs_shape[]){small->shape, large->shape});
    const int64_t *a = hs_proof_read(proof, small), *b = hs_proof_read(proof, large);
    hs_track slices = {0};

    for (size_t i = 0; a && b && i < flat.count; i++) {
        for (int64_t at = 0; at < flat.at[i].count; at++) {
            const int64_t in_small = a[flat.at[i].start[HS_SMALL] + at],
                          in_large = b[flat.at[i].start[HS_LARGE] + at];

            if ((in_small < 0) != (in_large < 0))
                hs_give_up(proof, "it reads past the end of the request");
            hs_track_add(&proof->zone, &slices, in_small, in_large, in_small >= 0);
        }
    }
    hs_track_finish(&slices);
    return slices;
}

/* The taps of a point stay within its own image, and the slices count through all the images. */
static hs_track own_images(hs_proof *proof, const hs_claim *taps, const hs_claim *table, int axis)
{
    hs_claim by_image = *taps;
    hs_shape rows[HS_SIDES], images[HS_SIDES], pixels[HS_SIDES], slices[HS_SIDES];

    for (int side = 0; side < HS_SIDES; side++) {
        const int64_t count = hs_claim_node(taps, side)->inputs[0]->shape.dims[0];

        rows[side] = (hs_shape){.rank = 1, .dims = {hs_claim_size(taps, side, 0)}};
        slices[side] = (hs_shape){.rank = 1, .dims = {hs_claim_size(table, side, axis)}};
        images[side] = (hs_shape){.rank = 2, .dims = {count, rows[side].dims[0] / count}};
        pixels[side] = (hs_shape){.rank = 2, .dims = {count, slices[side].dims[0] / count}};
    }
    by_image.pairs.rank = 1;
    by_image.pairs = hs_pairs_reshape(&proof->zone, &by_image.pairs, rows, images);
    if (!hs_track_is_in_place(&by_image.pairs.axes[1]) || !hs_same_attrs(taps, NULL))
        hs_refuse_mixing(proof);
    for (int i = 0; i < hs_claim_node(taps, HS_SMALL)->input_count; i++)
        hs_require_operand(proof, &by_image, i, hs_axis_map_of(0, ~HS_BIT(0)));
    by_image.pairs.axes[1] = hs_track_of(&proof->zone, 0, 0, pixels[HS_SMALL].dims[1]);
    return hs_pairs_reshape(&proof->zone, &by_image.pairs, pixels, slices).axes[0];
}

static void blend(hs_proof *proof, const hs_claim *claim)
{
    const hs_node *node = hs_claim_node(claim, HS_SMALL);
    const int axis = hs_axis(((const hs_axis_attrs *)node->attrs)->axis, claim->pairs.rank);
    const hs_axis_map by_slice = hs_axis_map_of(axis, HS_BIT(1));
    const hs_claim taps = hs_claim_on_operand(proof, claim, 1, by_slice);
    hs_claim table = hs_claim_on_operand(proof, claim, 0, hs_axis_map_of(0, HS_BIT(axis)));

    if (!hs_same_attrs(claim, NULL) || !hs_proof_goes_on(proof)) {
        hs_refuse_mixing(proof);
    } else if (hs_made_alike(&taps) && hs_made_by(node->inputs[1], &hs_op_point_taps)) {
        /* The weights come from the same node. */
        table.pairs.axes[axis] = own_images(proof, &taps, &table, axis);
    } else {
        if (taps.values[HS_SMALL]->constant && taps.values[HS_LARGE]->constant)
            table.pairs.axes[axis] = named_slices(proof, &taps);
        else
            hs_require_operand(proof, claim, 1, by_slice);
        hs_require_operand(proof, claim, 2, by_slice);
    }
    hs_require(proof, &table);
}

bool hs_apply_spatial_rule(hs_proof *proof, const hs_claim *claim)
{
    const hs_op *op = hs_claim_node(claim, HS_SMALL)->op;

    if (op == &hs_op_blend)
        blend(proof, claim);
    else if (op == &hs_op_conv || op == &hs_op_integer_conv || op == &hs_op_max_pool ||
             op == &hs_op_average_pool || op == &hs_op_sum_pool || op == &hs_op_overlap_add)
        windows(proof, claim);
    else
        return false;
    return true;
}
