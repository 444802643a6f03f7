#include "engine/analysis/proof.h"

#include <string.h>

#include "engine/analysis/rules.h"
#include "engine/analysis/sources.h"
#include "engine/ir/compilation.h"

/* Claims that need no rule */

static void compare_constants(hs_proof *proof, const hs_claim *claim)
{
    const hs_value *a = claim->values[HS_SMALL], *b = claim->values[HS_LARGE];
    bool is_same = a->constant == b->constant && hs_shape_equal(&a->shape, &b->shape);

    for (int axis = 0; axis < claim->pairs.rank; axis++)
        is_same &= hs_track_is_in_place(&claim->pairs.axes[axis]);
    if (is_same)
        return;

    const hs_track flat = hs_pairs_flatten(&proof->zone, &claim->pairs, (hs_shape[]){a->shape, b->shape});
    const char *small = hs_proof_read(proof, a), *large = hs_proof_read(proof, b);
    const int64_t size = (int64_t)hs_dtype_size(a->dtype);

    for (size_t i = 0; small && large && i < flat.count; i++)
        if (memcmp(small + flat.at[i].start[HS_SMALL] * size, large + flat.at[i].start[HS_LARGE] * size,
                   (size_t)(flat.at[i].count * size)) != 0)
            hs_give_up(proof, "it uses a value that depends on a size or a position along the dim");
}

static bool is_where_it_was_put(const hs_embedding *embedding, const hs_claim *claim, int input)
{
    for (int axis = 0; axis < claim->pairs.rank; axis++) {
        const hs_track *track = &claim->pairs.axes[axis];
        const int64_t shift =
            embedding->input_axes && embedding->input_axes[input] == axis ? embedding->row : 0;

        for (size_t i = 0; i < track->count; i++)
            if (track->at[i].start[HS_LARGE] != track->at[i].start[HS_SMALL] + shift)
                return false;
    }
    return true;
}

/* The last resort, for values that are not made in the same way. */
static void require_same_number(hs_proof *proof, const hs_claim *claim)
{
    const hs_bounds small = hs_bounds_of(proof, claim, HS_SMALL),
                    large = hs_bounds_of(proof, claim, HS_LARGE);

    if (!hs_bounds_are(&small, large.least) || !hs_bounds_are(&large, small.least))
        hs_give_up(proof, "what it reads depends on the size of the dim");
    hs_rely_on(proof, &small);
    hs_rely_on(proof, &large);
}

/* One graph may lack a reshape that the other has, where it would change nothing. */
static hs_claim look_through_views(hs_proof *proof, const hs_claim *claim)
{
    hs_claim source = *claim;
    hs_shape from[HS_SIDES], to[HS_SIDES];
    bool has_moved = false;

    for (int side = 0; side < HS_SIDES; side++) {
        const hs_value **value = &source.values[side];

        from[side] = (*value)->shape;
        for (; (*value)->producer && (*value)->producer->op->traits & HS_OP_VIEW; has_moved = true)
            *value = (*value)->producer->inputs[0];
        to[side] = (*value)->shape;
    }
    if (!has_moved || to[HS_SMALL].rank != to[HS_LARGE].rank)
        return *claim;
    source.pairs = hs_pairs_reshape(&proof->zone, &claim->pairs, from, to);
    return source;
}

static void postpone(hs_proof *proof, const hs_claim *claim)
{
    hs_claim **link = &proof->pending[claim->values[HS_LARGE]->id];

    while (*link && (*link)->values[HS_SMALL] != claim->values[HS_SMALL])
        link = &(*link)->next;
    if (*link) {
        hs_pairs_merge(&proof->zone, &(*link)->pairs, &claim->pairs);
        return;
    }
    *link = hs_pair_zone_take(&proof->zone, 1, sizeof **link);
    if (*link)
        **link =
            (hs_claim){.values = {claim->values[HS_SMALL], claim->values[HS_LARGE]}, .pairs = claim->pairs};
}

