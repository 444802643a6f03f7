/* metrics.c - the answer to /metrics, in Prometheus's text format. */
#include <inttypes.h>
#include <string.h>

#include "api/base/text.h"
#include "api/json/number/print.h"
#include "daemon/handlers/handlers.h"
#include "daemon/system/process.h"
#include "daemon/system/spool.h"

enum {
    NUMBER_BYTES = sizeof "18446744073709551615" + HS_PRINT_OVERRUN,
    MOST_IN_FULL = 16,
};

/* Where one family's samples for one model go. With hundreds of models, printf would hold the loop up. */
struct series {
    hs_buffer *out;
    const char *family;
    hs_buffer *labels; /* {model="m",version="1" */
};

static void append_label(hs_buffer *out, const char *opening, const char *value)
{
    hs_buffer_append_text(out, opening);
    hs_buffer_append_text(out, "=\"");
    for (size_t length; *value; value += HS_MAX(length, 1)) {
        length = hs_printable_length(value);
        if (*value == '"' || *value == '\\')
            hs_buffer_append_text(out, "\\");
        hs_buffer_append(out, length > 0 ? value : "?", HS_MAX(length, 1));
    }
    hs_buffer_append_text(out, "\"");
}

/* `label` is an extra one, with its comma, or NULL. */
static void begin_sample(const struct series *series, const char *suffix, const char *label,
                         const char *value)
{
    hs_buffer_append_text(series->out, series->family);
    hs_buffer_append_text(series->out, suffix);
    hs_buffer_append(series->out, series->labels->data, series->labels->length);
    if (label)
        append_label(series->out, label, value);
    hs_buffer_append_text(series->out, "} ");
}

static void write_count(const struct series *series, const char *suffix, const char *label, const char *value,
                        uint64_t count)
{
    char text[NUMBER_BYTES], *end = hs_print_integer(false, count, text);

    *end++ = '\n';
    begin_sample(series, suffix, label, value);
    hs_buffer_append(series->out, text, (size_t)(end - text));
}

static void write_plain(const struct series *series, uint64_t count)
{
    write_count(series, "", NULL, NULL, count);
}

static void write_real(const struct series *series, const char *suffix, double real)
{
    begin_sample(series, suffix, NULL, NULL);
    hs_buffer_printf(series->out, "%.15g\n", real);
}

static void write_histogram(const struct series *series, const hs_histogram *histogram,
                            const hs_bucket *buckets)
{
    uint64_t so_far = 0;

    for (int i = 0; buckets[i].label; i++)
        write_count(series, "_bucket", ",le", buckets[i].label, so_far += histogram->buckets[i]);
    write_count(series, "_bucket", ",le", "+Inf", histogram->count);
    write_real(series, "_sum", (double)histogram->total / (buckets == hs_time_buckets ? 1e9 : 1));
    write_count(series, "_count", NULL, NULL, histogram->count);
}

static void write_outcomes(const struct series *series, const hs_stats *stats, bool is_model)
{
    char code[NUMBER_BYTES];

    for (int i = 0; i < HS_OUTCOME_COUNT; i++) {
        /* A rate misses all that a series is born with, and alerts need these from the first. */
        const bool starts_at_0 = i == HS_OUTCOME_OK || i >= HS_OUTCOME_INTERNAL;

        *hs_print_integer(false, hs_outcome_codes[i], code) = '\0';
        if (stats->requests[i] > 0 || (starts_at_0 && is_model))
            write_count(series, "", ",code", code, stats->requests[i]);
    }
}

/* Families by model */

/* A model with nothing to tell gets a few lines, where it would get a hundred. In a small server it gets them
 * all, since a rate misses the first events of a series that is born with them. */
static bool is_brief(const hs_model_version *model)
{
    const hs_stats *stats = &model->queue.stats;
    const hs_variant_selector *selector = model->instance ? &model->instance->loaded.selector : NULL;

    for (int growth = 0; selector && growth < HS_GROWTH_KINDS; growth++)
        if (selector->withheld[growth])
            return false;
    return stats->request_ns.count == 0 && model->queue.jobs == 0 && stats->failed_loads == 0 &&
           (model->repository->count > MOST_IN_FULL || model->policy.is_on_demand);
}

