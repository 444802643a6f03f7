#include "engine/compile/kernel_fusion.h"

#include <stdlib.h>

#include "engine/compile/steps.h"

const hs_node *hs_fusion_group_may_take(const hs_fusion_group *group, const hs_value *value)
{
    const bool is_private = value && group->is_open[value->id] && hs_has_one_user(value);

    return is_private && group->count < HS_MOST_MEMBERS ? value->producer : NULL;
}

const hs_node *hs_fusion_group_take(hs_fusion_group *group, const hs_value *value)
{
    const hs_node *node = hs_fusion_group_may_take(group, value);

    if (node)
        group->members[group->count++] = node;
    return node;
}

const hs_node *hs_fusion_group_finish(hs_fusion_group *group, const hs_op *op, const void *attrs,
                                      hs_value *const *inputs, int input_count)
{
    const hs_node *last = group->members[0];
    const hs_node fused_node = {.op = op,
                                .attrs = hs_zone_copy(group->zone, attrs, op->attrs_size),
                                .name = last->name,
                                .input_count = input_count,
                                .output_count = 1,
                                .inputs =
                                    hs_zone_copy(group->zone, inputs, (size_t)input_count * sizeof *inputs),
                                .outputs = last->outputs};
    const hs_node *copy = fused_node.attrs && fused_node.inputs
                              ? hs_zone_copy(group->zone, &fused_node, sizeof fused_node)
                              : NULL;

    group->is_out_of_memory = !copy;
    return copy;
}

/* The groups' kernels take only FP32, and nothing that is empty. */
static bool may_be_member(const hs_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && hs_value_bytes(node->inputs[i]) == 0)
            return false;
    return node->output_count == 1 && node->outputs[0]->dtype == HS_F32 &&
           hs_value_bytes(node->outputs[0]) > 0;
}

static int by_position(const void *a, const void *b)
{
    const hs_candidate *first = a, *second = b;

    return first->runs_at != second->runs_at ? first->runs_at - second->runs_at
                                             : first->position - second->position;
}

/* An open value's mark is its candidate's index plus 1. */
static hs_status try_pattern(hs_fusion_pattern *pattern, hs_candidate *candidates, int count, int *marks,
                             hs_zone *zone, hs_error *err)
{
    for (int last = count - 1; last >= 0; last--) {
        hs_fusion_group group = {
            .members = {candidates[last].node}, .count = 1, .is_open = marks, .zone = zone};
        const hs_node *fused_node = marks[candidates[last].node->outputs[0]->id] ? pattern(&group) : NULL;

        if (group.is_out_of_memory)
            return hs_out_of_memory(err);
        for (int i = 0; fused_node && i < group.count; i++) {
            int *mark = &marks[group.members[i]->outputs[0]->id];

            candidates[*mark - 1].fused_node = fused_node;
            candidates[*mark - 1].runs_at = last;
            *mark = 0;
        }
    }
    return HS_OK;
}

hs_status hs_fuse_kernels(const hs_target *target, hs_candidate *candidates, int count, int *marks,
                          hs_zone *zone, hs_error *err)
{
    static hs_fusion_pattern *const patterns[] = {hs_fuse_attention, hs_fuse_separable, hs_fuse_preactivation,
                                                  hs_fuse_chain};
    hs_status status = HS_OK;

    if (hs_isa_is_reference())
        return HS_OK;
    for (int i = 0; i < count; i++) {
        candidates[i].runs_at = candidates[i].position = i;
        if (candidates[i].backend == target->backend_count && may_be_member(candidates[i].node))
            marks[candidates[i].node->outputs[0]->id] = i + 1;
    }
    for (size_t i = 0; i < HS_COUNT_OF(patterns) && status == HS_OK; i++)
        status = try_pattern(patterns[i], candidates, count, marks, zone, err);
    hs_clear_marks(candidates, count, marks);
    qsort(candidates, (size_t)count, sizeof *candidates, by_position);
    return status;
}
