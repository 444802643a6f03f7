#include "daemon/repository/residency.h"

#include <stdlib.h>

#include "daemon/scheduling/deadline.h"

typedef struct hs_demand {
    hs_loading loading;
    hs_residency *residency;
    LIST_ENTRY(hs_demand) link;
    size_t bytes;     /* that it was expected to take */
    bool had_company; /* another load ran beside it */
} demand;

/* Evicting */

static hs_model_version *first_evictable(const hs_residency *residency)
{
    return LIST_FIRST(&residency->repository->evictable);
}

/* The version holds one reference, and each job or report holds another. */
static bool is_idle(const hs_model_version *model)
{
    return model->instance->references == 1 && !model->loading;
}

static uint64_t idle_since_ns(const hs_model_version *model)
{
    return HS_MAX(model->queue.last_used_ns, model->loaded_ns);
}

typedef struct tenancy {
    size_t idle_bytes, busy_bytes, loading_bytes, loads;
    bool has_busy;
} tenancy;

static tenancy measure(const hs_residency *residency)
{
    tenancy sum = {0};

    for (hs_model_version *model = first_evictable(residency); model;
         model = LIST_NEXT(model, evictable_link)) {
        *(is_idle(model) ? &sum.idle_bytes : &sum.busy_bytes) += hs_version_bytes(model);
        sum.has_busy |= !is_idle(model);
    }
    for (const demand *load = LIST_FIRST(&residency->loads); load; load = LIST_NEXT(load, link)) {
        sum.loading_bytes += load->bytes;
        sum.loads++;
    }
    return sum;
}

static void evict(hs_model_version *model, const char *reason)
{
    hs_log(HS_LOG_INFO, "model \"%s\" version %s leaves memory, %s", model->name, model->version, reason);
    model->policy.bytes = hs_version_bytes(model);
    model->failure.status = HS_OK;
    model->queue.stats.evictions++;
    hs_version_set_instance(model, NULL);
}

static void evict_least_used(const hs_residency *residency, size_t bytes)
{
    while (bytes > 0) {
        hs_model_version *oldest = NULL;

        for (hs_model_version *model = first_evictable(residency); model;
             model = LIST_NEXT(model, evictable_link))
            if (is_idle(model) && (!oldest || idle_since_ns(model) < idle_since_ns(oldest)))
                oldest = model;
        if (!oldest)
            return;
        evict(oldest, "to make room");
        bytes -= HS_MIN(bytes, oldest->policy.bytes);
    }
}

size_t hs_residency_idle_bytes(const hs_residency *residency)
{
    return measure(residency).idle_bytes;
}

bool hs_residency_evict(hs_residency *residency, size_t bytes)
{
    if (bytes == 0 || bytes > hs_residency_idle_bytes(residency))
        return false;
    evict_least_used(residency, bytes);
    return true;
}

/* Returns the time at which the next may be due. */
static uint64_t evict_long_idle(const hs_residency *residency)
{
    const uint64_t now_ns = hs_now_ns();
    uint64_t next_ns = UINT64_MAX;

    for (hs_model_version *model = first_evictable(residency), *next; model; model = next) {
        const uint64_t due_ns = (is_idle(model) ? idle_since_ns(model) : now_ns) + model->policy.idle_ns;

        next = LIST_NEXT(model, evictable_link);
        if (model->policy.idle_ns == 0)
            continue;
        if (is_idle(model) && due_ns <= now_ns) {
            evict(model, "after idle_unload_seconds");
            hs_thread_pool_trim(residency->repository->pools->workers);
        } else {
            next_ns = HS_MIN(next_ns, due_ns);
        }
    }
    return next_ns;
}

/* Loading */

/* What the budget can hold of models that load on demand. */
static size_t room(const hs_residency *residency)
{
    const hs_config *config = residency->repository->config;
    const size_t most = config->max_memory_bytes - hs_load_headroom(config);

    return most - HS_MIN(most, residency->other_bytes);
}

static void add_wanted(hs_residency *residency, hs_model_version *model, bool goes_first)
{
    model->is_wanted = true;
    model->references++;
    if (goes_first)
        TAILQ_INSERT_HEAD(&residency->wanted, model, wanted_link);
    else
        TAILQ_INSERT_TAIL(&residency->wanted, model, wanted_link);
}

static void remove_wanted(hs_residency *residency, hs_model_version *model)
{
    TAILQ_REMOVE(&residency->wanted, model, wanted_link);
    model->is_wanted = false;
    hs_version_release(model);
}

/* A load that ran out of memory beside others is no failure of the model's, and waits for more room than it
 * had. One whose files changed under it starts again, if a request still waits. */
static void on_load_ended(hs_loading *loading)
{
    demand *load = HS_CONTAINER_OF(loading, demand, loading);
    hs_residency *residency = load->residency;
    hs_model_version *model = loading->model;

    LIST_REMOVE(load, link);

    const tenancy now = measure(residency);
    const size_t all = room(residency), had = all - HS_MIN(all, now.busy_bytes + now.loading_bytes);
    const bool was_crowded = loading->err.status == HS_NO_MEMORY && load->bytes < all &&
                             (load->had_company || now.has_busy || now.idle_bytes > 0);

    if (!loading->is_abandoned && (was_crowded || loading->met_change)) {
        hs_loading_discard(loading);
        if (was_crowded)
            model->policy.bytes = HS_MIN(HS_MAX(load->bytes, had) + all / 8, all);
        if (!model->is_wanted)
            add_wanted(residency, model, true);
    } else {
        hs_loading_conclude(loading);
    }
    free(load);
    hs_residency_notice(residency);
}

