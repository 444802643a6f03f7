#include "engine/base/intra_op_thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdalign.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "engine/base/block.h"

enum {
    SPINS = 500,
    LINGER_NS = 500000 /* before a thread sleeps: longer than most steps that are not shared */
};

typedef struct helper {
    hs_intra_op_thread_pool *thread_pool;
    pthread_t thread;
    sem_t alarm;
} helper;

struct hs_intra_op_thread_pool {
    unsigned share_count;
    /* It may be read only by a thread that holds one of its chunks, and is replaced only when all are done.
     */
    alignas(HS_CACHE_LINE) hs_loop current;
    alignas(HS_CACHE_LINE) atomic_size_t chunks_done;
    alignas(HS_CACHE_LINE) atomic_bool dismissed;
    alignas(HS_CACHE_LINE) _Atomic uint64_t asleep; /* a bit for each thread */
    /* The chunks that nobody has taken: the first in the low half, and the end in the high half. */
    struct {
        alignas(HS_CACHE_LINE) _Atomic uint32_t left;
    } shares[HS_MOST_SHARES];

    /* For threads of its own. */
    helper helpers[HS_MOST_SHARES - 1];
    unsigned helper_count;
};

void hs_loop_run(const hs_loop *loop, size_t begin, size_t end, int thread)
{
    for (; begin < end && !hs_team_cancelled(&(hs_team){.cancel = loop->cancel});
         begin += loop->between_polls)
        loop->fn(loop->context, begin, HS_MIN(begin + loop->between_polls, end), thread);
}

/* The owner takes from the front and the others from the back, so that each keeps to consecutive items. */
static bool take_chunk(_Atomic uint32_t *share, bool is_owner, size_t *out)
{
    for (uint32_t left = atomic_load_explicit(share, memory_order_relaxed);;) {
        const uint32_t first = left & 0xffff, end = left >> 16;

        if (first == end)
            return false;
        *out = is_owner ? first : end - 1;
        if (atomic_compare_exchange_weak(share, &left, is_owner ? left + 1 : left - 0x10000))
            return true;
    }
}

/* Returns whether it found any work. */
static bool work_on(hs_intra_op_thread_pool *thread_pool, int thread)
{
    const hs_loop *loop = &thread_pool->current;
    size_t done = 0, chunk;

    for (unsigned i = 0; i < thread_pool->share_count && (i == 0 || done > 0 || thread == 0); i++)
        for (; take_chunk(&thread_pool->shares[((unsigned)thread + i) % thread_pool->share_count].left,
                          i == 0, &chunk);
             done++)
            hs_loop_run(loop, loop->count * chunk / loop->chunks, loop->count * (chunk + 1) / loop->chunks,
                        thread);
    if (done > 0)
        atomic_fetch_add_explicit(&thread_pool->chunks_done, done, memory_order_release);
    return done > 0;
}

