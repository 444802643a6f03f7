/* run.c - the executor. Once a worker has run a variant, running it again allocates nothing and takes no
 * lock. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/compile/variant.h"

typedef struct open_context {
    struct open_context *next;
    const hs_delegate *delegate;
    const hs_delegate_device *device;
    hs_delegate_context *context;
} open_context;

struct hs_worker {
    char *arena;
    size_t arena_bytes;
    hs_tensor *operands; /* of the step that is running */
    int operand_capacity;
    open_context *contexts;
};

hs_status hs_worker_create(hs_worker **out, hs_error *err)
{
    *out = calloc(1, sizeof **out);
    return *out ? HS_OK : hs_out_of_memory(err);
}

void hs_worker_free(hs_worker *worker)
{
    if (!worker)
        return;
    for (open_context *open = worker->contexts, *next; open; open = next) {
        next = open->next;
        open->delegate->context_close(open->context);
        free(open);
    }
    hs_block_free(worker->arena, worker->arena_bytes);
    free(worker->operands);
    free(worker);
}

static hs_status make_room(hs_worker *worker, const hs_variant *variant, hs_error *err)
{
    if (!worker->arena || worker->arena_bytes < variant->info.arena_bytes) {
        hs_block_free(worker->arena, worker->arena_bytes);
        worker->arena_bytes = variant->info.arena_bytes;
        worker->arena = hs_block_alloc(worker->arena_bytes);
        if (!worker->arena)
            return hs_fail(err, HS_NO_MEMORY, "out of memory for an arena of %zu bytes", worker->arena_bytes);
    }
    if (worker->operand_capacity < variant->most_operands) {
        hs_tensor *operands =
            reallocarray(worker->operands, (size_t)variant->most_operands, sizeof *operands);

        if (!operands)
            return hs_out_of_memory(err);
        worker->operands = operands;
        worker->operand_capacity = variant->most_operands;
    }
    return HS_OK;
}

static hs_status find_context(hs_worker *worker, const hs_backend *backend, hs_delegate_context **out,
                              hs_error *err)
{
    open_context *open = worker->contexts;

    while (open && (open->delegate != backend->delegate || open->device != backend->device))
        open = open->next;
    if (!open) {
        open = malloc(sizeof *open);
        if (!open)
            return hs_out_of_memory(err);
        *open = (open_context){worker->contexts, backend->delegate, backend->device, NULL};
        if (backend->delegate->context_open(backend->device, &open->context, err) != HS_OK) {
            free(open);
            return err->status;
        }
        worker->contexts = open;
    }
    *out = open->context;
    return HS_OK;
}

static void bind_operands(hs_worker *worker, const hs_step *step, const hs_run_args *args)
{
    for (int i = 0; i < step->call.input_count + step->call.output_count; i++) {
        const hs_place *place = &step->places[i];
        hs_tensor *operand = &worker->operands[i];

        *operand = step->call.in[i];
        if (place->kind == HS_IN_ARENA)
            operand->data = worker->arena + place->at;
        else if (place->kind != HS_FIXED)
            operand->data = (place->kind == HS_IN_INPUT ? args->inputs : args->outputs)[place->at].data;
    }
}

static hs_status run_step(hs_worker *worker, const hs_step *step, const hs_run_args *args,
                          const hs_team *team, hs_error *err)
{
    hs_call call = step->call;
    hs_delegate_context *context = NULL;

    bind_operands(worker, step, args);
    call.in = worker->operands;
    call.out = worker->operands + call.input_count;
    call.scratch = worker->arena + step->scratch_at;
    call.team = *team;
    if (step->kernel)
        return step->kernel->run(&call, err);
    if (find_context(worker, step->backend, &context, err) != HS_OK ||
        step->backend->delegate->run(step->program, context, &(hs_buffers){call.in, call.out, call.scratch},
                                     err) != HS_OK)
        return hs_error_prefix(err, "delegate \"%s\"", step->backend->name);
    return HS_OK;
}

typedef struct progress {
    hs_worker *worker;
    const hs_run_args *args;
    const hs_step *first, *next, *end;
    hs_status status;
    hs_error *err;
} progress;

/* A kernel that sees the cancel flag stops early, so nothing may run on what it left. */
static bool goes_on(const progress *run, const hs_team *team)
{
    return run->next < run->end && run->status == HS_OK && !hs_team_cancelled(team);
}

static void advance(progress *run, const hs_team *team)
{
    uint64_t *step_ns = run->args->step_ns;
    const uint64_t started = step_ns ? hs_now_ns() : 0;

    if (run_step(run->worker, run->next, run->args, team, run->err) != HS_OK)
        run->status = hs_node_blame(run->next->node, run->err);
    if (step_ns)
        step_ns[run->next - run->first] += hs_now_ns() - started;
    run->next++;
}

static void run_kernels(const hs_team *team, void *context)
{
    progress *run = context;

    while (goes_on(run, team) && run->next->kernel)
        advance(run, team);
}

/* A small model never wakes another thread. Once a step has, they stand by until a delegate needs them. */
static void run_steps(progress *run, int threads)
{
    bool forked = false;
    const hs_team team = {threads, run->args->cancel, .forked = &forked};

    while (goes_on(run, &team)) {
        if (forked && run->next->kernel)
            hs_with_crew(&team, run_kernels, run);
        else
            advance(run, &team);
    }
}

static hs_status place_outputs(const hs_variant *variant, const hs_run_args *args, hs_error *err)
{
    for (int i = 0; i < variant->graph->output_count; i++) {
        hs_tensor *output = &args->outputs[i];

        *output = variant->info.outputs[i];
        output->data = args->place_output(args->context, i, hs_tensor_bytes(output));
        if (!output->data)
            return hs_fail(err, HS_NO_MEMORY, "out of memory for output %d, of %zu bytes", i,
                           hs_tensor_bytes(output));
    }
    return HS_OK;
}

hs_status hs_run(hs_worker *worker, hs_variant *variant, const hs_run_args *args, hs_error *err)
{
    progress run = {worker, args, variant->steps, variant->steps, variant->steps + variant->info.step_count,
                    HS_OK,  err};

    for (int i = 0; i < variant->graph->input_count; i++)
        assert(args->inputs[i].dtype == variant->info.inputs[i].dtype &&
               hs_shape_equal(&args->inputs[i].shape, &variant->info.inputs[i].shape));
    HS_TRY(make_room(worker, variant, err));
    HS_TRY(place_outputs(variant, args, err));

    const uint64_t started = hs_now_ns();

    run_steps(&run, variant->threads);
    HS_TRY(run.status);
    if (args->cancel && *args->cancel)
        return hs_fail(err, HS_CANCELLED, "the run was cancelled");

    const uint64_t took = hs_now_ns() - started;

    if (took < hs_variant_best_ns(variant))
        atomic_store_explicit(&variant->best_ns, took, memory_order_relaxed);
    return HS_OK;
}
