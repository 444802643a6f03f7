/* stats.h - what is counted about one version of a model, across its reloads.
 *
 * Threads: only the event loop's thread, so nothing here is atomic. */
#ifndef HS_DAEMON_STATS_H
#define HS_DAEMON_STATS_H

#include "api/oip/statistics.h"
#include "daemon/model/inference.h"
#include "daemon/pipelines/text/work.h"

enum {
    HS_MAX_BUCKETS = 18,
};

/* A histogram bucket. An array of them has rising upper bounds, and ends with a NULL label. */
typedef struct hs_bucket {
    uint64_t bound;
    const char *label;
} hs_bucket;

extern const hs_bucket hs_time_buckets[], hs_row_buckets[];

/* How a request ended. Each transport maps every outcome to a status code. */
typedef enum hs_outcome {
    HS_OUTCOME_OK,
    HS_OUTCOME_INVALID,
    HS_OUTCOME_UNAUTHENTICATED,
    HS_OUTCOME_FORBIDDEN,
    HS_OUTCOME_NOT_FOUND,
    HS_OUTCOME_TOO_LARGE,
    HS_OUTCOME_CLIENT_LEFT,
    HS_OUTCOME_INTERNAL, /* for this and later outcomes, the server is at fault */
    HS_OUTCOME_UNAVAILABLE,
    HS_OUTCOME_DEADLINE,
    HS_OUTCOME_COUNT,
} hs_outcome;

hs_outcome hs_outcome_of(hs_status status);

/* What happened in one run. Only the run's first job has this filled in. */
typedef struct hs_run_record {
    bool is_first;
    size_t rows;
    size_t real_elements, padding_elements; /* counted over the run's inputs */
} hs_run_record;

/* What happened to one job. */
typedef struct hs_job_record {
    bool was_rejected;      /* its shapes matched no variant */
    size_t unknown_strings; /* distinct ones in its inputs that the model does not hold */
    size_t photos, pixels;  /* that were answered */
    hs_run_record run;
    uint64_t arrived_ns, run_began_ns; /* a job arrives when its body is complete */
    uint64_t decode_ns, compile_ns, compute_ns, encode_ns;
} hs_job_record;

typedef enum hs_sequence_end {
    HS_SEQUENCE_FINISHED, /* or was started again */
    HS_SEQUENCE_EXPIRED,
    HS_SEQUENCE_FAILED,
    HS_SEQUENCE_ENDS,
} hs_sequence_end;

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
    uint64_t unknown_strings, photos, pixels;
    uint64_t texts, cut_texts, tokens, filler_tokens;
    uint64_t sequences, sequence_bytes; /* at present */
    uint64_t ended_sequences[HS_SEQUENCE_ENDS];
    hs_tally unmatched; /* keyed by the inputs' shapes */
    /* Requests by the name of their variant. `labelled_uses` holds the listed variants and a few others. It
     * never evicts a key, so its keys can be metric labels. */
    hs_tally labelled_uses, other_uses;
    size_t unlisted_labels;
    uint64_t unlabelled_requests;

    uint64_t loads, failed_loads, evictions, last_load_ns;
    /* Totals from the model instances that reloads have replaced. */
    uint64_t past_compiles, past_fallbacks[HS_FALLBACK_KINDS];
} hs_stats;

void hs_stats_init(hs_stats *stats);
void hs_stats_free(hs_stats *stats);

void hs_stats_add_answer(hs_stats *stats, hs_outcome outcome, uint64_t ns);
/* Counts everything about a job except its answer. `signature` is that of the job's model, or NULL if a
 * reload has replaced that model. */
void hs_stats_add_job(hs_stats *stats, const hs_job_record *record, const hs_inference *inference,
                      bool has_succeeded, const hs_served_signature *signature);
/* A job about texts is counted in two parts, because it may span many packs and share each with other jobs.
 */
void hs_stats_add_text_job(hs_stats *stats, const hs_job_record *record, const hs_text_work *work,
                           bool has_succeeded);
void hs_stats_add_pack(hs_stats *stats, const hs_pack_record *pack, uint64_t compute_ns);
void hs_stats_add_replaced(hs_stats *stats, const hs_model *model);

#endif
