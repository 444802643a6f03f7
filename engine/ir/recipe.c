#include "engine/ir/recipe.h"

#include <string.h>

#include "engine/base/block.h"
#include "engine/base/budget.h"
#include "engine/ir/fold.h"

enum {
    MOST_INPUTS = 6,
    DEEPEST = 8,
};

static int depth_after(const hs_node *node)
{
    int depth = 0;

    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            depth = HS_MAX(depth, hs_constant_recipe_depth(node->inputs[i]->constant));
    return depth + 1;
}

bool hs_deserves_recipe(const hs_node *node, const hs_tensor *result)
{
    const bool decodes = node->op->traits & HS_OP_DECODES;

    if (node->output_count != 1 || node->input_count > MOST_INPUTS || hs_shape_count(&result->shape) <= 1 ||
        node->op->traits & HS_OP_READS_NO_DATA || depth_after(node) > DEEPEST)
        return false;
    if (!decodes && !node->op->source_strides && !(node->op->traits & HS_OP_REARRANGES))
        return false;

    const hs_value *first = node->inputs[0];
    const size_t bytes = hs_tensor_bytes(result);

    /* Each of many small slices would compute the whole. */
    if (hs_constant_recipe_depth(first->constant) > 0)
        return bytes >= hs_value_bytes(first) / 4;
    /* Shapes are computed in INT32 and INT64. */
    return decodes && hs_dtype_size(first->dtype) <= 2 && bytes > hs_value_bytes(first);
}

hs_recipe *hs_recipe_create(const hs_node *node, const hs_tensor *result)
{
    const size_t attrs_room = hs_round_up(node->op->attrs_size, alignof(hs_ingredient));
    hs_recipe *recipe =
        hs_counted_array(1, sizeof *recipe + attrs_room + (size_t)node->input_count * sizeof(hs_ingredient));

    if (!recipe)
        return NULL;
    *recipe = (hs_recipe){.references = 1,
                          .op = node->op,
                          .depth = depth_after(node),
                          .input_count = node->input_count,
                          .result = {.dtype = result->dtype, .shape = result->shape},
                          .inputs = (void *)(recipe->attrs + attrs_room)};
    if (node->op->attrs_size > 0)
        memcpy(recipe->attrs, node->attrs, node->op->attrs_size);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            recipe->inputs[i] =
                (hs_ingredient){.like = {.dtype = node->inputs[i]->dtype, .shape = node->inputs[i]->shape},
                                .constant = hs_constant_retain(node->inputs[i]->constant)};
    return recipe;
}

hs_recipe *hs_recipe_retain(hs_recipe *recipe)
{
    recipe->references++;
    return recipe;
}

void hs_recipe_release(hs_recipe *recipe)
{
    if (!recipe || --recipe->references > 0)
        return;
    for (int i = 0; i < recipe->input_count; i++)
        hs_constant_release(recipe->inputs[i].constant);
    hs_counted_free(recipe);
}

hs_status hs_recipe_compute(const hs_recipe *recipe, void *out, hs_error *err)
{
    hs_tensor inputs[MOST_INPUTS], result = recipe->result;
    hs_loan loans[MOST_INPUTS] = {0};
    hs_status status = HS_OK;

    result.data = out;
    for (int i = 0; i < recipe->input_count && status == HS_OK; i++) {
        if (recipe->inputs[i].constant)
            status = hs_constant_borrow(recipe->inputs[i].constant, &loans[i], err);
        inputs[i] = recipe->inputs[i].like;
        inputs[i].data = (void *)loans[i].data;
    }
    if (status == HS_OK)
        status = hs_compute_ahead(&(hs_call){.op = recipe->op,
                                             .attrs = recipe->attrs,
                                             .input_count = recipe->input_count,
                                             .output_count = 1,
                                             .in = inputs,
                                             .out = &result,
                                             .team.threads = 1},
                                  err);
    for (int i = 0; i < recipe->input_count; i++)
        hs_loan_end(&loans[i]);
    return status;
}

static const hs_node *as_node(hs_builder *b, const hs_recipe *recipe, hs_constant *made)
{
    hs_zone *zone = &b->graph->zone;
    hs_value **operands = hs_zone_new(zone, hs_value *, (size_t)recipe->input_count + 1);
    const void *attrs = hs_zone_copy(zone, recipe->attrs, recipe->op->attrs_size);
    hs_node *node = hs_zone_new(zone, hs_node, 1);

    if (!operands || !attrs || !node) {
        hs_builder_out_of_memory(b);
        return NULL;
    }
    for (int i = 0; i < recipe->input_count; i++) {
        const hs_ingredient *input = &recipe->inputs[i];

        if (input->constant)
            operands[i] = hs_emit_constant(b, input->like.dtype, &input->like.shape, input->constant);
    }
    operands[recipe->input_count] = hs_emit_constant(b, recipe->result.dtype, &recipe->result.shape, made);
    *node = (hs_node){.op = recipe->op,
                      .attrs = attrs,
                      .name = b->name,
                      .input_count = recipe->input_count,
                      .output_count = 1,
                      .inputs = operands,
                      .outputs = operands + recipe->input_count};
    return b->failed ? NULL : node;
}

const hs_node *hs_unfold(hs_builder *b, const hs_value *value)
{
    hs_recipe *recipe = !b->failed && value && value->constant ? hs_constant_recipe(value->constant) : NULL;
    const hs_node *node = recipe ? as_node(b, recipe, value->constant) : NULL;

    hs_recipe_release(recipe);
    return node;
}
