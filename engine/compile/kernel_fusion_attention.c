/* kernel_fusion_attention.c - fuses attention into one step. The splitting and merging of its heads become
 * strides. */
#include "engine/compile/attention_pattern.h"
#include "engine/compile/strided_access.h"
#include "engine/kernels/attention.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/scatter.h"
#include "engine/ops/strided.h"

/* The matrices of `operand`, one for each position in the leading axes of `result`. */
static hs_strided_access matrices_of(hs_value *operand, hs_shape result)
{
    for (int back = 1; back <= 2; back++)
        result.dims[result.rank - back] = operand->shape.dims[operand->shape.rank - back];
    return hs_strided_access_of(operand, &result);
}

/* Exporters often scale the queries and the keys, where they could have scaled the scores. */
static bool take_factor(hs_fusion_group *group, hs_strided_access *access, float *scale)
{
    double factor;
    hs_value *unscaled = scale && *scale == 1 && hs_fusion_group_may_take(group, access->value)
                             ? hs_less_number_factor(access->value, &factor)
                             : NULL;

    if (!unscaled)
        return false;
    hs_fusion_group_take(group, access->value);
    access->value = unscaled;
    *scale = (float)factor;
    return true;
}

static void go_to_source(hs_fusion_group *group, hs_strided_access *access, bool keeps_rows, float *scale)
{
    while (hs_strided_access_step_back(group, access, keeps_rows) || take_factor(group, access, scale))
        ;
}

/* Gives the last product. Where a transpose follows it, the strides are those of its result in that one's. */
static const hs_node *find_weighting(hs_fusion_group *group, hs_strides *out)
{
    const hs_node *last = group->members[0];
    const hs_shape *shape = &last->outputs[0]->shape;
    const hs_strides dense = *out = hs_dense_strides(shape);

    if (last->op != &hs_op_transpose)
        return last;

    const hs_ints perm = hs_transpose_perm(last->attrs, shape->rank);

    for (int axis = 0; axis < shape->rank; axis++)
        out->at[perm.at[axis]] = dense.at[axis];
    return shape->rank > 0 && out->at[shape->rank - 1] == 1 ? hs_fusion_group_take(group, last->inputs[0])
                                                            : NULL;
}

/* The strides of a product's second operand, along its depth and then its columns. */
static hs_strides as_multiplied(const hs_node *product, const hs_strided_access *operand)
{
    const int last = operand->shape.rank - 1;
    hs_strides strides = operand->strides;

    if (((const hs_matmul_attrs *)product->attrs)->transpose_b) {
        strides.at[last] = operand->strides.at[last - 1];
        strides.at[last - 1] = operand->strides.at[last];
    }
    return strides;
}

static bool is_cache(const hs_value *keys)
{
    while (keys->producer && keys->producer->op->traits & HS_OP_VIEW)
        keys = keys->producer->inputs[0];
    return hs_made_by(keys, &hs_op_write_cache) || hs_made_by(keys, &hs_op_scatter_nd) ||
           hs_made_by(keys, &hs_op_scatter_elements);
}

const hs_node *hs_fuse_attention(hs_fusion_group *group)
{
    hs_tiled_attention attrs = {.q_scale = 1, .k_scale = 1};
    const hs_node *weighting = find_weighting(group, &attrs.y);
    hs_attention_pattern found;

    if (!weighting || !hs_find_attention(weighting, &found))
        return NULL;
    for (int i = 0; i < found.between_count; i++)
        if (!hs_fusion_group_take(group, found.between[i]))
            return NULL;

    const hs_shape *result = &weighting->outputs[0]->shape;
    const hs_shape scores = matrices_of(weighting->inputs[0], *result).shape;
    const int last = result->rank - 1;
    hs_strided_access q = matrices_of(found.product->inputs[0], *result),
                      k = matrices_of(found.product->inputs[1], *result);
    hs_strided_access v = matrices_of(weighting->inputs[1], *result);

    for (int i = 0; i < HS_MOST_ATTENTION_BIASES && found.biases[i]; i++) {
        attrs.biases[i] = hs_strided_access_of(found.biases[i], &scores).strides;
        if (attrs.biases[i].at[last] == 0 && scores.dims[last] > 1)
            return NULL;
    }
    attrs.softmax = found.attrs;
    go_to_source(group, &q, true, &attrs.q_scale);
    go_to_source(group, &k, false, &attrs.k_scale);
    go_to_source(group, &v, false, NULL);
    /* An expansion may repeat one element along the depth, but the tiles read it as a row. */
    if (q.strides.at[last] == 0 && q.shape.dims[last] > 1)
        return NULL;
    attrs.reads_cache = is_cache(k.value);
    attrs.scores = scores;
    attrs.depth = (size_t)q.shape.dims[last];
    attrs.width = (size_t)result->dims[last];
    attrs.q = q.strides;
    attrs.k = as_multiplied(found.product, &k);
    attrs.v = as_multiplied(weighting, &v);
    return hs_fusion_group_finish(group, &hs_op_tiled_attention, &attrs,
                                  (hs_value *[]){q.value, k.value, v.value, found.biases[0], found.biases[1]},
                                  5);
}
