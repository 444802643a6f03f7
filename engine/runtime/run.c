/* run.c - the executor. Once a workspace has run a static variant, running it again allocates nothing and
 * takes no lock. */
#include "engine/runtime/run.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "engine/base/asan.h"
#include "engine/base/intra_op_thread_pool.h"
#include "engine/compile/fallback.h"
#include "engine/kernels/pitch.h"
#include "engine/runtime/contexts.h"
#include "engine/runtime/cpu_fallback.h"
#include "engine/runtime/device.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/state.h"

hs_status hs_workspace_create(hs_workspace **out, hs_error *err)
{
    hs_workspace *workspace = *out = calloc(1, sizeof *workspace);

    if (!workspace)
        return hs_out_of_memory(err);
    /* Early in a boot there may be no entropy yet, and noise in a model needs none. */
    if (getrandom(&workspace->next_seed, sizeof workspace->next_seed, GRND_NONBLOCK) < 0)
        workspace->next_seed = hs_now_ns() * (uintptr_t)workspace;
    return HS_OK;
}

bool hs_workspace_trim(hs_workspace *workspace)
{
    const bool held_any = workspace->arena || workspace->heap.held > 0;

    hs_contexts_close(&workspace->contexts, true);
    hs_block_free(workspace->arena, workspace->arena_bytes);
    workspace->arena = NULL;
    hs_heap_free(&workspace->heap);
    workspace->heap = (hs_heap){0};
    return held_any;
}

void hs_workspace_free(hs_workspace *workspace)
{
    if (!workspace)
        return;
    hs_contexts_close(&workspace->contexts, false);
    hs_workspace_trim(workspace);
    hs_intra_op_thread_pool_free(workspace->thread_pool);
    free(workspace->operands);
    free(workspace);
}

static hs_status make_room(hs_workspace *workspace, const hs_variant *variant, hs_error *err)
{
    if (!workspace->arena || workspace->arena_bytes < variant->info.arena_bytes) {
        hs_block_free(workspace->arena, workspace->arena_bytes);
        workspace->arena_bytes = variant->info.arena_bytes;
        workspace->arena = hs_block_alloc(workspace->arena_bytes);
        if (!workspace->arena)
            return hs_fail(err, HS_NO_MEMORY, "out of memory for an arena of %zu bytes",
                           workspace->arena_bytes);
        hs_asan_set_accessible(workspace->arena, workspace->arena_bytes, false);
    }
    if (workspace->operand_capacity < variant->most_operands) {
        hs_tensor *operands =
            reallocarray(workspace->operands, (size_t)variant->most_operands, sizeof *operands);

        if (!operands)
            return hs_out_of_memory(err);
        workspace->operands = operands;
        workspace->operand_capacity = variant->most_operands;
    }
    return HS_OK;
}

typedef struct progress {
    hs_execution *run;
    const hs_tensor *inputs, *outputs;
    const hs_variant *variant;
    const hs_step *next, *end;
    hs_status status;
    bool needs_cpu_fallback;
} progress;

static void bind_operands(const progress *p, const hs_step *step)
{
    hs_workspace *workspace = p->run->workspace;

    for (int i = 0; i < step->plan->call.input_count + step->plan->call.output_count; i++) {
        const hs_place *place = &step->places[i];
        hs_tensor *operand = &workspace->operands[i];

        *operand = step->plan->call.in[i];
        if (place->kind == HS_IN_ARENA)
            operand->data = workspace->arena + place->at;
        else if (place->kind == HS_FIXED)
            operand->data = place->data;
        else
            operand->data =
                (char *)(place->kind == HS_IN_INPUT ? p->inputs : p->outputs)[place->port].data + place->at;
    }
}

/* From an operand's first byte to its last, with any gaps between its rows. */
static size_t reach_of(const hs_call *call, int operand)
{
    const hs_tensor *tensor = &call->in[operand];
    const size_t bytes = hs_tensor_bytes(tensor), width = hs_row_width(&tensor->shape);

    if (!call->pitches || !call->pitches[operand])
        return bytes;
    return (bytes / width - hs_dtype_size(tensor->dtype)) * call->pitches[operand] +
           width * hs_dtype_size(tensor->dtype);
}

static void set_accessible(char *arena, const hs_step *step, bool is_open)
{
    if (!HS_ASAN)
        return;
    for (int i = 0; i < step->plan->call.input_count + step->plan->call.output_count; i++)
        if (step->places[i].kind == HS_IN_ARENA)
            hs_asan_set_accessible(arena + step->places[i].at, reach_of(&step->plan->call, i), is_open);
    hs_asan_set_accessible(arena + step->scratch_at, step->plan->scratch_bytes, is_open);
}

