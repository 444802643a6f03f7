#include "engine/compile/strided_access.h"

#include "engine/ops/axes.h"

hs_strided_access hs_strided_access_of(hs_value *value, const hs_shape *shape)
{
    return (hs_strided_access){
        .value = value, .shape = *shape, .strides = hs_broadcast_strides(&value->shape, shape)};
}

/* `source` places the elements of the access's value in another. This fails if one of the access's axes runs
 * across several of the value's, or backwards. */
static bool compose(const hs_strided_access *access, const hs_strides *source, hs_strides *out)
{
    const hs_shape *shape = &access->value->shape;
    const hs_strides dense = hs_dense_strides(shape);
    int64_t furthest[HS_MAX_RANK] = {0};

    *out = (hs_strides){.offset = (ptrdiff_t)hs_locate((size_t)access->strides.offset, shape, source)};
    for (int axis = 0; axis < shape->rank; axis++)
        furthest[axis] = access->strides.offset / dense.at[axis] % shape->dims[axis];
    for (int i = 0; i < access->shape.rank; i++) {
        const ptrdiff_t stride = access->strides.at[i];
        int axis = 0;

        if (access->shape.dims[i] == 1 || stride == 0)
            continue;
        while (dense.at[axis] > stride)
            axis++;
        furthest[axis] += stride / dense.at[axis] * (access->shape.dims[i] - 1);
        if (stride % dense.at[axis] != 0 || furthest[axis] >= shape->dims[axis] || source->at[axis] < 0)
            return false;
        out->at[i] = stride / dense.at[axis] * source->at[axis];
    }
    return true;
}

bool hs_strided_access_step_back(hs_fusion_group *group, hs_strided_access *access, bool keeps_rows)
{
    const hs_node *node = hs_fusion_group_may_take(group, access->value);
    const int last = access->shape.rank - 1;
    hs_strides strides = access->strides, source;
    hs_tensor tensors[8];

    if (!node || !(node->op->traits & HS_OP_VIEW || node->op->source_strides) ||
        node->inputs[0]->dtype != access->value->dtype)
        return false;
    if (!(node->op->traits & HS_OP_VIEW)) {
        const hs_call call = hs_node_call(node, tensors);

        node->op->source_strides(&call, &source);
        if (!compose(access, &source, &strides) || (keeps_rows && last >= 0 && strides.at[last] > 1))
            return false;
    }
    hs_fusion_group_take(group, access->value);
    access->value = node->inputs[0];
    access->strides = strides;
    return true;
}
