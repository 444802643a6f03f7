/* page.c - the status page: its files, and the one answer that it polls for.
 *
 * /metrics has most of that answer, but at up to 40 times the size and without the reasons. The repository's
 * index has the reasons, but reads the disk. */
#include <inttypes.h>
#include <time.h>

#include "api/json/json.h"
#include "daemon/handlers/handlers.h"
#include "daemon/ui/page.h"

/* Names and errors come from model files and clients. Should one ever reach the page as markup, it could
 * neither run nor fetch anything; and with no trusted type allowed, the browser refuses such a write. */
const hs_header hs_page_headers[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
     "trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {0},
};

static void answer(const hs_routed_request *request, hs_message message)
{
    hs_answer(request->exchange,
              (hs_reply){.status = HS_HTTP_OK, .headers = hs_page_headers, .message = message});
}

void hs_handle_page(const hs_routed_request *request)
{
    answer(request, hs_page_index(request->exchange->path));
}

void hs_handle_page_file(const hs_routed_request *request)
{
    hs_message file;

    if (hs_page_find_file(request->names->item, &file))
        answer(request, file);
    else
        hs_answer(
            request->exchange,
            hs_reply_refusal(HS_HTTP_NOT_FOUND, "the status page has no such file; the page is at /ui"));
}

/* With hundreds of models, printf or a tree of JSON values would hold the loop up. */
static void write_count(hs_buffer *out, const char *before, uint64_t count)
{
    hs_buffer_append_text(out, before);
    hs_json_write_size(out, count);
}

static void write_text(hs_buffer *out, const char *before, const char *text)
{
    hs_buffer_append_text(out, before);
    hs_json_write_text(out, text);
}

static uint64_t answers_of_class(const hs_stats *stats, hs_http_status lowest)
{
    uint64_t count = 0;

    for (int i = 0; i < HS_OUTCOME_COUNT; i++)
        if (hs_outcome_codes[i] / 100 == lowest / 100)
            count += stats->requests[i];
    return count;
}

static void write_traffic(hs_buffer *out, const hs_stats *stats)
{
    write_count(out, "{\"requests\":", stats->request_ns.count);
    write_count(out, ",\"refused\":", answers_of_class(stats, HS_HTTP_BAD_REQUEST));
    write_count(out, ",\"failed\":", answers_of_class(stats, HS_HTTP_INTERNAL));
    write_count(out, ",\"ran\":", stats->compute_ns.count);
    write_count(out, ",\"request_us\":", stats->request_ns.total / 1000);
    write_count(out, ",\"compute_us\":", stats->compute_ns.total / 1000);
    for (int i = 0; hs_time_buckets[i].label; i++)
        write_count(out, i ? "," : ",\"buckets\":[", stats->request_ns.buckets[i]);
    hs_buffer_append_text(out, "]}");
}

static void write_model(hs_buffer *out, const hs_model_version *model)
{
    const hs_stats *stats = &model->queue.stats;

    write_text(out, "{\"name\":", model->name);
    write_text(out, ",\"version\":", model->version);
    write_text(out, ",\"state\":", hs_condition_names[hs_condition_of(model)]);
    if (model->failure.status != HS_OK)
        write_text(out, ",\"reason\":", model->failure.message);
    write_count(out, ",\"loads\":", stats->loads);
    write_count(out, ",\"memory_bytes\":", hs_version_bytes(model));
    write_count(out, ",\"last_used\":", (uint64_t)hs_version_last_used(model));
    if (hs_version_has_sequences(model)) {
        write_count(out, ",\"sequences\":", stats->sequences);
        write_count(out, ",\"sequence_bytes\":", stats->sequence_bytes);
    }
    write_count(out, ",\"pending\":", model->queue.jobs);
    write_count(out,
                ",\"unmatched\":", stats->matches[HS_MATCH_COMPILED] + stats->matches[HS_MATCH_REJECTED]);
    hs_buffer_append_text(out, ",\"traffic\":");
    write_traffic(out, stats);
    hs_buffer_append_text(out, "}");
}