static bool begin_load(hs_residency *residency, hs_model_version *model, size_t bytes)
{
    demand *load = malloc(sizeof *load);

    if (!load)
        return false;
    *load = (demand){.loading = {.devices = residency->devices,
                                 .queue = &residency->loading,
                                 .is_demanded = true,
                                 .on_end = on_load_ended},
                     .residency = residency,
                     .bytes = bytes,
                     .had_company = !LIST_EMPTY(&residency->loads)};
    if (!hs_loading_begin(&load->loading, model)) {
        free(load);
        return true;
    }
    for (demand *other = LIST_FIRST(&residency->loads); other; other = LIST_NEXT(other, link))
        other->had_company = true;
    LIST_INSERT_HEAD(&residency->loads, load, link);
    return true;
}

static bool is_still_wanted(const hs_model_version *model)
{
    return model->state == HS_READY && !model->instance && !model->loading &&
           !TAILQ_EMPTY(&model->queue.waiters);
}

/* A load that must wait for a busy model lets later ones pass, since that model may be busy for ever. */
static void begin_loads(hs_residency *residency)
{
    for (hs_model_version *model = TAILQ_FIRST(&residency->wanted), *next; model; model = next) {
        next = TAILQ_NEXT(model, wanted_link);
        if (!is_still_wanted(model)) {
            remove_wanted(residency, model);
            continue;
        }

        const tenancy now = measure(residency);
        const size_t used = hs_memory_used();

        if (now.loads == 0 && residency->repository->unloading_count == 0)
            residency->other_bytes = used - HS_MIN(used, now.idle_bytes + now.busy_bytes);

        const size_t all = room(residency), bytes = HS_MIN(model->policy.bytes, all);
        const size_t fixed = now.busy_bytes + now.loading_bytes + bytes;

        if (now.busy_bytes + bytes > all)
            continue;
        if (fixed > all || now.loads == HS_MOST_DEMANDED_LOADS)
            return;
        evict_least_used(residency, fixed + now.idle_bytes - HS_MIN(fixed + now.idle_bytes, all));
        if (begin_load(residency, model, bytes))
            remove_wanted(residency, model);
    }
}

/* Reviewing */

static void on_review(uv_timer_t *review);

static void review_by(hs_residency *residency, uint64_t due_ns)
{
    if (!residency->is_running || (residency->review_ns != 0 && residency->review_ns <= due_ns))
        return;
    residency->review_ns = due_ns;
    hs_timer_start_at(&residency->review, on_review, due_ns);
}

static void on_review(uv_timer_t *review)
{
    /* Memory also comes free with no notice, as when an answer has been sent. */
    const uint64_t between_tries_ns = 50000000;
    hs_residency *residency = HS_CONTAINER_OF(review, hs_residency, review);
    uint64_t next_ns;

    begin_loads(residency);
    next_ns = evict_long_idle(residency);
    if (!TAILQ_EMPTY(&residency->wanted))
        next_ns = HS_MIN(next_ns, hs_now_ns() + between_tries_ns);
    residency->review_ns = 0;
    uv_timer_stop(review);
    if (next_ns != UINT64_MAX)
        review_by(residency, next_ns);
}

void hs_residency_notice(hs_residency *residency)
{
    const hs_model_version *newest = first_evictable(residency);

    if (!TAILQ_EMPTY(&residency->wanted))
        review_by(residency, 1);
    else if (newest && newest->policy.idle_ns > 0)
        review_by(residency, idle_since_ns(newest) + newest->policy.idle_ns);
}

void hs_residency_want(hs_residency *residency, hs_model_version *model)
{
    if (!residency->is_running || model->is_wanted || model->loading)
        return;
    add_wanted(residency, model, false);
    hs_residency_notice(residency);
}

void hs_residency_forgive(hs_model_version *model)
{
    if (model->state == HS_FAILED && model->policy.is_on_demand && hs_now_ns() >= model->retry_ns) {
        model->state = HS_READY;
        model->failure.status = HS_OK;
    }
}

void hs_residency_start(hs_residency *residency, uv_loop_t *loop)
{
    TAILQ_INIT(&residency->wanted);
    uv_timer_init(loop, &residency->review);
    residency->is_running = true;
}

void hs_residency_stop(hs_residency *residency)
{
    if (!residency->is_running)
        return;
    residency->is_running = false;
    while (!TAILQ_EMPTY(&residency->wanted))
        remove_wanted(residency, TAILQ_FIRST(&residency->wanted));
    for (const demand *load = LIST_FIRST(&residency->loads); load; load = LIST_NEXT(load, link))
        if (!load->loading.is_abandoned)
            hs_loading_abandon(load->loading.model);
    uv_close((uv_handle_t *)&residency->review, NULL);
}