static const hs_model *engine_of(const hs_model_version *model)
{
    return model->instance ? model->instance->loaded.model : NULL;
}

static void requests(const struct series *series, const hs_model_version *model)
{
    write_outcomes(series, &model->queue.stats, true);
}

static void variant_requests(const struct series *series, const hs_model_version *model)
{
    const hs_tally *uses = &model->queue.stats.labelled_uses;

    for (size_t i = 0; i < uses->count; i++)
        write_count(series, "", ",variant", uses->rows[i].key, uses->rows[i].count);
    if (model->queue.stats.unlabelled_requests > 0)
        write_count(series, "", ",variant", "other", model->queue.stats.unlabelled_requests);
}

static void request_time(const struct series *series, const hs_model_version *model)
{
    write_histogram(series, &model->queue.stats.request_ns, hs_time_buckets);
}

static void queue_time(const struct series *series, const hs_model_version *model)
{
    write_histogram(series, &model->queue.stats.queue_ns, hs_time_buckets);
}

static void compute_time(const struct series *series, const hs_model_version *model)
{
    write_histogram(series, &model->queue.stats.compute_ns, hs_time_buckets);
}

static void batch_size(const struct series *series, const hs_model_version *model)
{
    write_histogram(series, &model->queue.stats.batch_rows, hs_row_buckets);
}

static void pending(const struct series *series, const hs_model_version *model)
{
    write_plain(series, model->queue.jobs);
}

static void matches(const struct series *series, const hs_model_version *model)
{
    static const char *const names[HS_MATCH_KINDS] = {"exact", "padded", "compiled", "rejected"};

    for (int kind = 0; kind < HS_MATCH_KINDS; kind++)
        write_count(series, "", ",match", names[kind], model->queue.stats.matches[kind]);
}

static void input_elements(const struct series *series, const hs_model_version *model)
{
    write_plain(series, model->queue.stats.real_elements);
}

static void padding_elements(const struct series *series, const hs_model_version *model)
{
    write_plain(series, model->queue.stats.padding_elements);
}

static void unknown_strings(const struct series *series, const hs_model_version *model)
{
    const hs_served_signature *signature =
        model->instance ? model->instance->loaded.metadata.signature : NULL;
    bool takes_strings = model->queue.stats.unknown_strings > 0;

    for (int i = 0; signature && i < signature->input_count; i++)
        takes_strings |= signature->inputs[i].is_text;
    if (takes_strings)
        write_plain(series, model->queue.stats.unknown_strings);
}

static hs_model_task task_of(const hs_model_version *model)
{
    return model->instance ? model->instance->loaded.metadata.task.kind : HS_NO_TASK;
}

static void photos(const struct series *series, const hs_model_version *model)
{
    if (model->queue.stats.photos > 0 || hs_is_image_task(task_of(model)))
        write_plain(series, model->queue.stats.photos);
}

static void pixels(const struct series *series, const hs_model_version *model)
{
    if (model->queue.stats.photos > 0 || hs_is_image_task(task_of(model)))
        write_plain(series, model->queue.stats.pixels);
}

static bool takes_texts(const hs_model_version *model)
{
    return model->queue.stats.texts > 0 || (task_of(model) && !hs_is_image_task(task_of(model)));
}

static void texts(const struct series *series, const hs_model_version *model)
{
    if (takes_texts(model))
        write_plain(series, model->queue.stats.texts);
}

static void cut_texts(const struct series *series, const hs_model_version *model)
{
    if (takes_texts(model))
        write_plain(series, model->queue.stats.cut_texts);
}

static void tokens(const struct series *series, const hs_model_version *model)
{
    if (takes_texts(model))
        write_plain(series, model->queue.stats.tokens);
}

static void filler_tokens(const struct series *series, const hs_model_version *model)
{
    if (takes_texts(model))
        write_plain(series, model->queue.stats.filler_tokens);
}

static void sequences(const struct series *series, const hs_model_version *model)
{
    if (hs_version_has_sequences(model))
        write_plain(series, model->queue.stats.sequences);
}

static void sequence_bytes(const struct series *series, const hs_model_version *model)
{
    if (hs_version_has_sequences(model))
        write_plain(series, model->queue.stats.sequence_bytes);
}

