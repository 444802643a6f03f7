/* stats.h - what is counted about one version of a model, across its reloads.
 *
 * Threads: the loop's alone, so nothing here is atomic. */
#ifndef HS_DAEMON_STATS_H
#define HS_DAEMON_STATS_H

#include "api/statistics.h"
#include "daemon/server/inference.h"

enum {
    HS_MAX_BUCKETS = 18,
    HS_OUTCOME_COUNT = 10,
};

/* Upper bounds, rising. A NULL label ends them. */
typedef struct hs_bucket {
    uint64_t bound;
    const char *label;
} hs_bucket;

extern const hs_bucket hs_time_buckets[], hs_row_buckets[];
extern const hs_http_status hs_outcomes[HS_OUTCOME_COUNT];

typedef struct hs_histogram {
    uint64_t buckets[HS_MAX_BUCKETS]; /* not cumulative */
    uint64_t count, total;
} hs_histogram;

typedef struct hs_stats {
    uint64_t requests[HS_OUTCOME_COUNT];
    hs_histogram request_ns, queue_ns, compute_ns, batch_rows;
    hs_statistics statistics;

    uint64_t matches[HS_MATCH_KINDS];
    uint64_t real_elements, padding_elements;
    hs_tally unmatched; /* by shapes */
    /* Requests by the name of their variant. The first has the listed ones and a few others, and forgets
     * none, so its keys can be labels. */
    hs_tally labelled_uses, other_uses;
    size_t unlisted_labels;
    uint64_t unlabelled_requests;

    uint64_t loads, failed_loads, last_load_ns;
    /* Of the models that reloads have replaced. */
    uint64_t past_compiles, past_fallbacks[HS_FALLBACK_KINDS];
} hs_stats;

void hs_stats_init(hs_stats *stats);
void hs_stats_free(hs_stats *stats);

void hs_stats_add_answer(hs_stats *stats, hs_http_status status, uint64_t ns);
/* All but its answer. `arrived_ns` is when its body was whole, and `is_current` is false if its model has
 * been replaced. */
void hs_stats_add_inference(hs_stats *stats, const hs_inference *inference, uint64_t arrived_ns,
                            bool is_current);
void hs_stats_add_replaced(hs_stats *stats, const hs_model *model);

#endif
