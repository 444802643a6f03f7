/* state_match.c - finds or compiles the variant for a state's next run. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "engine/ir/compilation.h"
#include "engine/ops/scatter.h"
#include "engine/runtime/state.h"

enum {
    LEAST_CAPACITY = 64 /* each later one is twice the last */
};

/* Writing in place */

static bool is_whole(const hs_step *step, int operand, const hs_tensor *port)
{
    return step->places[operand].at == 0 &&
           hs_tensor_bytes(&step->plan->call.in[operand]) == hs_tensor_bytes(port);
}

/* The state port that the step gives again with a part replaced, or -1. */
static int updated_port(const hs_variant *variant, const hs_state_layout *layout, const hs_step *step)
{
    const hs_call *call = &step->plan->call;

    if (call->op != &hs_op_write_cache && call->op != &hs_op_scatter_nd &&
        call->op != &hs_op_scatter_elements)
        return -1;

    const hs_place *from = &step->places[0], *to = &step->places[call->input_count];
    const int port = from->port - layout->first_input;

    return from->kind == HS_IN_INPUT && to->kind == HS_IN_OUTPUT && port >= 0 &&
                   port == to->port - layout->first_output &&
                   is_whole(step, 0, &variant->info.inputs[from->port]) &&
                   is_whole(step, call->input_count, &variant->outputs[to->port])
               ? port
               : -1;
}

/* A port is in place if the step that updates it is the last to read it. A delegate's failure would have the
 * engine start again, which only a cache's unfilled places allow. */
static void find_ports_in_place(const hs_variant *variant, const hs_state_layout *layout, hs_state_plan *plan)
{
    plan->first_overwrite = INT_MAX;
    for (int i = 0; i < variant->step_count && !variant->late; i++) {
        const hs_step *step = &variant->steps[i];
        const int port = step->plan->kernel ? updated_port(variant, layout, step) : -1;
        const bool can_be_undone = port >= 0 && plan->split.prelude && layout->ports[port].cache_axis >= 0;

        if (port >= 0 && (can_be_undone || !variant->backends_used))
            plan->is_in_place[port] = true;
        if (port >= 0 && plan->is_in_place[port] && !can_be_undone)
            plan->first_overwrite = HS_MIN(plan->first_overwrite, i);
        for (int k = port >= 0; k < step->plan->call.input_count; k++) {
            const int read = step->places[k].port - layout->first_input;

            if (step->places[k].kind == HS_IN_INPUT && read >= 0 && read < layout->count)
                plan->is_in_place[read] = false;
        }
    }
}

static hs_status add_plan(hs_model *model, hs_variant *variant, const hs_split_graph *split, hs_error *err)
{
    hs_state_plan *plan = hs_zone_new(&variant->zone, hs_state_plan, 1);
    bool *is_in_place = hs_zone_new(&variant->zone, bool, (size_t)model->state->count);

    if (!plan || !is_in_place)
        return hs_out_of_memory(err);
    *plan = (hs_state_plan){.model = model, .split = *split, .is_in_place = is_in_place};
    find_ports_in_place(variant, model->state, plan);
    variant->state_plan = plan;
    /* Attention takes longer as a cache fills. */
    variant->info.has_steady_time &= !split->prelude && plan->first_overwrite == INT_MAX;
    return HS_OK;
}

hs_status hs_plan_state(hs_model *model, hs_variant *variant, hs_error *err)
{
    return add_plan(model, variant, &(hs_split_graph){0}, err);
}

/* Variants with room to spare */

typedef struct order {
    hs_model *model;
    const hs_shape *exact;
    int64_t length, capacity;
    const char *name;
    int64_t *out_growth;
} order;

static hs_status compile_body(const order *o, const hs_graph *body, hs_variant **out, hs_error *err)
{
    hs_zone zone = {0};
    hs_shape *shapes = hs_zone_new(&zone, hs_shape, (size_t)body->input_count);
    const char *name = hs_zone_printf(&zone, "%s,capacity=%" PRId64, o->name, o->capacity);

    for (int i = 0; shapes && i < body->input_count; i++)
        shapes[i] = body->inputs[i]->shape;

    const hs_status status = shapes && name ? hs_variant_compile(body, &(hs_input_shapes){.shapes = shapes},
                                                                 name, &o->model->target, out, err)
                                            : hs_out_of_memory(err);

    hs_zone_free(&zone);
    return status;
}

static hs_status compile_split(const void *context, const hs_input_shapes *key, hs_variant **out,
                               hs_error *err)
{
    const order *o = context;
    hs_model *model = o->model;
    hs_variant *variant = NULL;
    hs_split_graph split;
    hs_status status = hs_split_at_capacity(model->imported.graph, model->state, o->exact, o->length,
                                            o->capacity, model->target.fold_budget, &split, err);

    (void)key;
    *o->out_growth = split.growth;
    if (status == HS_OK)
        status = compile_body(o, split.body, &variant, err);
    if (status != HS_OK) {
        hs_graph_free(split.prelude);
        hs_graph_free(split.body);
        return status;
    }
    hs_variant_adopt(variant, split.prelude, split.body);
    split.body = NULL;
    if (add_plan(model, variant, &split, err) != HS_OK) {
        hs_variant_release(variant);
        return err->status;
    }
    model->compile_count++;
    *out = variant;
    return HS_OK;
}