static void ended_sequences(const struct series *series, const hs_model_version *model)
{
    static const char *const reasons[HS_SEQUENCE_ENDS] = {"finished", "expired", "failed"};

    for (int end = 0; hs_version_has_sequences(model) && end < HS_SEQUENCE_ENDS; end++)
        write_count(series, "", ",reason", reasons[end], model->queue.stats.ended_sequences[end]);
}

static void compiles(const struct series *series, const hs_model_version *model)
{
    write_plain(series, model->queue.stats.past_compiles +
                            (engine_of(model) ? hs_model_compile_count(engine_of(model)) : 0));
}

static void fallbacks(const struct series *series, const hs_model_version *model)
{
    for (hs_fallback kind = HS_NO_FALLBACK + 1; kind < HS_FALLBACK_KINDS; kind++)
        write_count(series, "", ",kind", hs_fallback_name(kind),
                    model->queue.stats.past_fallbacks[kind] +
                        (engine_of(model) ? hs_model_fallback_count(engine_of(model), kind) : 0));
}

static void withheld(const struct series *series, const hs_model_version *model)
{
    const hs_variant_selector *selector = model->instance ? &model->instance->loaded.selector : NULL;

    for (int growth = 0; selector && selector->inputs && growth < HS_GROWTH_KINDS; growth++)
        write_count(series, "", ",setting", hs_growth_keys[growth], selector->withheld[growth] != NULL);
}

static void ready(const struct series *series, const hs_model_version *model)
{
    write_plain(series, model->state == HS_READY && hs_version_check_placed(model, &(hs_error){0}) == HS_OK);
}

static void state(const struct series *series, const hs_model_version *model)
{
    for (hs_condition each = 0; each < HS_CONDITION_COUNT; each++)
        if (each == hs_condition_of(model) || !is_brief(model))
            write_count(series, "", ",state", hs_condition_names[each], each == hs_condition_of(model));
}

static void loads(const struct series *series, const hs_model_version *model)
{
    write_count(series, "", ",outcome", "loaded", model->queue.stats.loads);
    write_count(series, "", ",outcome", "failed", model->queue.stats.failed_loads);
}

static void load_time(const struct series *series, const hs_model_version *model)
{
    write_real(series, "", (double)model->queue.stats.last_load_ns / 1e9);
}

static void weight_bytes(const struct series *series, const hs_model_version *model)
{
    write_plain(series, engine_of(model) ? hs_loaded_weight_bytes(&model->instance->loaded) : 0);
}

static void loaded(const struct series *series, const hs_model_version *model)
{
    write_plain(series, model->instance != NULL);
}

static void memory_bytes(const struct series *series, const hs_model_version *model)
{
    if (model->instance || !is_brief(model))
        write_plain(series, hs_version_bytes(model));
}

static void last_used(const struct series *series, const hs_model_version *model)
{
    write_real(series, "", hs_version_last_used(model));
}

static void evictions(const struct series *series, const hs_model_version *model)
{
    if (model->policy.is_on_demand)
        write_plain(series, model->queue.stats.evictions);
}

