/* kernel_fusion_chain.c - fuses elementwise ops that feed each other, and the slices that they read, into one
 * step. */
#include "engine/compile/strided_access.h"
#include "engine/kernels/chain.h"

typedef struct chain_draft {
    hs_fusion_group *group;
    hs_chain chain;
    const hs_node *nodes[HS_MOST_LINKS];
    hs_value *inputs[HS_WALK_INPUTS + 2]; /* with room to try one more link */
    int input_count;
} chain_draft;

static int index_of(const chain_draft *draft, const hs_value *value)
{
    int index = 0;

    while (index < draft->input_count && draft->inputs[index] != value)
        index++;
    return index;
}

/* Of two numbers, which only a spent folding budget leaves, the second is read as a tensor. */
static bool is_number(const hs_node *node, int input, double *out)
{
    return (input == 0 || !hs_value_number(node->inputs[0], out)) &&
           hs_value_number(node->inputs[input], out);
}

static void add_link(chain_draft *draft, const hs_node *node)
{
    double number;

    draft->nodes[draft->chain.link_count++] = node;
    for (int i = 0; i < node->input_count; i++)
        if (!is_number(node, i, &number) && index_of(draft, node->inputs[i]) == draft->input_count)
            draft->inputs[draft->input_count++] = node->inputs[i];
}

/* A smaller operand stays an input: as a link it would be computed again for each repeat. */
static bool replace_input(chain_draft *draft, int index)
{
    const hs_value *value = draft->inputs[index];
    const hs_node *node = hs_fusion_group_may_take(draft->group, value);
    chain_draft grown = *draft;

    if (!node || !hs_is_link(node) || draft->chain.link_count == HS_MOST_LINKS ||
        !hs_shape_equal(&value->shape, &draft->nodes[0]->outputs[0]->shape))
        return false;
    grown.inputs[index] = grown.inputs[--grown.input_count];
    add_link(&grown, node);
    if (grown.input_count > HS_WALK_INPUTS)
        return false;
    hs_fusion_group_take(draft->group, value);
    *draft = grown;
    return true;
}

static hs_link_operand operand_of(const chain_draft *draft, const hs_node *node, int input)
{
    double number;

    if (is_number(node, input, &number))
        return (hs_link_operand){.kind = HS_FROM_NUMBER, .number = (float)number};
    for (int index = 0; index < draft->chain.link_count; index++)
        if (draft->nodes[index]->outputs[0] == node->inputs[input])
            return (hs_link_operand){.kind = HS_FROM_LINK, .index = index};
    return (hs_link_operand){.kind = HS_FROM_INPUT, .index = index_of(draft, node->inputs[input])};
}

static void describe_links(chain_draft *draft)
{
    for (int index = 0; index < draft->chain.link_count; index++) {
        const hs_node *node = draft->nodes[index];
        hs_link *link = &draft->chain.links[index];

        link->op = node->op;
        if (hs_is_unary(node->op))
            link->attrs = *(const hs_unary_attrs *)node->attrs;
        for (int i = 0; i < node->input_count; i++)
            link->operands[i] = operand_of(draft, node, i);
    }
}

/* Each piece costs a call for each link, which short ones do not repay. */
static bool has_long_runs(const hs_walk *walk)
{
    const int last = walk->shape.rank - 1;

    for (int i = 0; i < walk->input_count; i++)
        if (walk->strides[i].at[last] > 1)
            return false;
    return last == 0 || walk->shape.dims[last] * walk->shape.dims[last - 1] >= 64;
}

const hs_node *hs_fuse_chain(hs_fusion_group *group)
{
    const hs_shape *shape = &group->members[0]->outputs[0]->shape;
    chain_draft draft = {.group = group};
    hs_strides strides[HS_WALK_INPUTS];
    int working = 0;

    if (!hs_is_link(group->members[0]))
        return NULL;
    add_link(&draft, group->members[0]);
    for (int i = 0; i < draft.input_count;)
        i += !replace_input(&draft, i);
    describe_links(&draft);
    for (int i = 0; i < draft.input_count; i++) {
        hs_strided_access access = hs_strided_access_of(draft.inputs[i], shape);

        while (hs_strided_access_step_back(group, &access, true))
            ;
        draft.inputs[i] = access.value;
        strides[i] = access.strides;
    }
    for (int i = 0; i < group->count; i++)
        working += !(group->members[i]->op->traits & HS_OP_VIEW);
    draft.chain.walk = hs_walk_plan(shape, strides, draft.input_count);
    if (working < 2 || !has_long_runs(&draft.chain.walk))
        return NULL;
    return hs_fusion_group_finish(group, &hs_op_chain, &draft.chain, draft.inputs, draft.input_count);
}
