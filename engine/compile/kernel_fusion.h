/* kernel_fusion.h - finds groups of the engine's nodes that one kernel can run as a single step.
 *
 * Unlike epilogue fusion, this comes after placement, so delegates never see a group, and the graph keeps its
 * nodes. Every member but the last is read only by one other member, so its result needs no memory. */
#ifndef HS_COMPILE_KERNEL_FUSION_H
#define HS_COMPILE_KERNEL_FUSION_H

#include "engine/compile/partition.h"

enum {
    HS_MOST_MEMBERS = 40
};

typedef struct hs_fusion_group {
    const hs_node *members[HS_MOST_MEMBERS]; /* the one that runs last is first */
    int count;
    const int *is_open; /* by value: whether its node is the engine's, and in no group yet */
    hs_zone *zone;
    bool is_out_of_memory;
} hs_fusion_group;

/* Tries to grow `group` from its one member. Returns a node that does the work of all the members, or
 * NULL. */
typedef const hs_node *hs_fusion_pattern(hs_fusion_group *group);

hs_fusion_pattern hs_fuse_attention, hs_fuse_chain, hs_fuse_preactivation, hs_fuse_separable;

/* The node that made `value` if it could become a member, or NULL. */
const hs_node *hs_fusion_group_may_take(const hs_fusion_group *group, const hs_value *value);
/* Adds the node that made `value` to the group and returns it. Returns NULL if it cannot be a member. */
const hs_node *hs_fusion_group_take(hs_fusion_group *group, const hs_value *value);
/* Makes the node that a pattern returns. It copies the attributes and the list of inputs. */
const hs_node *hs_fusion_group_finish(hs_fusion_group *group, const hs_op *op, const void *attrs,
                                      hs_value *const *inputs, int input_count);

/* Sets `fused_node` in the members of each group, and moves them next to the member that runs last. `marks`
 * is as for hs_partition. */
hs_status hs_fuse_kernels(const hs_target *target, hs_candidate *candidates, int count, int *marks,
                          hs_zone *zone, hs_error *err);

#endif
