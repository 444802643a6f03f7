/* run_late.c - runs late steps. Each learns its shapes just before it runs, and puts its outputs on the
 * workspace's heap. Nothing is released here after a failure, because the heap is then reset as a whole. */
#include <inttypes.h>
#include <string.h>

#include "engine/runtime/late.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/run.h"

/* Tensors, each with a reference to its lease; or with none, if it is a model's input or a constant. */
typedef struct tensors {
    hs_tensor *at;
    hs_lease **leases;
    int count;
    hs_lease *storage; /* of the two arrays */
} tensors;

typedef struct runner {
    hs_execution *run;
    const hs_late *late;
    hs_heap *heap;
    size_t arena_bytes; /* the most that its steps have needed */
    hs_error *err;
} runner;

static hs_status take(runner *r, size_t bytes, hs_lease **out)
{
    return hs_heap_take(r->heap, bytes, r->arena_bytes, r->late->target.max_run_bytes, out, r->err);
}

static hs_status take_zeroed(runner *r, size_t bytes, hs_lease **out)
{
    HS_TRY(take(r, bytes, out));
    memset(hs_lease_data(*out), 0, bytes);
    return HS_OK;
}

static hs_status open_tensors(runner *r, int count, tensors *out)
{
    HS_TRY(take_zeroed(r, (size_t)count * (sizeof *out->at + sizeof *out->leases), &out->storage));
    out->at = hs_lease_data(out->storage);
    out->leases = (hs_lease **)(out->at + count);
    out->count = count;
    return HS_OK;
}

static void drop(runner *r, const tensors *list, int index)
{
    hs_lease_release(r->heap, list->leases[index]);
    list->leases[index] = NULL;
}

static void close_tensors(runner *r, const tensors *list)
{
    for (int i = 0; i < list->count; i++)
        drop(r, list, i);
    hs_lease_release(r->heap, list->storage);
}

static void share(runner *r, const tensors *to, int at, const tensors *from, int index)
{
    hs_lease_retain(from->leases[index]);
    drop(r, to, at);
    to->at[at] = from->at[index];
    to->leases[at] = from->leases[index];
}

static hs_status allocate(runner *r, const tensors *list, int index, const hs_tensor *like)
{
    size_t bytes;

    HS_TRY(hs_shape_bytes(&like->shape, like->dtype, &bytes, r->err));
    HS_TRY(take(r, bytes, &list->leases[index]));
    list->at[index] =
        (hs_tensor){.dtype = like->dtype, .shape = like->shape, .data = hs_lease_data(list->leases[index])};
    return HS_OK;
}

static hs_status check_time(const runner *r)
{
    if (r->run->args->deadline_ns && hs_now_ns() > r->run->args->deadline_ns)
        return hs_fail(r->err, HS_CANCELLED, "the run passed its time limit");
    return hs_check_cancelled(r->run);
}

static hs_status run_graph(runner *r, const hs_graph *graph, const tensors *in, int first,
                           const tensors *out);

/* One op */

static hs_status run_op(runner *r, const hs_node *node, const tensors *in, const tensors *out)
{
    hs_call call = {.op = node->op,
                    .attrs = node->attrs,
                    .input_count = node->input_count,
                    .output_count = node->output_count,
                    .in = in->at,
                    .out = out->at,
                    .team = hs_team_for(r->run, r->late->target.threads),
                    .isa = hs_isa_current()};
    bool is_empty = true;
    hs_lease *scratch;
    hs_plan plan;

    for (int i = 0; i < out->count; i++)
        out->at[i].dtype = node->outputs[i]->dtype;
    HS_TRY(node->op->infer(&call, r->err));
    for (int i = 0; i < out->count; i++) {
        HS_TRY(allocate(r, out, i, &out->at[i]));
        is_empty &= hs_tensor_bytes(&out->at[i]) == 0;
    }
    if (is_empty)
        return HS_OK;
    hs_plan_call(&call, 0, &plan);
    HS_TRY(take(r, plan.scratch_bytes, &scratch));
    call.params = plan.params;
    call.scratch = hs_lease_data(scratch);
    HS_TRY(plan.kernel->run(&call, r->err));
    hs_lease_release(r->heap, scratch);
    return HS_OK;
}

/* Stages */

/* The variant's outputs go in `out`, from `first` on. */
static hs_status run_compiled(runner *r, hs_variant *variant, const hs_tensor *inputs, const tensors *out,
                              int first)
{
    r->arena_bytes = HS_MAX(r->arena_bytes, variant->info.arena_bytes);
    for (int i = 0; i < variant->output_count; i++)
        HS_TRY(allocate(r, out, first + i, &variant->outputs[i]));
    return hs_run_steps(r->run, variant, inputs, out->at + first);
}

