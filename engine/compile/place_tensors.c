/* place_tensors.c - decides where each step's operands live: in the caller's buffers, or in the arena. */
#include "engine/compile/arena.h"
#include "engine/compile/variant.h"

/* What is known of one value. A view shares the record of the value that it looks at. */
typedef struct storage {
    hs_place place; /* for the arena, `at` is the index of a buffer until they are laid out */
    int last_use;
} storage;

typedef struct planner {
    hs_variant *variant;
    storage **storage_of; /* by value */
    hs_extent *buffers;
    size_t buffer_count;
} planner;

static storage *storage_for(const planner *p, const hs_value *value)
{
    return value && !value->constant ? p->storage_of[value->id] : NULL;
}

static void share_and_bind(planner *p, storage *records)
{
    const hs_graph *graph = p->variant->graph;

    for (int i = 0; i < graph->value_count; i++) {
        records[i].place.kind = HS_IN_ARENA;
        p->storage_of[i] = &records[i];
    }
    for (int i = 0; i < graph->node_count; i++) {
        const hs_node *node = graph->nodes[i];

        if (node->op->traits & HS_OP_VIEW && p->variant->info.nodes[i].step < 0)
            p->storage_of[node->outputs[0]->id] = p->storage_of[node->inputs[0]->id];
    }
    for (int i = 0; i < graph->input_count; i++)
        storage_for(p, graph->inputs[i])->place = (hs_place){.kind = HS_IN_INPUT, .at = (size_t)i};
    for (int i = 0; i < graph->output_count; i++)
        p->storage_of[graph->outputs[i]->id]->place = (hs_place){.kind = HS_IN_OUTPUT, .at = (size_t)i};
}

static size_t add_buffer(planner *p, size_t bytes, int step)
{
    p->buffers[p->buffer_count] = (hs_extent){.bytes = bytes, .first = step, .last = step};
    return p->buffer_count++;
}

/* An input that this step is the last to read, and reads only in the way that lets it write there too. */
static const storage *find_overwritable(const planner *p, const hs_draft_step *step, int index)
{
    for (int i = 0; i < HS_MIN(step->call.input_count, 32); i++) {
        const storage *input = storage_for(p, step->operands[i]);
        bool is_free = step->needs.may_overwrite & HS_BIT(i) && input && input->place.kind == HS_IN_ARENA &&
                       input->last_use == index;

        for (int k = 0; k < step->call.input_count && is_free; k++)
            is_free = k == i || storage_for(p, step->operands[k]) != input;
        if (is_free)
            return input;
    }
    return NULL;
}

static void assign_buffers(planner *p, hs_draft_step *step, int index)
{
    for (int i = 0; i < step->call.output_count; i++) {
        const hs_value *value = step->operands[step->call.input_count + i];
        storage *output = p->storage_of[value->id];
        const storage *reused = i == 0 ? find_overwritable(p, step, index) : NULL;

        if (output->place.kind != HS_IN_ARENA)
            continue;
        output->place.at = reused ? reused->place.at : add_buffer(p, hs_value_bytes(value), index);
        p->buffers[output->place.at].last = HS_MAX(output->last_use, index);
    }
    step->scratch_at = step->needs.scratch_bytes > 0 ? add_buffer(p, step->needs.scratch_bytes, index) : 0;
}

static void resolve(const planner *p, hs_draft_step *step)
{
    for (int i = 0; i < step->call.input_count + step->call.output_count; i++) {
        const storage *operand = storage_for(p, step->operands[i]);

        if (operand)
            step->places[i] = operand->place;
        if (step->places[i].kind == HS_IN_ARENA)
            step->places[i].at = p->buffers[step->places[i].at].offset;
    }
    step->scratch_at = p->buffers[step->scratch_at].offset;
}

static hs_status place_all(planner *p, hs_zone *temporary, hs_error *err)
{
    hs_variant *variant = p->variant;
    const size_t values = (size_t)variant->graph->value_count;
    const int steps = variant->draft->step_count;
    storage *records = hs_zone_new(temporary, storage, values);

    p->storage_of = hs_zone_new(temporary, storage *, values);
    p->buffers = hs_zone_new(temporary, hs_extent, values + (size_t)steps);
    if (!records || !p->storage_of || !p->buffers)
        return hs_out_of_memory(err);
    share_and_bind(p, records);
    for (int i = 0; i < steps; i++) {
        for (int k = 0; k < variant->draft->steps[i].call.input_count; k++) {
            storage *input = storage_for(p, variant->draft->steps[i].operands[k]);

            if (input)
                input->last_use = i;
        }
    }
    for (int i = 0; i < steps; i++)
        assign_buffers(p, &variant->draft->steps[i], i);
    HS_TRY(hs_plan_arena(p->buffers, p->buffer_count, &variant->info.arena_bytes, err));
    for (int i = 0; i < steps; i++)
        resolve(p, &variant->draft->steps[i]);
    return HS_OK;
}

hs_status hs_place_tensors(hs_variant *variant, hs_error *err)
{
    hs_zone temporary = {0};
    const hs_status status = place_all(&(planner){.variant = variant}, &temporary, err);

    hs_zone_free(&temporary);
    return status;
}
