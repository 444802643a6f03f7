/* packer.h - passes the texts of tokenized jobs to the workers, in packs.
 *
 * A pack is formed only when a worker takes it, from whatever waits then, and is kept short. There are enough
 * packs for one large request to fill every CPU.
 *
 * A job that would fit in one pack is small. Small jobs share packs in their order of arrival, and large jobs
 * take turns, a pack each. Each kind has its own packer and its own task queue, so the thread pool shares the
 * CPUs between them, and lets a query overtake the packs of a large request.
 *
 * Ownership: a job that is added belongs to the packer until the packer hands it back. A packer lasts only
 *            while it has packs.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_PACKER_H
#define HS_DAEMON_PACKER_H

#include "daemon/scheduling/job.h"

/* The part of a job that only a request about texts has. */
typedef struct hs_text_job {
    hs_text_work work;
    hs_job *job;

    /* Under the packer's lock. */
    TAILQ_ENTRY(hs_text_job) link;
    size_t next;           /* the first sequence that no pack has taken */
    size_t waiting_tokens; /* of that sequence and those after it; 0 once the job waits no more */
    size_t running_packs;
    bool is_concluding; /* its last pack will hand it back */
    hs_error failure;   /* the first */
} hs_text_job;

/* `hand_back` is called with the job once it has run, has failed or has been dropped. */
void hs_text_packer_add(hs_thread_pool *workers, void (*hand_back)(hs_job *job), hs_job *job);
/* Drops a job whose `cancel` is set. The job is handed back at once if none of its texts is running. */
void hs_text_packer_drop(hs_job *job);

#endif
