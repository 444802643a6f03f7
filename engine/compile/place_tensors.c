/* place_tensors.c - decides where each step's operands live: in the caller's buffers, or in the arena. */
#include "engine/compile/arena.h"
#include "engine/compile/views.h"

/* What is known of one value, and of all that lie in it. */
typedef struct storage {
    hs_place place; /* for the arena, `at` is the index of a buffer until they are laid out */
    int last_use;
    bool has_buffer;
} storage;

typedef struct planner {
    hs_variant *variant;
    hs_view *views;   /* by value */
    storage *records; /* by root */
    hs_extent *buffers;
    size_t buffer_count;
} planner;

static storage *storage_for(const planner *p, const hs_value *value)
{
    return value && !value->constant ? &p->records[p->views[value->id].root] : NULL;
}

static size_t root_bytes(const planner *p, const hs_value *value)
{
    return hs_value_bytes(p->variant->graph->values[p->views[value->id].root]);
}

static bool fills_root(const planner *p, const hs_value *value)
{
    return hs_value_bytes(value) == root_bytes(p, value);
}

static void bind_ports(planner *p)
{
    const hs_graph *graph = p->variant->graph;

    for (int i = 0; i < graph->value_count; i++)
        p->records[i].place.kind = HS_IN_ARENA;
    for (int i = 0; i < graph->input_count; i++)
        storage_for(p, graph->inputs[i])->place = (hs_place){.kind = HS_IN_INPUT, .port = i};
    for (int i = 0; i < graph->output_count; i++)
        p->records[p->views[graph->outputs[i]->id].root].place = (hs_place){.kind = HS_IN_OUTPUT, .port = i};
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
                       input->last_use == index && fills_root(p, step->operands[i]);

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
        storage *output = storage_for(p, value);
        const storage *reused = i == 0 && fills_root(p, value) ? find_overwritable(p, step, index) : NULL;

        if (output->place.kind != HS_IN_ARENA || output->has_buffer)
            continue;
        output->has_buffer = true;
        output->place.at = reused ? reused->place.at : add_buffer(p, root_bytes(p, value), index);
        p->buffers[output->place.at].last = output->last_use;
    }
    step->scratch_at = step->needs.scratch_bytes > 0 ? add_buffer(p, step->needs.scratch_bytes, index) : 0;
}

static int operand_count(const hs_draft_step *step)
{
    return step->call.input_count + step->call.output_count;
}

static hs_status resolve(const planner *p, hs_draft_step *step, hs_error *err)
{
    size_t *pitches = NULL;

    for (int i = 0; i < operand_count(step); i++) {
        const storage *operand = storage_for(p, step->operands[i]);

        if (!operand)
            continue;

        const hs_view *view = &p->views[step->operands[i]->id];
        hs_place *place = &step->places[i];

        *place = operand->place;
        place->at = (place->kind == HS_IN_ARENA ? p->buffers[place->at].offset : 0) + view->offset;
        if (view->pitch == 0)
            continue;
        pitches =
            pitches ? pitches : hs_zone_new(&p->variant->draft->zone, size_t, (size_t)operand_count(step));
        if (!pitches)
            return hs_out_of_memory(err);
        pitches[i] = view->pitch;
    }
    step->call.pitches = pitches;
    step->scratch_at = p->buffers[step->scratch_at].offset;
    return HS_OK;
}

static hs_status place_all(planner *p, hs_zone *temporary, hs_error *err)
{
    hs_variant *variant = p->variant;
    const size_t values = (size_t)variant->graph->value_count;
    const int steps = variant->draft->step_count;

    p->views = hs_zone_new(temporary, hs_view, values);
    p->records = hs_zone_new(temporary, storage, values);
    p->buffers = hs_zone_new(temporary, hs_extent, values + (size_t)steps);
    if (!p->views || !p->records || !p->buffers)
        return hs_out_of_memory(err);
    HS_TRY(hs_find_views(variant, temporary, p->views, err));
    bind_ports(p);
    for (int i = 0; i < steps; i++) {
        for (int k = 0; k < operand_count(&variant->draft->steps[i]); k++) {
            storage *operand = storage_for(p, variant->draft->steps[i].operands[k]);

            if (operand)
                operand->last_use = i;
        }
    }
    for (int i = 0; i < steps; i++)
        assign_buffers(p, &variant->draft->steps[i], i);
    HS_TRY(hs_plan_arena(p->buffers, p->buffer_count, &variant->info.arena_bytes, err));
    for (int i = 0; i < steps; i++)
        HS_TRY(resolve(p, &variant->draft->steps[i], err));
    return HS_OK;
}

hs_status hs_place_tensors(hs_variant *variant, hs_error *err)
{
    hs_zone temporary = {0};
    const hs_status status = place_all(&(planner){.variant = variant}, &temporary, err);

    hs_zone_free(&temporary);
    return status;
}
