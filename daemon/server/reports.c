#include "daemon/server/reports.h"

#include <stdlib.h>
#include <string.h>

#include "api/control.h"
#include "api/description.h"
#include "daemon/models/suggest.h"
#include "daemon/ui/outline.h"
#include "daemon/ui/page.h"

enum {
    MOST_PENDING = 256,
    MOST_UNMATCHED_SHOWN = 20,
};

struct report {
    hs_task task;
    hs_reporter *reporter;
    hs_exchange *exchange; /* NULL if the client has left */
    hs_reply reply;

    /* For the index. */
    bool only_ready;
    hs_sources sources;

    /* For the variants. The tallies are copies. */
    hs_route route;
    hs_edition *edition;
    hs_tally labelled_uses, other_uses, unmatched;
};

/* If there is no room for it, this answers and gives NULL. */
static struct report *begin(hs_reporter *reporter, hs_exchange *exchange)
{
    struct report *report = reporter->pending < MOST_PENDING ? calloc(1, sizeof *report) : NULL;

    if (!report) {
        const char *reason = reporter->pending < MOST_PENDING
                                 ? "out of memory"
                                 : "too many reports are being made; try again shortly";

        hs_http_answer(exchange, hs_reply_refusal(HS_HTTP_UNAVAILABLE, reason));
        return NULL;
    }
    reporter->pending++;
    report->reporter = reporter;
    hs_http_keep(exchange, &report->exchange, NULL);
    return report;
}

static void submit(struct report *report, hs_task task)
{
    report->task = task;
    hs_thread_pool_submit(report->reporter->repository->pools->compilers, &report->reporter->lane,
                          &report->task);
}

static void end(hs_task *task)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);

    if (report->exchange)
        hs_http_answer(report->exchange, report->reply);
    else
        hs_buffer_free(&report->reply.body);
    if (report->edition)
        hs_edition_release(report->edition);
    hs_sources_free(&report->sources);
    hs_tally_free(&report->labelled_uses);
    hs_tally_free(&report->other_uses);
    hs_tally_free(&report->unmatched);
    report->reporter->pending--;
    free(report);
}

/* The index */

/* If part of the scan fails, the entries are still worth showing. */
static void scan(hs_task *task, hs_workspace *workspace)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);

    (void)workspace;
    hs_rediscover(&report->sources, report->reporter->search, true, &(hs_error){0});
}

static json_t *entry_row(const hs_entry *entry)
{
    hs_error reason = entry->failure;

    if (entry->state == HS_READY && reason.status != HS_OK)
        hs_error_prefix(&reason, "it serves as it was, since the last reload failed");
    return hs_json_index_row(hs_entry_id(entry), entry->state,
                             entry->state == HS_UNLOADED ? "unloaded"
                             : reason.status != HS_OK    ? reason.message
                                                         : NULL);
}

static void on_scanned(hs_task *task)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);
    const hs_repository *repository = report->reporter->repository;
    json_t *rows = json_array();

    for (size_t i = 0; i < repository->count; i++)
        if (!report->only_ready || repository->rows[i].entry->state == HS_READY)
            hs_json_push(&rows, entry_row(repository->rows[i].entry));
    for (size_t i = 0; i < report->sources.count && !report->only_ready; i++) {
        const hs_source *source = &report->sources.items[i];

        if (!hs_repository_entry(repository, source->name, source->version))
            hs_json_push(&rows,
                         hs_json_index_row((hs_model_id){.name = source->name, .version = source->version},
                                           HS_UNLOADED, "not loaded"));
    }
    report->reply = hs_reply_json(HS_HTTP_OK, rows);
    end(task);
}

void hs_report_index(hs_reporter *reporter, hs_exchange *exchange)
{
    bool only_ready;
    hs_error err;

    if (hs_index_request_read(hs_body_view(&exchange->body), &only_ready, &err) != HS_OK) {
        hs_http_answer(exchange, hs_reply_error(&err));
        return;
    }

    struct report *report = begin(reporter, exchange);

    if (report) {
        report->only_ready = only_ready;
        submit(report, (hs_task){.run = scan, .done = on_scanned});
    }
}

/* The variants */

static json_t *used_variant(const struct report *report, const hs_variant_info *variant)
{
    const size_t bytes = strlen(variant->name) + 1;
    const hs_tally_row *uses = hs_tally_find(&report->labelled_uses, variant->name, bytes);
    const hs_served_signature *signature = report->edition->served.face.signature;
    json_t *object = report->route.action == HS_PAGE_MODEL ? hs_json_variant_outline(signature, variant)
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

static json_t *withheld_settings(const hs_fitting *fitting)
{
    json_t *reasons = json_object();

    for (int growth = 0; growth < HS_GROWTH_KINDS; growth++)
        if (fitting->withheld[growth])
            hs_json_put(&reasons, hs_growth_keys[growth], hs_json_text(fitting->withheld[growth]));
    return reasons;
}

static void set_reply(struct report *report, json_t *document)
{
    report->reply = (hs_reply){.status = HS_HTTP_OK,
                               .content_type = HS_JSON_TYPE,
                               .headers = report->route.action == HS_MODEL_VARIANTS ? NULL : hs_page_headers};
    hs_json_write(&report->reply.body, document, JSON_REAL_PRECISION(6));
}

static void describe_one(hs_task *task, hs_workspace *workspace)
{
    struct report *report = HS_CONTAINER_OF(task, struct report, task);
    hs_variant **variants = hs_model_variants(report->edition->served.model), **found = variants;

    (void)workspace;
    while (found && *found && !hs_variant_has_id(hs_variant_describe(*found), report->route.item))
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
    const hs_served *served = &report->edition->served;
    hs_variant **variants = hs_model_variants(served->model);
    json_t *list = variants ? json_array() : NULL;

    (void)workspace;
    for (hs_variant **each = variants; each && *each; each++)
        hs_json_push(&list, used_variant(report, hs_variant_describe(*each)));
    hs_variants_release(variants);

    json_t *model = hs_json_model(&served->face, hs_model_weight_bytes(served->model), list);

    hs_json_put(&model, "unmatched", unmatched_shapes(served->face.signature, &report->unmatched));
    hs_json_put(&model, "suggestion", hs_suggest_listing(served, &report->unmatched));
    hs_json_put(&model, "withheld", withheld_settings(&served->fitting));
    if (report->route.action == HS_PAGE_MODEL)
        hs_outline_complete(&model, &served->compiler);
    set_reply(report, model);
}

void hs_report_variants(hs_reporter *reporter, hs_entry *entry, const hs_route *route, hs_exchange *exchange)
{
    struct report *report = begin(reporter, exchange);
    const hs_stats *stats = &entry->stats;
    hs_error err;

    if (!report)
        return;
    report->route = *route;
    report->edition = entry->edition;
    report->edition->references++;
    if (hs_tally_copy_sorted(&stats->labelled_uses, &report->labelled_uses, &err) == HS_OK &&
        hs_tally_copy_sorted(&stats->other_uses, &report->other_uses, &err) == HS_OK &&
        hs_tally_copy_sorted(&stats->unmatched, &report->unmatched, &err) == HS_OK) {
        submit(report,
               (hs_task){.run = route->action == HS_PAGE_VARIANT ? describe_one : describe_all, .done = end});
        return;
    }
    report->reply = hs_reply_error(&err);
    end(&report->task);
}
