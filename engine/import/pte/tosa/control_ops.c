/* control_ops.c - TOSA's branches and loops, and the ops that only name a tensor. */
#include "engine/import/pte/lifter.h"
#include "engine/import/pte/tosa/block.h"
#include "engine/ops/control.h"

enum {
    REGION_NAME
};

static hs_value *identity(hs_tosa_node *n)
{
    return n->in[0];
}

static hs_fb find_region(hs_tosa_blob *blob, hs_builder *b, hs_fb_text name)
{
    for (size_t i = 0; i < blob->regions.count && hs_tosa_spend(blob, b, 1 + name.size / 64); i++)
        if (hs_fb_text_equal(hs_fb_string(hs_fb_table_at(blob->regions, i), REGION_NAME), name))
            return hs_fb_table_at(blob->regions, i);
    return (hs_fb){0};
}

typedef struct values {
    hs_value **at;
    int count;
} values;

/* Lifts the region that an attribute names into `b`. The two lists may be the same. */
static void call_region(hs_tosa_node *n, int slot, hs_builder *b, values arguments, values results)
{
    const hs_fb_text name = hs_fb_string(n->attrs, slot);
    const bool had_failed = b->failed;
    hs_tosa_block block;

    if (n->block->depth == HS_PTE_MAX_NESTING)
        hs_builder_fail(b, HS_UNSUPPORTED, "branches and loops are nested more than %d deep",
                        HS_PTE_MAX_NESTING);
    hs_tosa_open(&block, n->block->blob, b, find_region(n->block->blob, b, name), n->block->depth + 1);
    if (block.inputs.count != (size_t)arguments.count || block.outputs.count != (size_t)results.count)
        hs_builder_fail(b, HS_INVALID, "it has %zu input(s) and %zu output(s), where %d and %d are due",
                        block.inputs.count, block.outputs.count, arguments.count, results.count);
    for (int i = 0; i < arguments.count; i++)
        hs_tosa_store(&block, hs_fb_string_at(block.inputs, (size_t)i), arguments.at[i]);
    hs_tosa_lift(&block);
    for (int i = 0; i < results.count; i++)
        results.at[i] = hs_tosa_load(&block, hs_fb_string_at(block.outputs, (size_t)i));
    hs_zone_free(&block.zone);
    if (b->failed && !had_failed)
        hs_error_prefix(b->err, "region \"%.*s\"", HS_FB_TEXT(name));
}

/* Room for the node's inputs as a region sees them. NULL fails the builder. */
static hs_value **make_room(hs_tosa_node *n)
{
    hs_value **room = hs_zone_new(&n->block->zone, hs_value *, (size_t)n->input_count);

    if (!room)
        hs_builder_out_of_memory(n->b);
    return room;
}

static hs_value *branch(hs_tosa_node *n)
{
    const values arguments = {make_room(n), n->input_count - 1}, results = {n->out, n->output_count};
    hs_nested_builder branches[2];

    if (!arguments.at)
        return NULL;
    for (int side = 0; side < 2; side++) {
        hs_nested_builder *nested = &branches[side];

        hs_nested_builder_open(nested, n->b);
        for (int i = 0; i < arguments.count; i++)
            arguments.at[i] = hs_nested_builder_capture(nested, n->in[1 + i]);
        call_region(n, side, &nested->b, arguments, results);
        for (int i = 0; i < results.count; i++)
            hs_nested_builder_output(nested, results.at[i]);
        n->b->failed |= nested->b.failed;
    }
    hs_if_close(branches, n->block->blob->call->lifter->subgraphs, n->in[0], n->output_count, n->out);
    return n->out[0];
}

static hs_value *loop(hs_tosa_node *n)
{
    enum {
        CONDITION,
        BODY
    };
    const values carried = {make_room(n), n->input_count};
    hs_value *goes_on, *unused;
    hs_nested_builder nested;

    if (!carried.at || n->output_count != n->input_count)
        return hs_builder_fail(n->b, HS_INVALID, "it must have as many outputs as inputs");
    call_region(n, CONDITION, n->b, (values){n->in, n->input_count}, (values){&goes_on, 1});
    hs_loop_open(&nested, n->b, hs_aten_int(n->b, INT64_MAX), goes_on, &unused);
    for (int i = 0; i < carried.count; i++)
        carried.at[i] = hs_nested_builder_input(&nested, n->in[i]);
    call_region(n, BODY, &nested.b, carried, carried);
    call_region(n, CONDITION, &nested.b, carried, (values){&goes_on, 1});
    hs_nested_builder_output(&nested, goes_on);
    for (int i = 0; i < carried.count; i++)
        hs_nested_builder_output(&nested, carried.at[i]);
    hs_loop_close(&nested, n->block->blob->call->lifter->subgraphs, carried.count, NULL, 0, n->out);
    return n->out[0];
}

static const char in_main_block[] = "Not in a branch or a loop. A variable is state, as a mutable buffer is";

static const hs_tosa_op ops[] = {
    {"COND_IF", branch, HS_TOSA_ANY_COUNT},
    {"CONST", NULL, 0},
    {"IDENTITY", identity, 1},
    {"VARIABLE", NULL, 0, 0, in_main_block},
    {"VARIABLE_READ", identity, 1, 0, in_main_block},
    {"VARIABLE_WRITE", identity, 1, 0, in_main_block},
    {"WHILE_LOOP", loop, HS_TOSA_ANY_COUNT},
    {0},
};

const hs_tosa_family hs_tosa_control_ops = {.title = "Data and control flow", .ops = ops};
