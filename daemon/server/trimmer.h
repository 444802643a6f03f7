/* trimmer.h - keeps the process's resident memory near what the budget counts.
 *
 * The allocator keeps freed memory for later. Bodies that came and went one at a time, each at a different
 * address, would therefore all stay resident, although the budget never counted more than one.
 *
 * Ownership: a trimmer starts as {0}. It must stay in memory until the event loop has run after
 *            hs_trimmer_stop.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_TRIMMER_H
#define HS_DAEMON_TRIMMER_H

#include <stdbool.h>
#include <uv.h>

typedef struct hs_trimmer {
    uv_prepare_t activity;
    uv_timer_t look;
    int statm;
    int64_t slack, least_uncounted; /* in bytes; `least_uncounted` is the minimum since the last trim */
    bool is_running, has_just_looked;
} hs_trimmer;

/* Starts the trimmer. It does nothing if /proc cannot be read. */
void hs_trimmer_start(hs_trimmer *trimmer, uv_loop_t *loop, size_t max_memory_bytes);
void hs_trimmer_stop(hs_trimmer *trimmer);

#endif