static hs_status run_stage(runner *r, const hs_subgraph *body, const tensors *in, const tensors *out)
{
    hs_stage *stage = &r->late->stages[body->id];
    hs_variant *variant;
    hs_lease *key;

    HS_TRY(take(r, (size_t)in->count * (sizeof(hs_shape) + sizeof(void *)), &key));

    hs_shape *shapes = hs_lease_data(key);
    const void **values = (const void **)(shapes + in->count);

    for (int i = 0; i < in->count; i++) {
        shapes[i] = in->at[i].shape;
        values[i] = stage->is_shape_tensor[i] ? in->at[i].data : NULL;
    }
    HS_TRY(hs_late_get_stage(r->late, stage, &(hs_input_shapes){shapes, values}, r->run->args->cancel,
                             &variant, r->err));
    hs_lease_release(r->heap, key);

    const hs_status status = run_compiled(r, variant, in->at, out, 0);

    hs_variant_release(variant);
    return status;
}

/* If and Loop */

static hs_status run_if(runner *r, const hs_control_attrs *attrs, const tensors *in, const tensors *out)
{
    int64_t condition;
    int first;

    HS_TRY(hs_read_control_value(&in->at[0], "the condition", &condition, r->err));

    const hs_subgraph *taken = hs_branch(attrs, condition, &first);

    return run_graph(r, taken->graph, in, first, out);
}

/* A stack has room for a power of two of rows, and moves when they are taken. */
static hs_status push_row(runner *r, const tensors *stacks, int index, const hs_tensor *row, int64_t trip)
{
    hs_tensor *stack = &stacks->at[index];
    const size_t bytes = hs_tensor_bytes(row);
    hs_tensor grown = {.dtype = row->dtype, .shape = {row->shape.rank + 1, {trip}}, .data = stack->data};

    if (row->shape.rank == HS_MAX_RANK)
        return hs_fail(r->err, HS_UNSUPPORTED, "stacking output %d would pass the highest rank, %d", index,
                       HS_MAX_RANK);
    memcpy(grown.shape.dims + 1, row->shape.dims, (size_t)row->shape.rank * sizeof *row->shape.dims);
    if (trip > 0 && !hs_shape_equal(&grown.shape, &stack->shape))
        return hs_fail(r->err, HS_INVALID, "output %d has shape %s, which does not fit its stack of %s",
                       index, hs_shape_text(&row->shape).text, hs_shape_text(&stack->shape).text);
    if ((trip & (trip - 1)) == 0) {
        hs_lease *outgrown = stacks->leases[index];

        HS_TRY(take(r, (size_t)HS_MAX(2 * trip, 1) * bytes, &stacks->leases[index]));
        grown.data = memcpy(hs_lease_data(stacks->leases[index]), stack->data, (size_t)trip * bytes);
        hs_lease_release(r->heap, outgrown);
    }
    memcpy((char *)grown.data + (size_t)trip * bytes, row->data, bytes);
    grown.shape.dims[0]++;
    *stack = grown;
    return HS_OK;
}

/* `state` holds the body's inputs, and `made` gets its outputs. */
static hs_status run_trip(runner *r, const hs_control_attrs *attrs, int64_t trip, const tensors *state,
                          const tensors *made, const tensors *out)
{
    drop(r, state, 0);
    HS_TRY(allocate(r, state, 0, &(hs_tensor){.dtype = HS_I64}));
    *(int64_t *)state->at[0].data = trip;
    HS_TRY(run_graph(r, attrs->body->graph, state, 0, made));
    for (int i = 0; i < made->count; i++) {
        if (i <= attrs->carried)
            share(r, state, 1 + i, made, i);
        else
            HS_TRY(push_row(r, out, i - 1, &made->at[i], trip));
        drop(r, made, i);
    }
    return HS_OK;
}

static hs_status run_loop(runner *r, const hs_control_attrs *attrs, const tensors *in, const tensors *out)
{
    const hs_graph *body = attrs->body->graph;
    const int carried = (int)attrs->carried;
    int64_t most_trips, goes_on;
    tensors state, made;

    HS_TRY(hs_read_control_value(&in->at[0], "the trip count", &most_trips, r->err));
    HS_TRY(open_tensors(r, body->input_count, &state));
    HS_TRY(open_tensors(r, body->output_count, &made));
    for (int i = 1; i < state.count; i++)
        share(r, &state, i, in, i);
    for (int i = carried; i < out->count; i++)
        share(r, out, i, in, state.count + i - carried);
    for (int64_t trip = 0; trip < most_trips; trip++) {
        HS_TRY(hs_read_control_value(&state.at[1], "the condition", &goes_on, r->err));
        if (!goes_on)
            break;
        if (check_time(r) != HS_OK || run_trip(r, attrs, trip, &state, &made, out) != HS_OK)
            return hs_error_prefix(r->err, "trip %" PRId64, trip);
    }
    for (int i = 0; i < carried; i++)
        share(r, out, i, &state, HS_LOOP_COUNTERS + i);
    close_tensors(r, &state);
    close_tensors(r, &made);
    return HS_OK;
}

