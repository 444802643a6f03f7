#include "daemon/server/metrics.h"

#include <inttypes.h>

/* Where one family's samples for one model go. */
struct series {
    hs_buffer *out;
    const char *family;
    hs_model_id model;
};

/* Leaves the labels open. A model's name has no line break, so only two characters need escaping. */
static void begin_sample(const struct series *series, const char *suffix)
{
    hs_buffer_printf(series->out, "%s%s{model=\"", series->family, suffix);
    for (const char *at = series->model.name; *at; at++) {
        hs_buffer_append_text(series->out, *at == '"' || *at == '\\' ? "\\" : "");
        hs_buffer_append(series->out, at, 1);
    }
    hs_buffer_printf(series->out, "\",version=\"%s\"", series->model.version);
}

static void write_count(const struct series *series, const char *suffix, uint64_t count)
{
    begin_sample(series, suffix);
    hs_buffer_printf(series->out, "} %" PRIu64 "\n", count);
}

static void write_histogram(const struct series *series, const hs_histogram *histogram)
{
    uint64_t so_far = 0;

    for (int i = 0; i < HS_BUCKET_COUNT; i++) {
        so_far += histogram->buckets[i];
        begin_sample(series, "_bucket");
        hs_buffer_printf(series->out, ",le=\"%g\"} %" PRIu64 "\n", hs_bucket_seconds[i], so_far);
    }
    begin_sample(series, "_bucket");
    hs_buffer_printf(series->out, ",le=\"+Inf\"} %" PRIu64 "\n", histogram->count);
    begin_sample(series, "_sum");
    hs_buffer_printf(series->out, "} %.9f\n", (double)histogram->total_ns / 1e9);
    write_count(series, "_count", histogram->count);
}

static void write_outcomes(const struct series *series, const hs_stats *stats)
{
    for (int i = 0; i < HS_OUTCOME_COUNT; i++) {
        /* A model's successes start at 0, so that a rate sees the first of them. */
        if (stats->requests[i] == 0 && !(hs_outcomes[i] == HS_HTTP_OK && *series->model.name))
            continue;
        begin_sample(series, "");
        hs_buffer_printf(series->out, ",code=\"%d\"} %" PRIu64 "\n", (int)hs_outcomes[i], stats->requests[i]);
    }
}

static void requests(const struct series *series, const hs_entry *entry)
{
    write_outcomes(series, &entry->stats);
}

static void request_time(const struct series *series, const hs_entry *entry)
{
    write_histogram(series, &entry->stats.request_time);
}

static void queue_time(const struct series *series, const hs_entry *entry)
{
    write_histogram(series, &entry->stats.queue_time);
}

static void compute_time(const struct series *series, const hs_entry *entry)
{
    write_histogram(series, &entry->stats.compute_time);
}

static void ready(const struct series *series, const hs_entry *entry)
{
    write_count(series, "", entry->state == HS_READY);
}

static void compiles(const struct series *series, const hs_entry *entry)
{
    write_count(series, "", entry->state == HS_READY ? hs_model_compile_count(entry->model) : 0);
}

static void weight_bytes(const struct series *series, const hs_entry *entry)
{
    write_count(series, "", entry->state == HS_READY ? hs_model_weight_bytes(entry->model) : 0);
}

static const struct family {
    const char *name, *type, *help;
    void (*write)(const struct series *series, const hs_entry *entry);
} families[] = {
    {"hotshape_requests_total", "counter", "Inference requests answered, by HTTP status.", requests},
    {"hotshape_request_seconds", "histogram", "From a request's headers to its answer.", request_time},
    {"hotshape_queue_seconds", "histogram", "Time spent waiting for a worker.", queue_time},
    {"hotshape_compute_seconds", "histogram", "Time spent running the model.", compute_time},
    {"hotshape_model_ready", "gauge", "1 if the model is loaded and warm, else 0.", ready},
    {"hotshape_compiles_total", "counter", "Variants compiled on demand.", compiles},
    {"hotshape_weight_bytes", "gauge", "Memory that the model's weights take, in all layouts.", weight_bytes},
};

hs_reply hs_reply_metrics(const hs_repository *repository, const hs_stats *strays)
{
    hs_reply reply = {.status = HS_HTTP_OK, .content_type = "text/plain; version=0.0.4; charset=utf-8"};

    for (const struct family *family = families; family < families + HS_COUNT_OF(families); family++) {
        hs_buffer_printf(&reply.body, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                         family->name, family->type);
        for (const hs_entry *entry = repository->entries; entry < repository->entries + repository->count;
             entry++)
            family->write(&(struct series){&reply.body, family->name, entry->id}, entry);
        if (family->write == requests)
            write_outcomes(&(struct series){&reply.body, family->name, {"", ""}}, strays);
    }
    return reply;
}
