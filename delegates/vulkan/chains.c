#include "delegates/vulkan/chains.h"

#include "delegates/vulkan/copies.h"

typedef struct chain {
    hs_vk_job job;
    const hs_value *operands[HS_VK_INPUTS];
    int length, operand_count;
} chain;

static int count_inputs(const hs_vk_lowering *l, const hs_node *node)
{
    int count = 0;

    while (count < 3 && l->host->input(node, count))
        count++;
    return count;
}

static bool may_follow(const hs_vk_link *link)
{
    return link->shader == &hs_vk_map_reals_shader && link->function >= HS_VK_ADD &&
           link->function <= HS_VK_MUL;
}

/* The link before this one, or NULL. It is computed for each element of the result, so it must have as many.
 */
static const hs_vk_link *find_earlier(const hs_vk_lowering *l, const hs_vk_link *link, int *out_side)
{
    const int64_t count = hs_vk_count(l->host->shape(l->host->output(link->node, 0)));

    if (!l->slots || !may_follow(link))
        return NULL;
    for (int side = 0; side < count_inputs(l, link->node); side++) {
        const hs_value *value = l->host->input(link->node, side);
        const hs_vk_slot *slot = &l->slots[l->host->id(value)];

        *out_side = side;
        if (slot->deferred.node && hs_vk_count(l->host->shape(value)) == count)
            return &slot->deferred;
    }
    return NULL;
}

/* Adds the links up to this one, given the operands that the later ones have left room for. */
static void add_links(const hs_vk_lowering *l, const hs_vk_link *link, int room, chain *c)
{
    int side = 0;
    const hs_vk_link *earlier = find_earlier(l, link, &side);
    int32_t function = link->function;

    if (earlier && count_inputs(l, earlier->node) < room) {
        add_links(l, earlier, room - 1, c);
        c->operands[c->operand_count++] = l->host->input(link->node, 1 - side);
        function = function == HS_VK_SUB && side == 1 ? HS_VK_SUB_FROM : function;
    } else {
        for (int i = 0; i < count_inputs(l, link->node); i++)
            c->operands[c->operand_count++] = l->host->input(link->node, i);
        c->job.sizes.map.alpha = link->alpha;
        c->job.sizes.map.beta = link->beta;
    }
    c->job.constants.function |= function << (HS_VK_LINK_BITS * c->length++);
}

static hs_vk_walk walk_through(const hs_vk_view *views, int count)
{
    hs_vk_strides strides[HS_VK_INPUTS];

    for (int i = 0; i < count; i++)
        strides[i] = views[i].strides;
    return hs_vk_walk_of(&views->shape, strides, count);
}

static hs_status bind_operands(hs_vk_lowering *l, const hs_shape *shape, chain *c)
{
    hs_vk_map *map = &c->job.sizes.map;
    hs_vk_view views[HS_VK_INPUTS] = {0};

    for (int i = 0; i < c->operand_count; i++) {
        HS_TRY(hs_vk_view_of(l, c->operands[i], &views[i]));
        views[i] = hs_vk_broadcast(&views[i], shape);
    }
    for (int i = 0; walk_through(views, c->operand_count).rank > (int)HS_COUNT_OF(map->dims); i++)
        HS_TRY(hs_vk_make_dense(l, &views[i]));

    const hs_vk_walk walk = walk_through(views, c->operand_count);

    HS_VK_FILL_LIST(map->dims, walk.dims);
    for (int i = 0; i < c->operand_count; i++) {
        /* A dense tensor's last quad may end in anything, which an integer op would take for a fault. */
        const bool is_whole =
            hs_vk_is_dense(&views[i]) && views[i].offset % 4 == 0 && !c->job.shader->finds_faults;

        c->job.inputs[i].tensor = views[i].tensor;
        map->offsets[i] = (int32_t)views[i].offset;
        map->quad_inputs |= (is_whole || hs_vk_walks_quads(&walk, i, views[i].offset)) << i;
        memcpy(&map->strides[i * HS_COUNT_OF(map->dims)], walk.strides[i], sizeof map->dims);
    }
    return HS_OK;
}

static hs_status emit_chain(hs_vk_lowering *l, const hs_vk_link *last)
{
    const hs_value *result = l->host->output(last->node, 0);
    const hs_shape *shape = l->host->shape(result);
    const char *reader = l->op;
    chain c = {.job = {.shader = last->shader,
                       .sizes.map.count = (int32_t)hs_vk_count(shape),
                       .workgroups = hs_vk_workgroups_for(hs_vk_divide_up(hs_vk_count(shape), 4))}};
    hs_vk_view view;

    l->op = l->host->op(last->node);
    add_links(l, last, HS_VK_INPUTS, &c);
    HS_TRY(bind_operands(l, shape, &c));
    HS_TRY(hs_vk_add_tensor(l, shape, &view));
    hs_vk_define(l, result, &view);
    c.job.output = hs_vk_bind(&view);
    HS_TRY(hs_vk_emit(l, &c.job));
    l->op = reader;
    return HS_OK;
}

hs_status hs_vk_emit_deferred(hs_vk_lowering *l, const hs_value *value)
{
    hs_vk_link *deferred = &l->slots[l->host->id(value)].deferred, link = *deferred;

    deferred->node = NULL;
    return emit_chain(l, &link);
}

hs_status hs_vk_emit_map(hs_vk_lowering *l, hs_vk_link link)
{
    link.node = l->node;
    link.depth = 1;
    for (int i = 0; l->slots && i < count_inputs(l, l->node); i++) {
        const hs_vk_link *earlier = &l->slots[l->host->id(hs_vk_input(l, i))].deferred;

        if (earlier->node && may_follow(&link))
            link.depth = MAX(link.depth, earlier->depth + 1);
        else if (earlier->node)
            HS_TRY(hs_vk_emit_deferred(l, hs_vk_input(l, i)));
    }
    if (!l->slots || link.shader != &hs_vk_map_reals_shader || link.depth == HS_VK_CHAIN_LENGTH ||
        !hs_vk_only_reader(l, hs_vk_output(l)))
        return emit_chain(l, &link);
    l->slots[l->host->id(hs_vk_output(l))].deferred = link;
    return HS_OK;
}
