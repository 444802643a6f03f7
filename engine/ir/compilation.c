#include "engine/ir/compilation.h"

#include <assert.h>
#include <time.h>

static _Thread_local const hs_compilation *current;

void hs_compilation_begin(hs_compilation *compilation, hs_store *store, const atomic_bool *cancel)
{
    const uint64_t deadline_ns = store->longest_compile_ns ? hs_now_ns() + store->longest_compile_ns : 0;

    assert(!current);
    pthread_mutex_lock(&store->lock);
    *compilation = (hs_compilation){.store = store,
                                    .cancel = cancel,
                                    .deadline_ns = deadline_ns,
                                    .serial = ++store->compilations_begun,
                                    .next = store->compilations};
    store->compilations = compilation;
    pthread_mutex_unlock(&store->lock);
    current = compilation;
}

static hs_status check_flag(const hs_compilation *compilation, hs_error *err)
{
    if (compilation->cancel && *compilation->cancel)
        return hs_fail(err, HS_CANCELLED, "compiling was cancelled");
    return HS_OK;
}

hs_status hs_compilation_end(hs_compilation *compilation, hs_status status, hs_error *err)
{
    hs_store *store = compilation->store;

    pthread_mutex_lock(&store->lock);

    hs_compilation **link = &store->compilations;

    while (*link != compilation)
        link = &(*link)->next;
    *link = compilation->next;
    pthread_mutex_unlock(&store->lock);
    current = NULL;
    hs_store_trim(store);
    if (status != HS_OK)
        HS_TRY(check_flag(compilation, err));
    return status;
}

const hs_compilation *hs_compilation_current(void)
{
    return current;
}

hs_status hs_compilation_check(hs_error *err)
{
    if (!current)
        return HS_OK;
    if (current->deadline_ns && hs_now_ns() >= current->deadline_ns)
        return hs_fail(err, HS_CANCELLED, "compiling took more than the limit of %g s",
                       (double)current->store->longest_compile_ns / 1e9);
    return check_flag(current, err);
}

/* Whoever sets the flag signals nothing, so it is polled. */
hs_status hs_compilation_wait(pthread_cond_t *changed, pthread_mutex_t *lock, hs_error *err)
{
    const long poll_ns = 5000000, second_ns = 1000000000;
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + poll_ns) / second_ns;
    until.tv_nsec = (until.tv_nsec + poll_ns) % second_ns;
    pthread_cond_timedwait(changed, lock, &until);
    return hs_compilation_check(err);
}

hs_status hs_take_turn(hs_store *store, bool *is_taken, hs_error *err)
{
    hs_status status = HS_OK;

    pthread_mutex_lock(&store->lock);
    while (status == HS_OK && *is_taken)
        status = hs_compilation_wait(&store->turn_ended, &store->lock, err);
    if (status == HS_OK)
        *is_taken = true;
    pthread_mutex_unlock(&store->lock);
    return status;
}

void hs_end_turn(hs_store *store, bool *is_taken)
{
    pthread_mutex_lock(&store->lock);
    *is_taken = false;
    pthread_cond_broadcast(&store->turn_ended);
    pthread_mutex_unlock(&store->lock);
}