static hs_status run_program(progress *p, const hs_step *step, const hs_call *call, hs_error *err)
{
    const hs_backend *backend = step->plan->backend;
    const hs_run_args *args = p->run->args;
    const hs_buffers buffers = {
        .inputs = call->in,
        .outputs = call->out,
        .scratch = call->scratch,
        .is_profiled = args->profile != NULL,
        .run = &(struct hs_delegated_run){.cancel = args->cancel, .profile = args->profile}};
    hs_delegate_context *context;

    if (args->profile)
        HS_TRY(hs_profile_region(args->profile, p->variant, step, err));
    strcpy(err->message, "it gave no reason");
    err->status = hs_contexts_find(&p->run->workspace->contexts, backend->owner, &context, err);
    if (err->status == HS_OK)
        err->status = backend->delegate->run(step->program, context, &buffers, err);
    if (err->status == HS_OK || (err->status == HS_CANCELLED && hs_check_cancelled(p->run) != HS_OK))
        return err->status;
    if (err->status != HS_INVALID && err->status != HS_UNSUPPORTED && err->status != HS_NO_MEMORY)
        hs_device_lose(backend->owner, err->message);
    p->needs_cpu_fallback = err->status != HS_INVALID && !(args->is_shared && err->status == HS_UNSUPPORTED);
    return hs_error_prefix(err, "delegate \"%s\"", backend->name);
}

static hs_status run_step(progress *p, const hs_step *step, const hs_team *team, hs_error *err)
{
    hs_workspace *workspace = p->run->workspace;
    hs_call call = step->plan->call;

    bind_operands(p, step);
    call.in = workspace->operands;
    call.out = workspace->operands + call.input_count;
    call.scratch = workspace->arena + step->scratch_at;
    call.team = *team;
    if (call.op->traits & HS_OP_RANDOM) {
        call.seed = p->run->seed;
        call.draw = p->run->draws++;
    }
    if (step->plan->kernel)
        return step->plan->kernel->run(&call, err);
    return run_program(p, step, &call, err);
}

static bool goes_on(const progress *p, const hs_team *team)
{
    return p->next < p->end && p->status == HS_OK && !hs_team_cancelled(team);
}

/* A run that has no CPU still works for a quarter of the time, so that it ends however busy the others are.
 */
static void give_way(hs_execution *run, const hs_team *team)
{
    const uint64_t turn_ns = 1000000;

    if (!team->cpus || *team->cpus > 0) {
        run->working_since_ns = 0;
        return;
    }

    const uint64_t now_ns = hs_now_ns();
    const uint64_t worked_ns = run->working_since_ns ? now_ns - run->working_since_ns : turn_ns;

    if (worked_ns < turn_ns)
        return;
    while (*team->cpus == 0 && !hs_team_cancelled(team) && hs_now_ns() - now_ns < 3 * worked_ns)
        nanosleep(&(struct timespec){.tv_nsec = (long)turn_ns}, NULL);
    run->working_since_ns = hs_now_ns();
}

static void advance(progress *p, const hs_team *team)
{
    give_way(p->run, team);

    hs_profile *profile = p->run->args->profile;
    const uint64_t started = profile ? hs_now_ns() : 0;

    set_accessible(p->run->workspace->arena, p->next, true);
    p->status = run_step(p, p->next, team, p->run->err);
    set_accessible(p->run->workspace->arena, p->next, false);
    /* Which node of a region was at fault is not known here. */
    if (p->status != HS_OK && p->next->plan->kernel)
        p->status = hs_blame_op(p->next->plan->call.op, p->next->name, p->run->err);
    if (profile && p->status == HS_OK)
        p->status = hs_profile_step(profile, p->variant, p->next, hs_now_ns() - started, p->run->err);
    p->next++;
}

static void run_kernels(const hs_team *team, void *context)
{
    progress *p = context;

    while (goes_on(p, team) && p->next->plan->kernel)
        advance(p, team);
}

hs_status hs_check_cancelled(const hs_execution *run)
{
    if (run->args->cancel && *run->args->cancel)
        return hs_fail(run->err, HS_CANCELLED, "the run was cancelled");
    return HS_OK;
}

