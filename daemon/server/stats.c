#include "daemon/server/stats.h"

#include <string.h>
#include <time.h>

enum {
    MOST_UNLISTED_LABELS = 16,
    MOST_REMEMBERED = 256,
};

#define US UINT64_C(1000)
#define MS (1000 * US)
#define S (1000 * MS)

const hs_bucket hs_time_buckets[HS_MAX_BUCKETS + 1] = {
    {100 * US, "0.0001"},
    {250 * US, "0.00025"},
    {500 * US, "0.0005"},
    {MS, "0.001"},
    {2500 * US, "0.0025"},
    {5 * MS, "0.005"},
    {10 * MS, "0.01"},
    {25 * MS, "0.025"},
    {50 * MS, "0.05"},
    {100 * MS, "0.1"},
    {250 * MS, "0.25"},
    {500 * MS, "0.5"},
    {S, "1"},
    {2500 * MS, "2.5"},
    {5 * S, "5"},
    {10 * S, "10"},
    {30 * S, "30"},
    {60 * S, "60"},
};

const hs_bucket hs_row_buckets[] = {
    {1, "1"},   {2, "2"},   {4, "4"},     {8, "8"},     {16, "16"},
    {32, "32"}, {64, "64"}, {128, "128"}, {256, "256"}, {0},
};

const hs_http_status hs_outcomes[HS_OUTCOME_COUNT] = {
    HS_HTTP_OK,        HS_HTTP_BAD_REQUEST, HS_HTTP_NO_CREDENTIALS, HS_HTTP_FORBIDDEN,   HS_HTTP_NOT_FOUND,
    HS_HTTP_TOO_LARGE, HS_HTTP_CLIENT_LEFT, HS_HTTP_INTERNAL,       HS_HTTP_UNAVAILABLE, HS_HTTP_DEADLINE,
};

void hs_stats_init(hs_stats *stats)
{
    *stats = (hs_stats){
        .unmatched.most = MOST_REMEMBERED,
        .labelled_uses.most = HS_MAX_LISTED + MOST_UNLISTED_LABELS,
        .other_uses.most = MOST_REMEMBERED,
    };
}

void hs_stats_free(hs_stats *stats)
{
    hs_tally_free(&stats->unmatched);
    hs_tally_free(&stats->labelled_uses);
    hs_tally_free(&stats->other_uses);
}

static void observe(hs_histogram *histogram, const hs_bucket *buckets, uint64_t value)
{
    int bucket = 0;

    while (buckets[bucket].label && value > buckets[bucket].bound)
        bucket++;
    if (buckets[bucket].label)
        histogram->buckets[bucket]++;
    histogram->count++;
    histogram->total += value;
}

static void add_time(hs_duration *duration, uint64_t ns)
{
    duration->count++;
    duration->ns += ns;
}

void hs_stats_add_answer(hs_stats *stats, hs_http_status status, uint64_t ns)
{
    for (int i = 0; i < HS_OUTCOME_COUNT; i++)
        stats->requests[i] += hs_outcomes[i] == status;
    observe(&stats->request_ns, hs_time_buckets, ns);
    add_time(status == HS_HTTP_OK ? &stats->statistics.success : &stats->statistics.fail, ns);
}

/* Inferences */

static void add_match(hs_stats *stats, const hs_inference *inference, bool is_current)
{
    const hs_match_kind kind = inference->was_rejected ? HS_MATCH_REJECTED : inference->match.kind;

    stats->matches[kind]++;
    if (is_current && (kind == HS_MATCH_COMPILED || kind == HS_MATCH_REJECTED))
        hs_tally_add(&stats->unmatched, inference->shapes,
                     (size_t)inference->served->face.signature->input_count * sizeof(hs_shape), 0);
}

static void add_use(hs_stats *stats, const hs_variant_info *variant)
{
    const size_t bytes = strlen(variant->name) + 1;
    hs_tally *labelled = &stats->labelled_uses;
    hs_tally_row *row = hs_tally_find(labelled, variant->name, bytes);

    if (row) {
        row->count++;
    } else if (labelled->count < labelled->most &&
               (variant->is_listed || stats->unlisted_labels < MOST_UNLISTED_LABELS)) {
        stats->unlisted_labels += !variant->is_listed;
        hs_tally_add(labelled, variant->name, bytes, 0);
    } else {
        stats->unlabelled_requests++;
        hs_tally_add(&stats->other_uses, variant->name, bytes, 0);
    }
}

static void add_times(hs_compute_times *times, const hs_inference *inference)
{
    add_time(&times->input, inference->decode_ns);
    add_time(&times->infer, inference->compute_ns);
    add_time(&times->output, inference->encode_ns);
}

static void add_success(hs_statistics *statistics, const hs_inference *inference, uint64_t queue_ns)
{
    const size_t rows = inference->run.rows;
    struct timespec now;
    int at = 0;

    clock_gettime(CLOCK_REALTIME, &now);
    statistics->last_inference_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    statistics->rows += inference->rows;
    add_time(&statistics->queue, queue_ns);
    add_times(&statistics->compute, inference);
    if (!inference->run.is_first)
        return;
    statistics->runs++;
    while (at < statistics->batch_count && statistics->batches[at].rows != rows)
        at++;
    if (at == HS_MAX_BATCH_SIZES)
        return;
    statistics->batch_count = HS_MAX(statistics->batch_count, at + 1);
    statistics->batches[at].rows = rows;
    add_times(&statistics->batches[at].compute, inference);
}

void hs_stats_add_inference(hs_stats *stats, const hs_inference *inference, uint64_t arrived_ns,
                            bool is_current)
{
    if (inference->was_rejected || inference->match.variant)
        add_match(stats, inference, is_current);
    if (!inference->ran_on)
        return;

    const uint64_t queue_ns =
        inference->run_began_ns - arrived_ns - inference->decode_ns - inference->compile_ns;

    add_use(stats, hs_variant_describe(inference->ran_on));
    observe(&stats->queue_ns, hs_time_buckets, queue_ns);
    observe(&stats->compute_ns, hs_time_buckets, inference->compute_ns);
    if (inference->run.is_first)
        observe(&stats->batch_rows, hs_row_buckets, inference->run.rows);
    stats->real_elements += inference->run.real_elements;
    stats->padding_elements += inference->run.padding_elements;
    if (inference->reply.status == HS_HTTP_OK)
        add_success(&stats->statistics, inference, queue_ns);
}

void hs_stats_add_replaced(hs_stats *stats, const hs_model *model)
{
    stats->past_compiles += hs_model_compile_count(model);
    for (hs_fallback kind = 0; kind < HS_FALLBACK_KINDS; kind++)
        stats->past_fallbacks[kind] += hs_model_fallback_count(model, kind);
}
