#include "engine/analysis/claim.h"

#include <string.h>

#include "engine/ops/matmul.h"

void hs_give_up(hs_proof *proof, const char *format, ...)
{
    va_list args;

    if (!hs_proof_goes_on(proof))
        return;
    va_start(args, format);
    hs_error_vset(proof->err, HS_UNSUPPORTED, format, args);
    va_end(args);
    proof->failed = true;
}

const void *hs_proof_read(hs_proof *proof, const hs_value *constant)
{
    const void *data = NULL;

    if (hs_proof_goes_on(proof) && hs_constant_read(constant->constant, &data, proof->err) != HS_OK)
        proof->failed = true;
    return hs_proof_goes_on(proof) ? data : NULL;
}

hs_claim hs_claim_on_side(hs_proof *proof, const hs_claim *claim, hs_side side)
{
    return (hs_claim){.values = {claim->values[side], claim->values[side]},
                      .pairs = hs_pairs_of_side(&proof->zone, &claim->pairs, side)};
}

bool hs_made_alike(const hs_claim *claim)
{
    const hs_node *a = hs_claim_node(claim, HS_SMALL), *b = hs_claim_node(claim, HS_LARGE);
    bool alike =
        a && b && a->op == b->op && a->input_count == b->input_count && a->output_count == b->output_count;

    for (int i = 0; alike && i < a->output_count; i++)
        alike = (a->outputs[i] == claim->values[HS_SMALL]) == (b->outputs[i] == claim->values[HS_LARGE]);
    for (int i = 0; alike && i < a->input_count; i++) {
        const hs_value *x = a->inputs[i], *y = b->inputs[i];

        alike = x && y ? x->dtype == y->dtype && x->shape.rank == y->shape.rank : x == y;
    }
    return alike;
}

bool hs_same_attrs(const hs_claim *claim, const char *ignored)
{
    const hs_node *a = hs_claim_node(claim, HS_SMALL), *b = hs_claim_node(claim, HS_LARGE);

    for (const hs_attr *attr = a->op->attrs; attr && attr->name; attr++)
        if (!(ignored && strncmp(attr->name, ignored, strlen(ignored)) == 0) &&
            !hs_attr_equal(attr, a->attrs, b->attrs))
            return false;
    return true;
}

hs_axis_map hs_axis_map_of(int shift, unsigned whole)
{
    hs_axis_map map;

    for (int axis = 0; axis < HS_MAX_RANK; axis++)
        map.at[axis] = whole & HS_BIT(axis) ? HS_WHOLE_AXIS : axis + shift;
    return map;
}

static hs_track broadcast_from(hs_proof *proof, const hs_track *result, const hs_claim *operand, int axis)
{
    const bool small_moves = hs_claim_size(operand, HS_SMALL, axis) != 1,
               large_moves = hs_claim_size(operand, HS_LARGE, axis) != 1;
    hs_track track = {0};

    if (small_moves == large_moves)
        return small_moves ? *result : hs_track_of(&proof->zone, 0, 0, 1);
    for (const hs_segment *each = result->at; each < result->at + result->count; each++)
        for (int64_t i = 0; i < each->count && hs_proof_goes_on(proof); i++)
            hs_track_add(&proof->zone, &track, small_moves ? each->start[HS_SMALL] + i : 0,
                         large_moves ? each->start[HS_LARGE] + i : 0, 1);
    hs_track_finish(&track);
    return track;
}

hs_claim hs_claim_on_operand(hs_proof *proof, const hs_claim *claim, int operand, hs_axis_map map)
{
    hs_claim result = {.values = {hs_claim_node(claim, HS_SMALL)->inputs[operand],
                                  hs_claim_node(claim, HS_LARGE)->inputs[operand]}};

    result.pairs.rank = result.values[HS_SMALL]->shape.rank;
    for (int axis = 0; axis < result.pairs.rank; axis++)
        result.pairs.axes[axis] =
            map.at[axis] == HS_WHOLE_AXIS
                ? hs_track_of(
                      &proof->zone, 0, 0,
                      HS_MIN(hs_claim_size(&result, HS_SMALL, axis), hs_claim_size(&result, HS_LARGE, axis)))
                : broadcast_from(proof, &claim->pairs.axes[map.at[axis]], &result, axis);
    return result;
}

hs_claim hs_claim_on_broadcast(hs_proof *proof, const hs_claim *claim, int operand)
{
    const int shift = claim->pairs.rank - hs_claim_node(claim, HS_SMALL)->inputs[operand]->shape.rank;

    /* An operand of higher rank has one element, as a scale may. */
    return hs_claim_on_operand(proof, claim, operand, hs_axis_map_of(shift, shift < 0 ? ~0U : 0));
}

hs_claim hs_claim_on_factor(hs_proof *proof, const hs_claim *claim, int operand, int *out_summed_axis)
{
    const hs_node *node = hs_claim_node(claim, HS_SMALL);
    const bool has_rows = node->inputs[0]->shape.rank > 1, has_columns = node->inputs[1]->shape.rank > 1;
    const bool sums_last = operand == 0 || ((const hs_matmul_attrs *)node->attrs)->transpose_b;
    const int rank = node->inputs[operand]->shape.rank,
              batch_rank = claim->pairs.rank - has_rows - has_columns;
    hs_axis_map map = hs_axis_map_of(batch_rank - (rank - 2), 0);

    *out_summed_axis = sums_last || rank == 1 ? rank - 1 : rank - 2;
    if (rank > 1)
        map.at[sums_last ? rank - 2 : rank - 1] = operand == 0 ? batch_rank : claim->pairs.rank - 1;
    map.at[*out_summed_axis] = HS_WHOLE_AXIS;
    return hs_claim_on_operand(proof, claim, operand, map);
}