static const struct family {
    const char *name, *type, *help;
    void (*write)(const struct series *series, const hs_model_version *model);
    bool is_for_all; /* even for a model that is reported in brief */
} families[] = {
    {"hotshape_requests_total", "counter", "Inference requests answered, by HTTP status.", requests, false},
    {"hotshape_variant_requests_total", "counter", "Requests that ran, by variant.", variant_requests, false},
    {"hotshape_request_seconds", "histogram", "From a request's headers to its answer.", request_time, false},
    {"hotshape_queue_seconds", "histogram", "Time spent waiting for a thread or a batch.", queue_time, false},
    {"hotshape_compute_seconds", "histogram", "Time spent running the model.", compute_time, false},
    {"hotshape_batch_size", "histogram", "Real rows in each run.", batch_size, false},
    {"hotshape_pending_requests", "gauge", "Requests that are waiting or running.", pending, false},
    {"hotshape_shape_matches_total", "counter", "Requests, by how their shapes met a variant.", matches,
     false},
    {"hotshape_input_elements_total", "counter", "Real elements in the inputs of runs.", input_elements,
     false},
    {"hotshape_padding_elements_total", "counter", "Padding and filler in the inputs of runs.",
     padding_elements, false},
    {"hotshape_images_total", "counter", "Photos that ran.", photos, false},
    {"hotshape_image_pixels_total", "counter", "Pixels of those photos, as they were sent.", pixels, false},
    {"hotshape_texts_total", "counter", "Texts and pairs of texts that ran.", texts, false},
    {"hotshape_truncated_texts_total", "counter", "Texts that were answered after being cut to fit.",
     cut_texts, false},
    {"hotshape_unknown_strings_total", "counter", "Strings in requests that the model does not know.",
     unknown_strings, false},
    {"hotshape_tokens_total", "counter", "Tokens of the texts that ran.", tokens, false},
    {"hotshape_filler_tokens_total", "counter", "Padding and filler beside those tokens.", filler_tokens,
     false},
    {"hotshape_sequences", "gauge", "Sequences that have started and not ended.", sequences, false},
    {"hotshape_sequence_state_bytes", "gauge", "Memory that those sequences' state takes.", sequence_bytes,
     false},
    {"hotshape_sequences_ended_total", "counter", "Sequences that have ended, by reason.", ended_sequences,
     false},
    {"hotshape_compiles_total", "counter", "Variants compiled on demand.", compiles, false},
    {"hotshape_fallbacks_total", "counter", "Nodes or runs that left their first delegate, by reason.",
     fallbacks, false},
    {"hotshape_setting_withheld", "gauge",
     "1 if padding or batching is not used, since it could change answers.", withheld, false},
    {"hotshape_model_ready", "gauge", "1 if the model can be asked, else 0.", ready, true},
    {"hotshape_model_state", "gauge", "1 for the state that the model is in, and 0 for the others.", state,
     true},
    {"hotshape_model_loaded", "gauge", "1 if the model is in memory, else 0.", loaded, true},
    {"hotshape_model_memory_bytes", "gauge", "Memory that the model's weights, graphs and variants take.",
     memory_bytes, true},
    {"hotshape_model_last_used_seconds", "gauge", "When a request last used the model, since 1970.",
     last_used, false},
    {"hotshape_evictions_total", "counter", "Times that a model that loads on demand has left memory.",
     evictions, false},
    {"hotshape_loads_total", "counter", "Loads and reloads, by outcome.", loads, false},
    {"hotshape_load_seconds", "gauge", "How long the last good load took.", load_time, false},
    {"hotshape_weight_bytes", "gauge", "Memory that the model's weights take, in all layouts.", weight_bytes,
     false},
};

