/* reports.c - the answers that take too long for the loop: the repository's index, and a model's variants. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/oip/description.h"
#include "api/oip/metadata.h"
#include "api/oip/repository_requests.h"
#include "daemon/handlers/handlers.h"
#include "daemon/model/suggest.h"
#include "daemon/ui/outline.h"

enum {
    MOST_PENDING = 256,
    MOST_UNMATCHED_SHOWN = 20,
};

struct report {
    hs_task task;
    hs_service *service;
    hs_responder *responder; /* NULL if the client has left */
    atomic_bool cancel;      /* set when it leaves */
    hs_reply reply;

    /* For the index. */
    bool only_ready;
    hs_sources sources;

    /* For the variants. The tallies are copies. */
    bool is_for_page, is_outline; /* an outline leaves out the nodes */
    hs_path_names names;
    hs_model_instance *instance;
    hs_tally labelled_uses, other_uses, unmatched;
};

static void on_responder_lost(hs_responder **holder, hs_loss loss)
{
    (void)loss;
    HS_CONTAINER_OF(holder, struct report, responder)->cancel = true;
}

/* If there is no room for it, this answers and gives NULL. */
static struct report *begin(const hs_routed_request *request)
{
    hs_service *service = request->service;
    struct report *report = service->pending_reports < MOST_PENDING ? calloc(1, sizeof *report) : NULL;

    if (!report) {
        const char *reason = service->pending_reports < MOST_PENDING
                                 ? "out of memory"
                                 : "too many reports are being made; try again shortly";

        hs_answer(request->exchange, hs_reply_refusal(HS_HTTP_UNAVAILABLE, reason));
        return NULL;
    }
    service->pending_reports++;
    report->service = service;
    hs_responder_keep(&request->exchange->responder, &report->responder, on_responder_lost);
    return report;
}

static void submit(struct report *report, hs_task task)
{
    report->task = task;
    hs_thread_pool_submit(
        report->service->repository.pools->compilers,
        report->instance ? &report->instance->queue->describing : &report->service->indexing, &report->task);
}

static void end(hs_task *task)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);

    if (report->responder)
        hs_answer(hs_exchange_of(report->responder), report->reply);
    else
        hs_message_free(&report->reply.message);
    if (report->instance)
        hs_instance_release(report->instance);
    hs_sources_free(&report->sources);
    hs_tally_free(&report->labelled_uses);
    hs_tally_free(&report->other_uses);
    hs_tally_free(&report->unmatched);
    report->service->pending_reports--;
    free(report);
}

/* The index */

/* If part of the scan fails, the known versions are still worth showing. */
static void scan(hs_task *task, hs_workspace *workspace)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);

    (void)workspace;
    hs_rediscover(&report->sources, report->service->search, true, &(hs_error){0});
}

static json_t *version_row(const hs_model_version *model)
{
    hs_error reason = model->failure;

    if (model->state == HS_READY && reason.status != HS_OK)
        hs_error_prefix(&reason, "it serves as it was, since the last reload failed");

    json_t *row = hs_oip_index_row(hs_version_id(model), model->state,
                                   model->state == HS_UNLOADED ? "unloaded"
                                   : reason.status != HS_OK    ? reason.message
                                                               : NULL);

    if (!model->policy.is_on_demand)
        return row;
    hs_json_put(&row, "loaded", json_boolean(model->instance));
    if (model->instance)
        hs_json_put(&row, "memory_bytes", json_integer((json_int_t)hs_version_bytes(model)));
    if (model->queue.last_used_ns > 0)
        hs_json_put(&row, "last_used_ms", json_integer(llround(hs_version_last_used(model) * 1000)));
    return row;
}

static void on_scanned(hs_task *task)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);
    const hs_repository *repository = &report->service->repository;
    json_t *rows = json_array();

    for (size_t i = 0; i < repository->count; i++)
        if (!report->only_ready || repository->rows[i].model->state == HS_READY)
            hs_json_push(&rows, version_row(repository->rows[i].model));
    for (size_t i = 0; i < report->sources.count && !report->only_ready; i++) {
        const hs_source *source = &report->sources.items[i];

        if (!hs_repository_version(repository, source->name, source->version))
            hs_json_push(&rows,
                         hs_oip_index_row((hs_model_id){.name = source->name, .version = source->version},
                                          HS_UNLOADED, "not loaded"));
    }
    report->reply = hs_reply_json(HS_HTTP_OK, rows);
    end(task);
}

void hs_report_index(const hs_routed_request *request, bool only_ready)
{
    struct report *report = begin(request);

    if (report) {
        report->only_ready = only_ready;
        submit(report, (hs_task){.run = scan, .done = on_scanned});
    }
}

void hs_handle_index(const hs_routed_request *request)
{
    bool only_ready;
    hs_error err;

    if (hs_index_request_read(hs_body_contents(&request->exchange->body), &only_ready, &err) == HS_OK)
        hs_report_index(request, only_ready);
    else
        hs_answer(request->exchange, hs_reply_error(&err));
}

/* The variants */