/* A graph of late steps */

typedef struct frame {
    tensors values; /* by id */
    int *reads;     /* of each value so far: it is dropped at the last */
} frame;

static void read_value(runner *r, const frame *f, const hs_value *value, const tensors *to, int at)
{
    if (!value || value->constant) {
        to->at[at] = hs_value_tensor(value);
        return;
    }
    share(r, to, at, &f->values, value->id);
    if (++f->reads[value->id] == value->uses)
        drop(r, &f->values, value->id);
}

static hs_status dispatch(runner *r, const hs_node *node, const tensors *in, const tensors *out)
{
    /* A stage is no node of the file's, and its own steps name themselves. */
    if (node->op == &hs_op_stage)
        return run_stage(r, hs_control_attrs_of(node)->body, in, out);

    const hs_status status = node->op == &hs_op_loop      ? run_loop(r, hs_control_attrs_of(node), in, out)
                             : node->op == &hs_op_late_if ? run_if(r, hs_control_attrs_of(node), in, out)
                                                          : run_op(r, node, in, out);

    return status == HS_OK ? HS_OK : hs_node_blame(node, r->err);
}

static hs_status run_node(runner *r, const frame *f, const hs_node *node)
{
    tensors in, out;

    HS_TRY(open_tensors(r, node->input_count, &in));
    HS_TRY(open_tensors(r, node->output_count, &out));
    for (int i = 0; i < node->input_count; i++)
        read_value(r, f, node->inputs[i], &in, i);
    HS_TRY(dispatch(r, node, &in, &out));
    for (int i = 0; i < node->output_count; i++)
        share(r, &f->values, node->outputs[i]->id, &out, i);
    close_tensors(r, &in);
    close_tensors(r, &out);
    return hs_check_cancelled(r->run);
}

static hs_status profile_node(runner *r, const frame *f, const hs_node *node)
{
    hs_profile_scope scope;

    HS_TRY(hs_profile_enter(r->run->args->profile, node, &scope, r->err));

    const hs_status status = run_node(r, f, node);

    hs_profile_leave(r->run->args->profile, &scope);
    return status;
}

/* The graph's inputs are those of `in` from `first` on. */
static hs_status run_graph(runner *r, const hs_graph *graph, const tensors *in, int first, const tensors *out)
{
    hs_lease *reads;
    frame f;

    HS_TRY(open_tensors(r, graph->value_count, &f.values));
    HS_TRY(take_zeroed(r, (size_t)graph->value_count * sizeof *f.reads, &reads));
    f.reads = hs_lease_data(reads);
    for (int i = 0; i < graph->input_count; i++)
        share(r, &f.values, graph->inputs[i]->id, in, first + i);
    for (int i = 0; i < graph->node_count; i++)
        HS_TRY((r->run->args->profile ? profile_node : run_node)(r, &f, graph->nodes[i]));
    for (int i = 0; i < graph->output_count; i++)
        read_value(r, &f, graph->outputs[i], out, i);
    hs_lease_release(r->heap, reads);
    close_tensors(r, &f.values);
    return HS_OK;
}

static hs_status run_model(runner *r, hs_variant *head)
{
    const hs_run_args *args = r->run->args;
    const hs_graph *rest = r->late->rest;
    tensors in, out;

    HS_TRY(open_tensors(r, rest->input_count, &in));
    HS_TRY(open_tensors(r, rest->output_count, &out));
    for (int i = 0; i < head->input_count; i++)
        in.at[i] = args->inputs[i];
    HS_TRY(run_compiled(r, head, args->inputs, &in, head->input_count));
    HS_TRY(run_graph(r, rest, &in, 0, &out));
    for (int i = 0; i < out.count; i++) {
        HS_TRY(hs_place_output(r->run, i, &out.at[i]));
        memcpy(args->outputs[i].data, out.at[i].data, hs_tensor_bytes(&out.at[i]));
    }
    return HS_OK;
}

hs_status hs_run_late(hs_execution *run, hs_variant *variant)
{
    runner r = {
        .run = run, .late = variant->late, .heap = &run->workspace->heap, .arena_bytes = 0, .err = run->err};
    const hs_status status = run_model(&r, variant);

    hs_heap_reset(r.heap);
    return status;
}
