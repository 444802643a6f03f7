#include "engine/runtime/state.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/base/budget.h"
#include "engine/ops/axes.h"
#include "engine/runtime/run.h"

/* Sets the length from shapes that have no room to spare. */
static void measure(hs_state *state, const hs_shape *(*shape_of)(const hs_state *state, int port))
{
    const hs_state_layout *layout = state->model->state;

    state->is_ragged = false;
    for (int i = layout->first_cache; i >= 0 && i < layout->count; i++) {
        const int axis = layout->ports[i].cache_axis;
        const hs_shape *shape = shape_of(state, i);

        if (axis < 0)
            continue;

        const int64_t length = shape->rank == HS_UNKNOWN ? 0 : shape->dims[axis];

        if (i == layout->first_cache)
            state->length = length;
        state->is_ragged |= length != state->length;
    }
}

static const hs_shape *first_shape(const hs_state *state, int port)
{
    return &state->model->state->ports[port].first_shape;
}

static const hs_shape *present_shape(const hs_state *state, int port)
{
    return &state->slots[port].now.shape;
}

hs_state *hs_state_create(hs_model *model)
{
    hs_state *state = hs_counted_array(1, sizeof *state + (size_t)model->state->count * sizeof *state->slots);

    if (!state)
        return NULL;
    state->model = model;
    measure(state, first_shape);
    return state;
}

static void empty_slots(hs_state *state)
{
    for (hs_state_slot *slot = state->slots; slot < state->slots + state->model->state->count; slot++) {
        hs_block_wipe(slot->now.data, slot->now.data ? hs_tensor_bytes(&slot->now) : 0);
        hs_block_wipe(slot->next, slot->next_bytes);
        *slot = (hs_state_slot){0};
    }
}

void hs_state_free(hs_state *state)
{
    if (state)
        empty_slots(state);
    hs_counted_free(state);
}

size_t hs_state_bytes(const hs_state *state)
{
    size_t bytes = 0;

    for (const hs_state_slot *slot = state->slots; slot < state->slots + state->model->state->count; slot++)
        bytes += (slot->now.data ? hs_tensor_bytes(&slot->now) : 0) + slot->next_bytes;
    return bytes;
}

int64_t hs_state_length(const hs_state *state)
{
    return state->model->state->first_cache >= 0 ? state->length : -1;
}

/* Before a run */

static hs_status allocate(hs_tensor *tensor, hs_error *err)
{
    tensor->data = hs_block_alloc_zeroed(hs_tensor_bytes(tensor));
    return tensor->data ? HS_OK : hs_fail(err, HS_NO_MEMORY, "out of memory for the sequence's state");
}

/* Gives a slot the shape that the variant takes. Only a cache's capacity may change. */
static hs_status fit(hs_state *state, int index, const hs_tensor *wanted, hs_error *err)
{
    const hs_state_port *port = &state->model->state->ports[index];
    hs_state_slot *slot = &state->slots[index];
    hs_tensor fitted = *wanted, from = slot->now;

    if (from.data && hs_shape_equal(&from.shape, &wanted->shape))
        return HS_OK;
    HS_TRY(allocate(&fitted, err));
    if (!from.data && port->initial)
        from = (hs_tensor){wanted->dtype, port->first_shape, (void *)hs_constant_peek(port->initial)};
    if (from.data && hs_shape_equal(&from.shape, &wanted->shape))
        memcpy(fitted.data, from.data, hs_tensor_bytes(&from));
    else if (from.data)
        hs_copy_places(&fitted, &from, port->cache_axis, state->length);
    hs_block_wipe(slot->now.data, slot->now.data ? hs_tensor_bytes(&slot->now) : 0);
    slot->now = fitted;
    return HS_OK;
}

/* A run */

typedef struct run {
    hs_state *state;
    const hs_state_layout *layout;
    const hs_state_plan *plan;
    const hs_run_args *given;
    hs_tensor *inputs, *outputs;
    int input_count;
} run;

static void *place_output(void *context, int output, size_t bytes)
{
    const run *r = context;
    const int port = output - r->layout->first_output;

    if (port < 0)
        return r->given->place_output(r->given->context, output, bytes);

    hs_state_slot *slot = &r->state->slots[port];

    if (r->plan->is_in_place[port])
        return slot->now.data;
    if (!slot->next || slot->next_bytes != bytes) {
        hs_block_wipe(slot->next, slot->next_bytes);
        slot->next = hs_block_alloc(bytes);
        slot->next_bytes = slot->next ? bytes : 0;
    }
    return slot->next;
}

static hs_status run_prelude(const run *r, hs_error *err)
{
    const int mask = r->layout->mask;

    for (int i = hs_length_input(r->layout) + 1; i < r->input_count; i++)
        HS_TRY(allocate(&r->inputs[i], err));

    const hs_status status =
        hs_run_prelude(&r->plan->split, r->state->length, mask >= 0 ? &r->given->inputs[mask] : NULL,
                       r->inputs, r->given->cancel, err);

    if (status == HS_OK || status == HS_NO_MEMORY || status == HS_CANCELLED)
        return status;
    r->state->is_exact_once = true;
    return err->status = HS_NOT_FOUND;
}