static json_t *used_variant(const struct report *report, const hs_variant_info *variant)
{
    const size_t bytes = strlen(variant->name) + 1;
    const hs_tally_row *uses = hs_tally_find(&report->labelled_uses, variant->name, bytes);
    const hs_served_signature *signature = report->instance->loaded.metadata.signature;
    json_t *object = report->is_outline ? hs_json_variant_outline(signature, variant)
                                        : hs_json_variant(signature, variant);

    uses = uses ? uses : hs_tally_find(&report->other_uses, variant->name, bytes);
    hs_json_put(&object, "uses", json_integer(uses ? (json_int_t)uses->count : 0));
    return object;
}

static json_t *unmatched_shapes(const hs_served_signature *signature, const hs_tally *unmatched)
{
    json_t *list = json_array();

    for (size_t i = 0; i < HS_MIN(unmatched->count, MOST_UNMATCHED_SHOWN); i++) {
        const hs_shape *shapes = unmatched->rows[i].key;
        json_t *by_input = json_object();

        for (int input = 0; input < signature->input_count; input++)
            hs_json_put_text(&by_input, signature->inputs[input].name, hs_json_shape(&shapes[input]));
        hs_json_push(&list,
                     json_pack("{so sI}", "shapes", by_input, "count", (json_int_t)unmatched->rows[i].count));
    }
    return list;
}

static json_t *withheld_settings(const hs_variant_selector *selector)
{
    json_t *reasons = json_object();

    for (int growth = 0; growth < HS_GROWTH_KINDS; growth++)
        if (selector->withheld[growth])
            hs_json_put(&reasons, hs_growth_keys[growth], hs_json_text(selector->withheld[growth]));
    return reasons;
}

static void set_reply(struct report *report, json_t *document)
{
    report->reply = (hs_reply){.status = HS_HTTP_OK,
                               .message.content_type = HS_JSON_TYPE,
                               .headers = report->is_for_page ? hs_page_headers : NULL};
    hs_json_write(&report->reply.message.body, document, JSON_REAL_PRECISION(6));
}

static void describe_one(hs_task *task, hs_workspace *workspace)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);
    hs_variant **variants = hs_model_variants(report->instance->loaded.model), **found = variants;

    (void)workspace;
    while (found && *found && !hs_variant_has_id(hs_variant_describe(*found), report->names.item))
        found++;
    if (found && !*found)
        report->reply = hs_reply_refusal(HS_HTTP_NOT_FOUND, "the model does not hold that variant now");
    else
        set_reply(report, found ? used_variant(report, hs_variant_describe(*found)) : NULL);
    hs_variants_release(variants);
}

static void describe_all(hs_task *task, hs_workspace *workspace)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);
    const hs_loaded_model *loaded = &report->instance->loaded;
    hs_variant **variants = hs_model_variants(loaded->model);
    json_t *list = variants ? json_array() : NULL;

    (void)workspace;
    for (hs_variant **each = variants; each && *each; each++)
        hs_json_push(&list, used_variant(report, hs_variant_describe(*each)));
    hs_variants_release(variants);

    json_t *model = hs_json_model(&loaded->metadata, hs_loaded_weight_bytes(loaded), list);

    hs_json_put(&model, "unmatched", unmatched_shapes(loaded->metadata.signature, &report->unmatched));
    hs_json_put(&model, "suggestion", hs_suggest_listing(loaded, &report->unmatched, &report->cancel));
    hs_json_put(&model, "withheld", withheld_settings(&loaded->selector));
    if (report->is_outline)
        hs_outline_complete(&model, &loaded->compiler);
    set_reply(report, model);
}

/* Looking at the status page loads nothing. */
static hs_model_version *model_in_memory(const hs_routed_request *request)
{
    hs_model_version *model;
    hs_error err;

    if (hs_find_ready_model(request, &model, &err) == HS_OK) {
        if (model->instance)
            return model;
        hs_error_set(&err, HS_UNAVAILABLE, "model \"%s\" is not in memory until a request needs it",
                     model->name);
    }
    hs_answer(request->exchange, hs_reply_error(&err));
    return NULL;
}

static void report_variants(const hs_routed_request *request, bool is_for_page,
                            void (*describe)(hs_task *, hs_workspace *))
{
    hs_model_version *model = is_for_page ? model_in_memory(request) : hs_ready_model_or_refuse(request);
    struct report *report = model ? begin(request) : NULL;
    hs_error err;

    if (!report)
        return;

    const hs_stats *stats = &model->queue.stats;

    report->is_for_page = is_for_page;
    report->is_outline = is_for_page && describe == describe_all;
    report->names = *request->names;
    report->instance = hs_instance_retain(model->instance);
    if (hs_tally_copy_sorted(&stats->labelled_uses, &report->labelled_uses, &err) == HS_OK &&
        hs_tally_copy_sorted(&stats->other_uses, &report->other_uses, &err) == HS_OK &&
        hs_tally_copy_sorted(&stats->unmatched, &report->unmatched, &err) == HS_OK) {
        submit(report, (hs_task){.run = describe, .done = end});
        return;
    }
    report->reply = hs_reply_error(&err);
    end(&report->task);
}

void hs_handle_variants(const hs_routed_request *request)
{
    report_variants(request, false, describe_all);
}

void hs_handle_page_model(const hs_routed_request *request)
{
    report_variants(request, true, describe_all);
}

void hs_handle_page_variant(const hs_routed_request *request)
{
    report_variants(request, true, describe_one);
}
