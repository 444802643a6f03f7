#include "engine/base/parallel.h"

#ifdef _OPENMP
#include <omp.h>
#endif

static const double worth_a_fork_ns = 4000, between_polls_ns = 2e6;

static void run_share(const hs_team *team, size_t begin, size_t end, size_t chunk, hs_range_fn *fn,
                      const void *context, int thread)
{
    for (; begin < end && !hs_team_cancelled(team); begin += chunk)
        fn(context, begin, HS_MIN(begin + chunk, end), thread);
}

void hs_parallel_for(const hs_team *team, size_t count, double item_ns, hs_range_fn *fn, const void *context)
{
    const size_t chunk = (size_t)(between_polls_ns / HS_MAX(item_ns, 0.01)) + 1;

    if (team->threads == 1 || count == 1 || (double)count * item_ns < worth_a_fork_ns) {
        run_share(team, 0, count, chunk, fn, context, 0);
        return;
    }
#ifdef _OPENMP
    /* Always the whole team: libgomp allocates a new one whenever the size changes. */
#pragma omp parallel num_threads(team->threads)
    {
        const size_t thread = (size_t)omp_get_thread_num(), threads = (size_t)omp_get_num_threads();

        run_share(team, count * thread / threads, count * (thread + 1) / threads, chunk, fn, context,
                  (int)thread);
    }
#else
    run_share(team, 0, count, chunk, fn, context, 0);
#endif
}