/* After a few microseconds it gives way, since the thread that it waits for may need this very CPU. */
static void wait_a_moment(unsigned times_so_far)
{
    if (times_so_far > SPINS) {
        sched_yield();
        return;
    }
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Wakes those of the first `count` threads that sleep. */
static void wake(hs_intra_op_thread_pool *thread_pool, unsigned count)
{
    const uint64_t wanted = count < HS_MOST_SHARES ? (UINT64_C(1) << count) - 1 : UINT64_MAX;

    for (uint64_t left = atomic_fetch_and(&thread_pool->asleep, ~wanted) & wanted; left; left &= left - 1)
        sem_post(&thread_pool->helpers[__builtin_ctzll(left) - 1].alarm);
}

void hs_intra_op_thread_pool_lead(hs_intra_op_thread_pool *thread_pool, const hs_loop *loop)
{
    thread_pool->current = *loop;
    atomic_store_explicit(&thread_pool->chunks_done, 0, memory_order_relaxed);
    /* A thread whose own share is empty takes nobody else's. */
    for (unsigned i = loop->shares; i-- > 0;) {
        const size_t first = hs_divide_up(loop->chunks * i, loop->shares);
        const size_t end = hs_divide_up(loop->chunks * (i + 1), loop->shares);

        atomic_store_explicit(&thread_pool->shares[i].left, (uint32_t)(end << 16 | first),
                              memory_order_release);
    }
    wake(thread_pool, loop->shares);
    work_on(thread_pool, 0);
    for (unsigned waits = 0;
         atomic_load_explicit(&thread_pool->chunks_done, memory_order_acquire) < loop->chunks; waits++)
        wait_a_moment(waits);
}

/* Returns when the thread pool is dismissed, or there has been no work for so long. */
static void stand_by(hs_intra_op_thread_pool *thread_pool, int thread, uint64_t patience_ns)
{
    uint64_t idle_since_ns = 0;

    for (unsigned waits = 0; !atomic_load_explicit(&thread_pool->dismissed, memory_order_relaxed); waits++) {
        if (work_on(thread_pool, thread))
            waits = 0;
        if (waits == SPINS)
            idle_since_ns = hs_now_ns();
        if (waits > SPINS && hs_now_ns() - idle_since_ns > patience_ns)
            return;
        wait_a_moment(waits);
    }
}

/* Threads of its own */

static void *help(void *context)
{
    helper *self = context;
    hs_intra_op_thread_pool *thread_pool = self->thread_pool;
    const int thread = (int)(self - thread_pool->helpers) + 1;

    while (!thread_pool->dismissed) {
        stand_by(thread_pool, thread, LINGER_NS);
        thread_pool->asleep |= UINT64_C(1) << thread;
        work_on(thread_pool, thread); /* in case a loop began before it was counted */
        while (sem_wait(&self->alarm) != 0)
            continue;
    }
    return NULL;
}

void hs_intra_op_thread_pool_keep(hs_intra_op_thread_pool **kept, int threads)
{
    const unsigned shares = (unsigned)HS_MIN(threads, HS_MOST_SHARES);
    hs_intra_op_thread_pool *thread_pool = *kept;

    if (thread_pool && thread_pool->share_count == shares)
        return;
    hs_intra_op_thread_pool_free(thread_pool);
    thread_pool = *kept = hs_block_alloc(sizeof *thread_pool);
    if (!thread_pool)
        return;
    *thread_pool = (hs_intra_op_thread_pool){.share_count = shares};
    /* A thread that cannot be had is one that is always late. */
    for (; thread_pool->helper_count + 1 < shares; thread_pool->helper_count++) {
        helper *next = &thread_pool->helpers[thread_pool->helper_count];

        next->thread_pool = thread_pool;
        sem_init(&next->alarm, 0, 0);
        if (pthread_create(&next->thread, NULL, help, next) != 0)
            break;
    }
}

void hs_intra_op_thread_pool_free(hs_intra_op_thread_pool *thread_pool)
{
    if (!thread_pool)
        return;
    thread_pool->dismissed = true;
    for (unsigned i = 0; i < thread_pool->helper_count; i++)
        sem_post(&thread_pool->helpers[i].alarm);
    for (unsigned i = 0; i < thread_pool->helper_count; i++) {
        pthread_join(thread_pool->helpers[i].thread, NULL);
        sem_destroy(&thread_pool->helpers[i].alarm);
    }
    hs_block_free(thread_pool, sizeof *thread_pool);
}

/* OpenMP's threads */

bool hs_intra_op_thread_pool_may_be_kept(void)
{
#ifdef _OPENMP
    return omp_get_proc_bind() == omp_proc_bind_false;
#else
    return false;
#endif
}

void hs_with_openmp_threads(const hs_team *team, void (*body)(const hs_team *team, void *context),
                            void *context)
{
    hs_intra_op_thread_pool thread_pool = {.share_count = (unsigned)HS_MIN(team->threads, HS_MOST_SHARES)};
    hs_team standing = *team;

    standing.thread_pool = &thread_pool;
#ifdef _OPENMP
    /* Always the whole team: libgomp allocates a new one whenever the size changes. */
#pragma omp parallel num_threads(team->threads)
    if (omp_get_thread_num() > 0)
        stand_by(&thread_pool, omp_get_thread_num(), UINT64_MAX);
    else
#endif
    {
        body(&standing, context);
        atomic_store_explicit(&thread_pool.dismissed, true, memory_order_relaxed);
    }
}
