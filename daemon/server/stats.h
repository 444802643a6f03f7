/* stats.h - what is counted about one model's inference requests. Each is {0} at first.
 *
 * Threads: the loop's alone, so nothing here is atomic. */
#ifndef HS_DAEMON_STATS_H
#define HS_DAEMON_STATS_H

#include "api/reply.h"

enum {
    HS_BUCKET_COUNT = 18,
    HS_OUTCOME_COUNT = 7,
};

extern const double hs_bucket_seconds[HS_BUCKET_COUNT]; /* upper bounds */
extern const hs_http_status hs_outcomes[HS_OUTCOME_COUNT];

typedef struct hs_histogram {
    uint64_t buckets[HS_BUCKET_COUNT]; /* not cumulative */
    uint64_t count, total_ns;
} hs_histogram;

typedef struct hs_stats {
    uint64_t requests[HS_OUTCOME_COUNT];
    hs_histogram request_time, queue_time, compute_time;
} hs_stats;

void hs_histogram_add(hs_histogram *histogram, uint64_t ns);
void hs_stats_add_request(hs_stats *stats, hs_http_status status, uint64_t ns);

#endif
