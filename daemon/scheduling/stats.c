#include "daemon/scheduling/stats.h"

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

hs_outcome hs_outcome_of(hs_status status)
{
    static const hs_outcome outcomes[] = {
        [HS_OK] = HS_OUTCOME_OK,
        [HS_INVALID] = HS_OUTCOME_INVALID,
        [HS_UNSUPPORTED] = HS_OUTCOME_INVALID,
        [HS_NOT_FOUND] = HS_OUTCOME_NOT_FOUND,
        [HS_TOO_LARGE] = HS_OUTCOME_TOO_LARGE,
        [HS_NO_MEMORY] = HS_OUTCOME_UNAVAILABLE,
        [HS_IO] = HS_OUTCOME_INTERNAL,
        [HS_UNAVAILABLE] = HS_OUTCOME_UNAVAILABLE,
        [HS_CANCELLED] = HS_OUTCOME_DEADLINE,
        [HS_INTERNAL] = HS_OUTCOME_INTERNAL,
    };

    return outcomes[status];
}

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

void hs_stats_add_answer(hs_stats *stats, hs_outcome outcome, uint64_t ns)
{
    stats->requests[outcome]++;
    observe(&stats->request_ns, hs_time_buckets, ns);
    add_time(outcome == HS_OUTCOME_OK ? &stats->statistics.success : &stats->statistics.fail, ns);
}

/* Jobs */

static void add_match(hs_stats *stats, hs_match_kind kind, const hs_shape *shapes,
                      const hs_served_signature *signature)
{
    stats->matches[kind]++;
    if (signature && (kind == HS_MATCH_COMPILED || kind == HS_MATCH_REJECTED))
        hs_tally_add(&stats->unmatched, shapes, (size_t)signature->input_count * sizeof *shapes, 0);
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

static void add_times(hs_compute_times *times, const hs_job_record *record)
{
    add_time(&times->input, record->decode_ns);
    add_time(&times->infer, record->compute_ns);
    add_time(&times->output, record->encode_ns);
}

static void add_run(hs_statistics *statistics, const hs_job_record *record)
{
    int at = 0;

    statistics->runs++;
    while (at < statistics->batch_count && statistics->batches[at].rows != record->run.rows)
        at++;
    if (at == HS_MAX_BATCH_SIZES)
        return;
    statistics->batch_count = HS_MAX(statistics->batch_count, at + 1);
    statistics->batches[at].rows = record->run.rows;
    add_times(&statistics->batches[at].compute, record);
}

static void add_success(hs_statistics *statistics, const hs_job_record *record, size_t own_rows,
                        uint64_t queue_ns)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    statistics->last_inference_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    statistics->rows += own_rows;
    add_time(&statistics->queue, queue_ns);
    add_times(&statistics->compute, record);
    if (record->run.is_first)
        add_run(statistics, record);
}

static uint64_t add_waiting_and_running(hs_stats *stats, const hs_job_record *record)
{
    const uint64_t queue_ns =
        record->run_began_ns - record->arrived_ns - record->decode_ns - record->compile_ns;

    observe(&stats->queue_ns, hs_time_buckets, queue_ns);
    observe(&stats->compute_ns, hs_time_buckets, record->compute_ns);
    return queue_ns;
}

void hs_stats_add_job(hs_stats *stats, const hs_job_record *record, const hs_inference *inference,
                      bool has_succeeded, const hs_served_signature *signature)
{
    stats->unknown_strings += record->unknown_strings;
    stats->photos += record->photos;
    stats->pixels += record->pixels;
    if (record->was_rejected || inference->match.variant)
        add_match(stats, record->was_rejected ? HS_MATCH_REJECTED : inference->match.kind, inference->shapes,
                  signature);
    if (!inference->ran_on)
        return;

    const uint64_t queue_ns = add_waiting_and_running(stats, record);

    add_use(stats, hs_variant_describe(inference->ran_on));
    if (record->run.is_first)
        observe(&stats->batch_rows, hs_row_buckets, record->run.rows);
    stats->real_elements += record->run.real_elements;
    stats->padding_elements += record->run.padding_elements;
    if (has_succeeded)
        add_success(&stats->statistics, record, record->photos > 0 ? record->photos : inference->rows,
                    queue_ns);
}

void hs_stats_add_text_job(hs_stats *stats, const hs_job_record *record, const hs_text_work *work,
                           bool has_succeeded)
{
    if (record->run_began_ns == 0)
        return;

    const uint64_t queue_ns = add_waiting_and_running(stats, record);

    if (!has_succeeded)
        return;
    stats->cut_texts += work->cut_count;
    add_success(&stats->statistics, record, work->sequence_count, queue_ns);
}

void hs_stats_add_pack(hs_stats *stats, const hs_pack_record *pack, uint64_t compute_ns)
{
    if (pack->texts == 0)
        return;
    stats->texts += pack->texts;
    stats->tokens += pack->tokens;
    stats->filler_tokens += pack->filler_tokens;
    observe(&stats->batch_rows, hs_row_buckets, pack->texts);
    add_run(&stats->statistics, &(hs_job_record){.run.rows = pack->texts, .compute_ns = compute_ns});
}

void hs_stats_add_replaced(hs_stats *stats, const hs_model *model)
{
    stats->past_compiles += hs_model_compile_count(model);
    for (hs_fallback kind = 0; kind < HS_FALLBACK_KINDS; kind++)
        stats->past_fallbacks[kind] += hs_model_fallback_count(model, kind);
}