static hs_status get_at_capacity(const order *o, hs_variant **out, hs_error *err)
{
    const hs_state_layout *layout = o->model->state;
    hs_shape *key = calloc((size_t)hs_length_input(layout) + 1, sizeof *key);
    hs_status status = HS_OK;

    if (!key)
        return hs_out_of_memory(err);
    for (int i = 0; i < hs_length_input(layout); i++) {
        const int axis = hs_growing_axis(layout, i);

        key[i] = o->exact[i];
        if (axis >= 0)
            key[i].dims[axis] = o->capacity;
    }
    key[hs_length_input(layout)] = (hs_shape){1, {1}};
    if (o->name)
        status = hs_variant_cache_get(&o->model->variants, &(hs_input_shapes){.shapes = key}, false,
                                      compile_split, o, out, err);
    else if (!(*out = hs_variant_cache_find(&o->model->variants, &(hs_input_shapes){.shapes = key})))
        status = hs_fail(err, HS_NOT_FOUND, "these shapes have not been compiled");
    if (status == HS_OK)
        *o->out_growth = (*out)->state_plan->split.growth;
    free(key);
    return status;
}

/* Without a mask, only a variant or its compile can tell how much a run adds. */
static hs_status match_with_room(const hs_state *state, const hs_shape *exact, const char *name,
                                 hs_variant **out, hs_error *err)
{
    const int mask = state->model->state->mask;
    int64_t growth = mask >= 0 ? exact[mask].dims[1] - state->length : 1;
    order o = {state->model, exact, state->length, LEAST_CAPACITY, name, &growth};
    hs_status status;

    if (growth < 1 || growth > INT32_MAX)
        return HS_INVALID;
    do {
        while (o.capacity < state->length + growth)
            o.capacity *= 2;
        hs_variant_release(*out);
        *out = NULL;
        status = get_at_capacity(&o, out, err);
    } while ((status == HS_OK || status == HS_TOO_LARGE) && growth <= INT32_MAX &&
             o.capacity < state->length + growth);
    if (status != HS_OK ||
        (o.capacity >= state->length + growth && (mask < 0 || exact[mask].dims[1] == state->length + growth)))
        return status;
    hs_variant_release(*out);
    *out = NULL;
    return HS_INVALID;
}

/* Matching */

static hs_status later_shapes(const hs_state *state, const hs_shape *shapes, hs_shape **out, hs_error *err)
{
    const hs_state_layout *layout = state->model->state;
    hs_shape *all = *out = calloc((size_t)hs_length_input(layout) + 1, sizeof *all);

    if (!all)
        return hs_out_of_memory(err);
    for (int i = 0; i < layout->first_input; i++)
        all[i] = shapes[i];
    for (int i = 0; i < layout->count; i++) {
        all[layout->first_input + i] = state->slots[i].now.shape;
        if (layout->ports[i].cache_axis >= 0 && !state->is_ragged)
            all[layout->first_input + i].dims[layout->ports[i].cache_axis] = state->length;
    }
    all[hs_length_input(layout)] = (hs_shape){1, {0}};
    return HS_OK;
}

/* Whatever keeps the caches from having room to spare, the exact shapes either work or give the true error.
 */
static hs_status match(hs_state *state, const hs_shape *exact, const char *name, hs_variant **out,
                       hs_error *err)
{
    hs_model *model = state->model;

    if (model->state->first_cache >= 0 && !model->late && !state->is_ragged && !*state->why_always_exact &&
        !state->is_exact_once) {
        const hs_status status = match_with_room(state, exact, name, out, err);

        if (status == HS_OK || status == HS_NOT_FOUND || status == HS_NO_MEMORY || status == HS_CANCELLED)
            return status;
        if (status == HS_UNSUPPORTED)
            snprintf(state->why_always_exact, sizeof state->why_always_exact, "%.199s", err->message);
    }
    if (name)
        return hs_model_get_variant(model, exact, name, HS_CACHED, out, err);
    *out = hs_variant_cache_find(&model->variants, &(hs_input_shapes){.shapes = exact});
    return *out ? HS_OK : hs_fail(err, HS_NOT_FOUND, "these shapes have not been compiled");
}

hs_status hs_state_match(hs_state *state, const hs_shape *shapes, const char *name, const atomic_bool *cancel,
                         hs_variant **out, hs_error *err)
{
    hs_model *model = state->model;
    hs_compilation compilation;
    hs_shape *exact;

    *out = NULL;
    HS_TRY(hs_check_input_shapes(&model->signature, shapes, err));
    if (name)
        hs_compilation_begin(&compilation, &model->weight_cache->store, cancel);

    hs_status status = state->has_begun ? later_shapes(state, shapes, &exact, err)
                                        : hs_first_shapes(model, shapes, &exact, err);

    if (status == HS_OK)
        status = match(state, exact, name, out, err);
    free(exact);
    return name ? hs_compilation_end(&compilation, status, err) : status;
}

const char *hs_state_why_copied(const hs_state *state)
{
    return *state->why_always_exact ? state->why_always_exact : NULL;
}