static void write_devices(hs_buffer *out, const hs_started *first)
{
    hs_buffer_append_text(out, ",\"devices\":[");
    for (const hs_started *each = first; each; each = each->next) {
        write_text(out, each == first ? "{\"name\":" : ",{\"name\":", each->name);
        hs_buffer_append_text(out, each->health.is_up ? ",\"up\":true" : ",\"up\":false");
        write_count(out, ",\"losses\":", each->health.losses);
        write_count(out, ",\"memory_bytes\":", (uint64_t)each->health.memory_bytes);
        write_count(out, ",\"max_memory_bytes\":", each->health.memory_limit);
        hs_buffer_append_text(out, "}");
    }
    hs_buffer_append_text(out, "]");
}

/* Tells a restart, and one replica from another. Neither the process id nor the second of the start would. */
static uint64_t server_identity(const struct timespec *now)
{
    static uint64_t first_asked_ns;

    if (first_asked_ns == 0)
        first_asked_ns = (uint64_t)now->tv_sec * 1000000000 + (uint64_t)now->tv_nsec;
    return first_asked_ns;
}

static void write_grpc(hs_buffer *out, const hs_service *service)
{
    const hs_network *network = &service->network;
    const char *before = ",\"grpc\":{\"addresses\":[";

    for (int i = 0; i < network->endpoint_count; i++) {
        if (network->endpoints[i].use == HS_FOR_GRPC) {
            write_text(out, before, network->endpoints[i].name.text);
            before = ",";
        }
    }
    write_count(out, "],\"connections\":", network->connections[HS_FOR_GRPC]);
    write_count(out, ",\"calls\":", service->grpc_counts.open_calls);
    hs_buffer_append_text(out, "}");
}

static void write_server(hs_buffer *out, const hs_service *service, const hs_error *why_not)
{
    const hs_config *config = service->repository.config;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    hs_buffer_printf(out, "{\"version\":\"%s\",\"started\":%.0f,\"now\":%.6f,\"ready\":%s", PACKAGE_VERSION,
                     service->start_seconds, (double)now.tv_sec + (double)now.tv_nsec / 1e9,
                     why_not ? "false" : "true");
    hs_buffer_printf(out, ",\"instance\":\"%" PRIx64 "\"", server_identity(&now));
    if (why_not)
        write_text(out, ",\"reason\":", why_not->message);
    hs_buffer_printf(out, ",\"needs_key\":%s", config->keys_file ? "true" : "false");
    write_count(out, ",\"memory_bytes\":", hs_memory_used());
    write_count(out, ",\"max_memory_bytes\":", config->max_memory_bytes);
    write_count(out, ",\"max_body_bytes\":", config->max_body_bytes);
    write_count(out, ",\"connections\":", hs_network_connections(&service->network));
    for (int i = 0; hs_time_buckets[i].label; i++)
        write_count(out, i ? "," : ",\"bounds_us\":[", hs_time_buckets[i].bound / 1000);
    hs_buffer_append_text(out, "]");
}

void hs_handle_page_status(const hs_routed_request *request)
{
    const hs_service *service = request->service;
    hs_error err;
    hs_message message = {.content_type = HS_JSON_TYPE};
    hs_buffer *out = &message.body;

    write_server(out, service, hs_why_not_ready(request, &err));
    if (service->grpc)
        write_grpc(out, service);
    write_devices(out, service->devices->has_named ? service->devices->first : NULL);
    hs_buffer_append_text(out, ",\"strays\":");
    write_traffic(out, &service->unattributed);
    hs_buffer_append_text(out, ",\"models\":[");
    for (size_t i = 0; i < service->repository.count; i++) {
        hs_buffer_append_text(out, i ? "," : "");
        write_model(out, service->repository.rows[i].model);
    }
    hs_buffer_append_text(out, "]}");
    answer(request, message);
}