static void write_heading(hs_buffer *out, const char *name, const char *type, const char *help)
{
    hs_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static const struct series *aim(const struct series *series, hs_model_id model)
{
    series->labels->length = 0;
    append_label(series->labels, "{model", model.name);
    append_label(series->labels, ",version", model.version);
    series->out->failed |= series->labels->failed;
    return series;
}

static void write_by_model(hs_buffer *out, const hs_repository *repository, const hs_stats *unattributed)
{
    hs_buffer labels = {0};

    for (const struct family *family = families; family < families + HS_COUNT_OF(families); family++) {
        const struct series series = {.out = out, .family = family->name, .labels = &labels};

        write_heading(out, family->name, family->type, family->help);
        for (size_t i = 0; i < repository->count; i++)
            if (family->is_for_all || !is_brief(repository->rows[i].model))
                family->write(aim(&series, hs_version_id(repository->rows[i].model)),
                              repository->rows[i].model);
        if (family->write == requests)
            write_outcomes(aim(&series, (hs_model_id){.name = "", .version = ""}), unattributed, false);
    }
    hs_buffer_free(&labels);
}

/* Families by device */

static void write_by_device(hs_buffer *out, const hs_devices *devices)
{
    static const char *const headings[][3] = {
        {"hotshape_device_up", "gauge", "0 from a device's loss until it has been opened again, else 1."},
        {"hotshape_device_losses_total", "counter", "Times that a device has hung, been reset or gone."},
        {"hotshape_device_memory_bytes", "gauge", "The device's memory that weights and arenas take."},
        {"hotshape_device_memory_limit_bytes", "gauge", "The limit on that."}};

    for (size_t i = 0; i < HS_COUNT_OF(headings); i++) {
        write_heading(out, headings[i][0], headings[i][1], headings[i][2]);
        for (const hs_started *each = devices->first; each; each = each->next) {
            const hs_device_health *health = &each->health;
            const double values[] = {health->is_up, (double)health->losses, (double)health->memory_bytes,
                                     (double)health->memory_limit};

            if (strstr(headings[i][0], "memory") && health->memory_limit == 0)
                continue;
            hs_buffer_append_text(out, headings[i][0]);
            append_label(out, "{device", each->name);
            hs_buffer_printf(out, "} %.15g\n", values[i]);
        }
    }
}

/* The server's own */

static void write_server(hs_buffer *out, const hs_service *service)
{
    const hs_config *config = service->repository.config;
    const hs_network *network = &service->network;
    const hs_process_use use = hs_process_measure();
    const struct {
        const char *name, *help;
        double value;
    } samples[] = {
        {"hotshape_memory_used_bytes", "Models, arenas, bodies, answers and connections.",
         (double)hs_memory_used()},
        {"hotshape_memory_limit_bytes", "The budget for those.", (double)config->max_memory_bytes},
        {"hotshape_memory_evictable_bytes",
         "Idle models that load on demand, which go when memory is needed.",
         (double)hs_residency_idle_bytes(&service->residency)},
        {"hotshape_cached_variant_bytes",
         "Variants compiled on demand, which go first when memory is needed.",
         (double)hs_cached_variant_bytes()},
        {"hotshape_in_flight_bytes", "Bodies and unsent answers.", (double)network->budget.bytes_in_flight},
        {"hotshape_connections", "Open connections.", (double)hs_network_connections(network)},
        {"hotshape_refused_connections_total", "Connections turned away at a limit.",
         (double)network->refused_connections},
        {"hotshape_slow_connections_total", "Connections closed for being too slow.",
         (double)network->timed_out_connections},
        {"hotshape_dropped_log_lines_total", "Lines that a log could not take.",
         (double)hs_spool_dropped_lines()},
        {"process_cpu_seconds_total", "CPU time of all threads.", use.cpu_seconds},
        {"process_resident_memory_bytes", "Resident memory.", (double)use.resident_bytes},
        {"process_virtual_memory_bytes", "Virtual memory.", (double)use.virtual_bytes},
        {"process_threads", "Threads.", (double)use.threads},
        {"process_open_fds", "Open descriptors.", (double)use.open_descriptors},
        {"process_max_fds", "The limit on open descriptors.", (double)use.most_descriptors},
        {"process_start_time_seconds", "When the server started, since 1970.", service->start_seconds},
    };

    for (size_t i = 0; i < HS_COUNT_OF(samples); i++) {
        write_heading(out, samples[i].name, strstr(samples[i].name, "_total") ? "counter" : "gauge",
                      samples[i].help);
        hs_buffer_printf(out, "%s %.15g\n", samples[i].name, samples[i].value);
    }
}

static void write_grpc(hs_buffer *out, const hs_service *service)
{
    const hs_grpc_counts *counts = &service->grpc_counts;

    write_heading(out, "hotshape_grpc_connections", "gauge",
                  "Those of the open connections that are for gRPC.");
    hs_buffer_printf(out, "hotshape_grpc_connections %zu\n", service->network.connections[HS_FOR_GRPC]);
    write_heading(out, "hotshape_grpc_open_calls", "gauge", "Calls and streams that have not ended.");
    hs_buffer_printf(out, "hotshape_grpc_open_calls %zu\n", counts->open_calls);
    write_heading(out, "hotshape_grpc_calls_total", "counter",
                  "Calls and streams that have ended, by status.");
    for (int code = 0; code < HS_GRPC_CODES; code++)
        if (hs_grpc_code_names[code])
            hs_buffer_printf(out, "hotshape_grpc_calls_total{code=\"%s\"} %" PRIu64 "\n",
                             hs_grpc_code_names[code], counts->ended_calls[code]);
}

void hs_handle_metrics(const hs_routed_request *request)
{
    const hs_service *service = request->service;
    hs_message text = {.content_type = "text/plain; version=0.0.4; charset=utf-8"};

    write_by_model(&text.body, &service->repository, &service->unattributed);
    write_by_device(&text.body, service->devices);
    write_server(&text.body, service);
    if (service->grpc)
        write_grpc(&text.body, service);
    hs_answer(request->exchange, (hs_reply){.status = HS_HTTP_OK, .message = text});
}
