#include "engine/base/parallel.h"

#include <sched.h>
#include <stdalign.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "engine/base/block.h"

static const double worth_sharing_ns = 3000, least_chunk_ns = 4000, between_polls_ns = 2e6;

enum {
    MOST_SHARES = 64,
    MOST_CHUNKS_PER_SHARE = 8
};

typedef struct loop {
    hs_range_fn *fn;
    const void *context;
    size_t count, chunks, between_polls;
} loop;

struct hs_crew {
    hs_team team;
    unsigned share_count;
    /* It may be read only by a thread that holds one of its chunks, and is replaced only when all are done.
     */
    alignas(HS_CACHE_LINE) loop current;
    alignas(HS_CACHE_LINE) atomic_size_t chunks_done;
    alignas(HS_CACHE_LINE) atomic_bool dismissed;
    /* The chunks that nobody has taken: the first in the low half, and the end in the high half. */
    struct {
        alignas(HS_CACHE_LINE) _Atomic uint32_t left;
    } shares[MOST_SHARES];
};

static void run_items(const hs_team *team, const loop *work, size_t begin, size_t end, int thread)
{
    for (; begin < end && !hs_team_cancelled(team); begin += work->between_polls)
        work->fn(work->context, begin, HS_MIN(begin + work->between_polls, end), thread);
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
static bool work_on(struct hs_crew *crew, int thread)
{
    const loop *work = &crew->current;
    size_t done = 0, chunk;

    for (unsigned i = 0; i < crew->share_count && (i == 0 || done > 0 || thread == 0); i++)
        for (; take_chunk(&crew->shares[((unsigned)thread + i) % crew->share_count].left, i == 0, &chunk);
             done++)
            run_items(&crew->team, work, work->count * chunk / work->chunks,
                      work->count * (chunk + 1) / work->chunks, thread);
    if (done > 0)
        atomic_fetch_add_explicit(&crew->chunks_done, done, memory_order_release);
    return done > 0;
}

/* After a few microseconds it gives way, since the thread that it waits for may need this very CPU. */
static void wait_a_moment(unsigned times_so_far)
{
    if (times_so_far > 500) {
        sched_yield();
        return;
    }
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void lead(const hs_team *team, void *context)
{
    struct hs_crew *crew = team->crew;
    const loop *work = context;

    crew->current = *work;
    atomic_store_explicit(&crew->chunks_done, 0, memory_order_relaxed);
    for (unsigned i = crew->share_count; i-- > 0;) {
        const size_t first = hs_divide_up(work->chunks * i, crew->share_count);
        const size_t end = hs_divide_up(work->chunks * (i + 1), crew->share_count);

        atomic_store_explicit(&crew->shares[i].left, (uint32_t)(end << 16 | first), memory_order_release);
    }
    work_on(crew, 0);
    for (unsigned waits = 0; atomic_load_explicit(&crew->chunks_done, memory_order_acquire) < work->chunks;
         waits++)
        wait_a_moment(waits);
}

void hs_with_crew(const hs_team *team, void (*body)(const hs_team *team, void *context), void *context)
{
    struct hs_crew crew = {.team = *team, .share_count = (unsigned)HS_MIN(team->threads, MOST_SHARES)};

    crew.team.crew = &crew;
#ifdef _OPENMP
    /* Always the whole team: libgomp allocates a new one whenever the size changes. */
#pragma omp parallel num_threads(team->threads)
    if (omp_get_thread_num() > 0) {
        for (unsigned waits = 0; !atomic_load_explicit(&crew.dismissed, memory_order_relaxed); waits++) {
            if (work_on(&crew, omp_get_thread_num()))
                waits = 0;
            wait_a_moment(waits);
        }
    } else
#endif
    {
        body(&crew.team, context);
        atomic_store_explicit(&crew.dismissed, true, memory_order_relaxed);
    }
}

void hs_parallel_for(const hs_team *team, size_t count, double item_ns, hs_range_fn *fn, const void *context)
{
    const double total_ns = (double)count * item_ns;
    loop work = {fn, context, count, .between_polls = (size_t)(between_polls_ns / HS_MAX(item_ns, 0.01)) + 1};

    if (team->threads == 1 || team->is_alone || count == 1 || total_ns < worth_sharing_ns) {
        run_items(team, &work, 0, count, 0);
        return;
    }

    const size_t shares = (size_t)HS_MIN(team->threads, MOST_SHARES);
    const double chunks_per_share =
        HS_MIN(total_ns / least_chunk_ns / (double)shares + 1, MOST_CHUNKS_PER_SHARE);

    work.chunks = HS_MIN(count, shares * (size_t)chunks_per_share);
    if (team->crew) {
        lead(team, &work);
        return;
    }
    if (team->forked)
        *team->forked = true;
    hs_with_crew(team, lead, &work);
}