void hs_require(hs_proof *proof, const hs_claim *claim)
{
    if (!hs_proof_goes_on(proof) || hs_pairs_are_empty(&claim->pairs))
        return;

    const hs_embedding *embedding = proof->embedding;
    const hs_claim source = look_through_views(proof, claim);
    const hs_value *small = source.values[HS_SMALL], *large = source.values[HS_LARGE];
    const int input = hs_input_index(embedding->graphs[HS_SMALL], small);

    if (!hs_proof_goes_on(proof))
        return;
    if (small->constant && large->constant)
        compare_constants(proof, &source);
    else if (hs_made_alike(&source))
        postpone(proof, &source);
    else if (input < 0 || embedding->graphs[HS_LARGE]->inputs[input] != large)
        require_same_number(proof, &source);
    else if (!is_where_it_was_put(embedding, &source, input))
        hs_give_up(proof, "it reads input \"%.200s\" at other positions than it would for the request alone",
                   embedding->port_names[input]);
}

/* The walk */

static void reduce_claim(hs_proof *proof, const hs_claim *claim)
{
    hs_claim_sources sources;

    if (!hs_find_sources(proof, claim, &sources)) {
        hs_apply_rule(proof, claim);
        return;
    }
    for (const hs_claim *each = sources.copied; each; each = each->next)
        hs_require(proof, each);
    for (const hs_claim *each = sources.controls; each; each = each->next)
        hs_require(proof, each);
    for (const hs_claim *each = sources.strays; each; each = each->next)
        require_same_number(proof, each);
    hs_rely_on(proof, &sources.relied_on);
}

static void claim_output(hs_proof *proof, int index)
{
    const hs_embedding *embedding = proof->embedding;
    hs_claim claim = {
        .values = {embedding->graphs[HS_SMALL]->outputs[index], embedding->graphs[HS_LARGE]->outputs[index]}};
    const hs_shape *small = &claim.values[HS_SMALL]->shape, *large = &claim.values[HS_LARGE]->shape;
    bool fits = small->rank == large->rank;

    claim.pairs.rank = small->rank;
    for (int axis = 0; fits && axis < small->rank; axis++) {
        const bool has_rows = embedding->output_axes && embedding->output_axes[index] == axis;
        const int64_t start = has_rows ? embedding->row * small->dims[axis] : 0;

        claim.pairs.axes[axis] = hs_track_of(&proof->zone, 0, start, small->dims[axis]);
        fits = start + small->dims[axis] <= large->dims[axis];
    }
    if (fits)
        hs_require(proof, &claim);
    else
        hs_give_up(proof, "an answer of shape %s cannot be cut out of %s", hs_shape_text(small).text,
                   hs_shape_text(large).text);
}

static hs_status walk(hs_proof *proof)
{
    const hs_graph *large = proof->embedding->graphs[HS_LARGE];

    proof->pending = hs_pair_zone_take(&proof->zone, (size_t)large->value_count, sizeof *proof->pending);
    for (int i = 0; i < large->output_count && hs_proof_goes_on(proof); i++) {
        claim_output(proof, i);
        if (proof->failed)
            return hs_error_prefix(proof->err, "output \"%.200s\"",
                                   proof->embedding->port_names[large->input_count + i]);
    }
    for (int i = large->node_count - 1; i >= 0 && hs_proof_goes_on(proof); i--) {
        const hs_node *node = large->nodes[i];

        HS_TRY(hs_compilation_check(proof->err));
        for (int output = 0; output < node->output_count; output++)
            for (const hs_claim *each = proof->pending[node->outputs[output]->id];
                 each && hs_proof_goes_on(proof); each = each->next)
                reduce_claim(proof, each);
        if (proof->failed)
            return hs_node_blame(node, proof->err);
    }
    if (proof->zone.status == HS_TOO_LARGE)
        return hs_fail(proof->err, HS_UNSUPPORTED, "its elements move in too intricate a way to be followed");
    return proof->zone.status == HS_OK ? HS_OK : hs_out_of_memory(proof->err);
}

hs_status hs_prove(const hs_embedding *embedding, hs_premise *premises, hs_error *err)
{
    hs_proof proof = {.embedding = embedding, .premises = premises, .err = err};
    const hs_status status = walk(&proof);

    hs_zone_free(&proof.zone.zone);
    return status;
}
