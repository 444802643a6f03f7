/* trimmer.h - keeps the process's resident memory near what the budget counts.
 *
 * The allocator keeps freed memory for later. Bodies that each had a place of their own, and came and went
 * one by one, would so stay resident all together, although the budget never saw more than one.
 *
 * Ownership: it starts as {0}, and must outlive the loop's run after the stop.
 * Threads:   the loop's. */
#ifndef HS_DAEMON_TRIMMER_H
#define HS_DAEMON_TRIMMER_H

#include <stdbool.h>
#include <uv.h>

typedef struct hs_trimmer {
    uv_prepare_t activity;
    uv_timer_t look;
    int statm;
    int64_t slack, least_uncounted; /* bytes; the least is since the last trim */
    bool is_running, has_just_looked;
} hs_trimmer;

/* It does nothing where /proc cannot be read. */
void hs_trimmer_start(hs_trimmer *trimmer, uv_loop_t *loop, size_t max_memory_bytes);
void hs_trimmer_stop(hs_trimmer *trimmer);

#endif