static hs_status bind_inputs(const run *r, const hs_variant *variant, hs_error *err)
{
    const hs_state_layout *layout = r->layout;

    for (int i = 0; i < r->input_count; i++)
        r->inputs[i] = variant->info.inputs[i];
    /* The body does not read the mask, whose shape is another. */
    for (int i = 0; i < layout->first_input; i++)
        if (!r->plan->split.prelude || i != layout->mask)
            r->inputs[i] = r->given->inputs[i];
    if (r->plan->split.prelude)
        HS_TRY(run_prelude(r, err));
    for (int i = 0; i < layout->count; i++) {
        HS_TRY(fit(r->state, i, &r->inputs[layout->first_input + i], err));
        r->inputs[layout->first_input + i] = r->state->slots[i].now;
    }
    r->inputs[hs_length_input(layout)].data = &r->state->length;
    return HS_OK;
}

static hs_status take_outputs(const run *r, hs_error *err)
{
    const hs_state_layout *layout = r->layout;

    for (int i = 0; i < layout->first_output; i++)
        r->given->outputs[i] = r->outputs[i];
    for (int i = 0; i < layout->count; i++) {
        const hs_port *input = &layout->ports[i].input;
        hs_state_slot *slot = &r->state->slots[i];

        slot->next_shape = r->outputs[layout->first_output + i].shape;
        slot->has_next = !r->plan->is_in_place[i];
        if (hs_check_input_shape(input, input->name, &slot->next_shape, err) != HS_OK)
            return hs_error_prefix(err, "the state's next value does not fit");
    }
    return r->state->has_begun ? HS_OK : hs_check_first_shapes(layout, r->inputs, r->outputs, err);
}

static hs_status run_bound(run *r, hs_workspace *workspace, hs_variant *variant, hs_error *err)
{
    hs_run_args args = *r->given;
    int steps_begun = 0;

    HS_TRY(bind_inputs(r, variant, err));
    args.inputs = r->inputs;
    args.outputs = r->outputs;
    args.place_output = place_output;
    args.context = r;
    r->state->growth = r->plan->split.growth;

    const hs_status status = hs_run_variant(workspace, variant, &args, &steps_begun, err);

    /* A step that refuses its indices has written nothing. */
    r->state->is_spoiled = steps_begun - (status == HS_INVALID) > r->plan->first_overwrite;
    return status == HS_OK ? take_outputs(r, err) : status;
}

hs_status hs_run_with_state(hs_workspace *workspace, hs_variant *variant, const hs_run_args *args,
                            hs_error *err)
{
    const hs_state_plan *plan = variant->state_plan;
    const hs_state_layout *layout = plan->model->state;
    run r = {.state = args->state ? args->state : hs_state_create(plan->model),
             .layout = layout,
             .plan = plan,
             .given = args,
             .inputs =
                 calloc((size_t)variant->input_count + (size_t)layout->first_output + (size_t)layout->count,
                        sizeof(hs_tensor)),
             .input_count = variant->input_count};

    r.outputs = r.inputs ? r.inputs + r.input_count : NULL;

    const hs_status status =
        r.state && r.inputs ? run_bound(&r, workspace, variant, err) : hs_out_of_memory(err);

    for (int i = hs_length_input(layout) + 1; r.inputs && i < r.input_count; i++)
        hs_block_free(r.inputs[i].data, r.inputs[i].data ? hs_tensor_bytes(&r.inputs[i]) : 0);
    free(r.inputs);
    if (!args->state)
        hs_state_free(r.state);
    return status;
}

/* After a run */

static void forget_run(hs_state *state)
{
    for (int i = 0; i < state->model->state->count; i++)
        state->slots[i].has_next = false;
    state->growth = 0;
    state->is_exact_once = false;
}

void hs_state_commit(hs_state *state)
{
    for (hs_state_slot *slot = state->slots; slot < state->slots + state->model->state->count; slot++) {
        const hs_tensor last = slot->now;

        if (!slot->has_next)
            continue;
        slot->now = (hs_tensor){last.dtype, slot->next_shape, slot->next};
        slot->next = last.data;
        slot->next_bytes = hs_tensor_bytes(&last);
        /* It would not fit the next run either. */
        if (slot->next_bytes != hs_tensor_bytes(&slot->now)) {
            hs_block_wipe(slot->next, slot->next_bytes);
            slot->next = NULL;
            slot->next_bytes = 0;
        }
    }
    if (state->growth > 0)
        state->length += state->growth;
    else
        measure(state, present_shape);
    state->has_begun = true;
    state->is_spoiled = false;
    forget_run(state);
}

static void clear_places(const hs_tensor *cache, int axis, int64_t first, int64_t count)
{
    const hs_fibers rows = hs_fibers_along(&cache->shape, axis);
    const size_t place = rows.inner * hs_dtype_size(cache->dtype);

    for (size_t row = 0; row < rows.outer; row++)
        memset((char *)cache->data + (row * rows.length + (size_t)first) * place, 0, (size_t)count * place);
}

bool hs_state_roll_back(hs_state *state)
{
    const hs_state_layout *layout = state->model->state;

    if (!state->has_begun) {
        empty_slots(state);
        state->is_spoiled = false;
    }
    for (int i = 0; state->has_begun && state->growth > 0 && i < layout->count; i++)
        if (layout->ports[i].cache_axis >= 0)
            clear_places(&state->slots[i].now, layout->ports[i].cache_axis, state->length, state->growth);
    forget_run(state);
    return !state->is_spoiled;
}
