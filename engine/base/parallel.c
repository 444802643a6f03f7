#include "engine/base/parallel.h"

#include "engine/base/intra_op_thread_pool.h"

static const double worth_sharing_ns = 3000, least_chunk_ns = 4000, between_polls_ns = 2e6;

enum {
    MOST_CHUNKS_PER_SHARE = 8
};

static void lead(const hs_team *team, void *loop)
{
    hs_intra_op_thread_pool_lead(team->thread_pool, loop);
}

static void share(const hs_team *team, hs_loop *loop)
{
    if (team->forked)
        *team->forked = true;
    if (team->kept)
        hs_intra_op_thread_pool_keep(team->kept, team->threads);

    hs_intra_op_thread_pool *thread_pool = team->kept ? *team->kept : team->thread_pool;

    if (thread_pool)
        hs_intra_op_thread_pool_lead(thread_pool, loop);
    else if (team->kept)
        hs_loop_run(loop, 0, loop->count, 0);
    else
        hs_with_openmp_threads(team, lead, loop);
}

void hs_parallel_for(const hs_team *team, size_t count, double item_ns, hs_range_fn *fn, const void *context)
{
    const double total_ns = (double)count * item_ns;
    const size_t shares = (size_t)HS_MIN(hs_team_width(team), HS_MOST_SHARES);
    hs_loop loop = {.fn = fn,
                    .context = context,
                    .cancel = team->cancel,
                    .count = count,
                    .shares = (unsigned)shares,
                    .between_polls = (size_t)(between_polls_ns / HS_MAX(item_ns, 0.01)) + 1};

    if (shares == 1 || count == 1 || total_ns < worth_sharing_ns) {
        hs_loop_run(&loop, 0, count, 0);
        return;
    }

    const double chunks_per_share =
        HS_MIN(total_ns / least_chunk_ns / (double)shares + 1, MOST_CHUNKS_PER_SHARE);

    loop.chunks = HS_MIN(count, shares * (size_t)chunks_per_share);
    share(team, &loop);
}
