/* crew.h - the threads that share a loop, for parallel.c and for whoever keeps them between runs.
 *
 * A thread that is late only finds its share taken by the others. The threads are the crew's own, unless they
 * have to be OpenMP's: its barriers spin for every thread, so where CPUs are scarce they cost whole time
 * slices. */
#ifndef HS_BASE_CREW_H
#define HS_BASE_CREW_H

#include "engine/base/parallel.h"

enum {
    HS_MOST_SHARES = 64
};

typedef struct hs_loop {
    hs_range_fn *fn;
    const void *context;
    const atomic_bool *cancel;
    size_t count, chunks, between_polls;
} hs_loop;

void hs_loop_run(const hs_loop *loop, size_t begin, size_t end, int thread);

/* Takes part as thread 0, and returns when all chunks are done. */
void hs_crew_lead(hs_crew *crew, const hs_loop *loop);

/* Makes *kept a crew of this size with threads of its own, which sleep between runs. It starts as NULL, and
 * stays so if there is no memory. */
void hs_crew_keep(hs_crew **kept, int threads);
void hs_crew_free(hs_crew *crew);

/* False without OpenMP, where a run has one thread, and if its user has asked it to pin threads. */
bool hs_crew_may_be_kept(void);

/* Calls `body` on this thread with OpenMP's others standing by, so that a series of loops calls them up only
 * once. The body must open no parallel region of its own. */
void hs_with_crew(const hs_team *team, void (*body)(const hs_team *team, void *context), void *context);

#endif