static hs_status run_cpu_fallback(hs_execution *run, hs_variant *variant, const hs_tensor *inputs,
                                  const hs_tensor *outputs)
{
    hs_variant *cpu_fallback;

    variant->target->fallback_counts[HS_FALLBACK_FAILED_RUN]++;
    HS_TRY(hs_variant_cpu_fallback(variant, run->args->cancel, &cpu_fallback, run->err));
    return hs_run_steps(run, cpu_fallback, inputs, outputs);
}

/* oneDNN's threads are OpenMP's, and go on spinning after each call. So beside a delegate the engine uses
 * those too. */
hs_team hs_team_for(const hs_execution *run, int threads)
{
    const bool has_own = run->is_undelegated && hs_intra_op_thread_pool_may_be_kept();

    return (hs_team){.threads = threads,
                     .cancel = run->args->cancel,
                     .kept = has_own ? &run->workspace->thread_pool : NULL,
                     .cpus = run->args->cpus};
}

/* A small model never wakes another thread. Once a step has woken OpenMP's, they stand by until a delegate
 * needs them. */
hs_status hs_run_steps(hs_execution *run, hs_variant *variant, const hs_tensor *inputs,
                       const hs_tensor *outputs)
{
    const hs_step *steps = variant->steps;
    progress p = {.run = run,
                  .inputs = inputs,
                  .outputs = outputs,
                  .variant = variant,
                  .next = steps,
                  .end = steps + variant->step_count,
                  .status = HS_OK};
    bool forked = false;
    hs_team team = hs_team_for(run, variant->threads);

    team.forked = &forked;
    if (variant->backends_used && variant->backends_used & hs_lost_backends(variant->target))
        return run_cpu_fallback(run, variant, inputs, outputs);
    HS_TRY(make_room(run->workspace, variant, run->err));
    while (goes_on(&p, &team)) {
        if (forked && !team.kept && p.next->plan->kernel)
            hs_with_openmp_threads(&team, run_kernels, &p);
        else
            advance(&p, &team);
    }
    hs_asan_spoil(run->workspace->arena, variant->info.arena_bytes);
    run->has_forked |= forked;
    run->steps_begun = (int)(p.next - steps);
    if (p.needs_cpu_fallback)
        return run_cpu_fallback(run, variant, inputs, outputs);
    return p.status == HS_OK ? hs_check_cancelled(run) : p.status;
}

hs_status hs_place_output(const hs_execution *run, int index, const hs_tensor *like)
{
    const hs_run_args *args = run->args;
    const size_t bytes = hs_tensor_bytes(like);

    args->outputs[index] = *like;
    args->outputs[index].data = args->place_output(args->context, index, bytes);
    if (!args->outputs[index].data)
        return hs_fail(run->err, HS_NO_MEMORY, "out of memory for output %d, of %zu bytes", index, bytes);
    return HS_OK;
}

hs_status hs_run_variant(hs_workspace *workspace, hs_variant *variant, const hs_run_args *args,
                         int *out_steps_begun, hs_error *err)
{
    hs_execution run = {.workspace = workspace,
                        .args = args,
                        .seed = args->seed ? args->seed : workspace->next_seed++,
                        .draws = 0,
                        .err = err,
                        .is_undelegated = variant->backends_used == 0};

    for (int i = 0; i < variant->input_count; i++)
        assert(args->inputs[i].dtype == variant->info.inputs[i].dtype &&
               hs_shape_equal(&args->inputs[i].shape, &variant->info.inputs[i].shape));
    for (int i = 0; i < variant->output_count && !variant->late; i++)
        HS_TRY(hs_place_output(&run, i, &variant->outputs[i]));
    hs_contexts_close(&workspace->contexts, true);

    const uint64_t started = hs_now_ns();
    const hs_status status =
        variant->late ? hs_run_late(&run, variant) : hs_run_steps(&run, variant, args->inputs, args->outputs);

    *out_steps_begun = run.steps_begun;
    HS_TRY(status);

    const uint64_t took = (hs_now_ns() - started) * (uint64_t)(run.has_forked ? variant->threads : 1);

    if (took < hs_variant_best_ns(variant))
        atomic_store_explicit(&variant->best_ns, took, memory_order_relaxed);
    return HS_OK;
}

hs_status hs_run(hs_workspace *workspace, hs_variant *variant, const hs_run_args *args, hs_error *err)
{
    return variant->state_plan ? hs_run_with_state(workspace, variant, args, err)
                               : hs_run_variant(workspace, variant, args, &(int){0}, err);
}
