/* health.c - whether the server, or one of its models, is live and ready. */
#include <string.h>

#include "api/openai/codec.h"
#include "api/v1/metadata.h"
#include "daemon/handlers/handlers.h"

/* A server that is leaving still answers, but wants no more requests. */
static hs_status check_staying(const hs_routed_request *request, hs_error *err)
{
    return request->service->network.is_leaving ? hs_fail(err, HS_UNAVAILABLE, "the server is stopping")
                                                : HS_OK;
}

/* The reason names models and files. */
static const hs_error *fit_to_show(const hs_routed_request *request, hs_error *why_not)
{
    if (request->role == HS_ANYONE)
        hs_error_set(why_not, why_not->status, "not ready; the reason is shown to a client that has a key");
    return why_not;
}

const hs_error *hs_why_not_ready(const hs_routed_request *request, hs_error *err)
{
    const bool is_ready = check_staying(request, err) == HS_OK &&
                          hs_liveness_check(&request->service->liveness, err) == HS_OK &&
                          hs_repository_check_ready(&request->service->repository, err) == HS_OK;

    return is_ready ? NULL : fit_to_show(request, err);
}

static void put_lost_devices(const hs_routed_request *request, json_t **document)
{
    json_t *names = json_array();

    for (const hs_started *each = request->service->devices->first; each; each = each->next)
        if (!each->health.is_up)
            hs_json_push(&names, hs_json_text(each->name));
    if (request->role != HS_ANYONE && json_array_size(names) > 0)
        hs_json_put(document, "lost_devices", json_incref(names));
    json_decref(names);
}

/* `why_not` is NULL when the answer is yes. */
static void answer_readiness(const hs_routed_request *request, json_t *document, const hs_error *why_not)
{
    hs_json_put(&document, "ready", json_boolean(!why_not));
    put_lost_devices(request, &document);
    if (why_not)
        hs_json_put(&document, "error", hs_json_text(why_not->message));
    hs_answer(request->exchange,
              hs_reply_json(hs_http_status_of(why_not ? why_not->status : HS_OK), document));
}

static void answer_liveness(const hs_routed_request *request, json_t *(*describe)(bool is_live))
{
    hs_error err;
    const bool is_live = hs_liveness_check(&request->service->liveness, &err) == HS_OK;
    json_t *document = describe(is_live);

    if (!is_live)
        hs_json_put(&document, "error", hs_json_text(err.message));
    hs_answer(request->exchange, hs_reply_json(is_live ? HS_HTTP_OK : HS_HTTP_UNAVAILABLE, document));
}

static json_t *in_oip_form(bool is_live)
{
    return json_pack("{sb}", "live", is_live);
}

static json_t *in_kserve_form(bool is_live)
{
    return json_pack("{ss}", "status", is_live ? "alive" : "stuck");
}

void hs_handle_live(const hs_routed_request *request)
{
    answer_liveness(request, in_oip_form);
}

void hs_handle_alive(const hs_routed_request *request)
{
    answer_liveness(request, in_kserve_form);
}

void hs_handle_ready(const hs_routed_request *request)
{
    hs_error err;
    const hs_error *why_not = hs_why_not_ready(request, &err);

    /* The protocol's text shows "live" here, and KServe reads "ready". */
    answer_readiness(request, in_oip_form(!request->service->liveness.is_alarmed), why_not);
}

const hs_error *hs_why_model_not_ready(const hs_routed_request *request, hs_error *err)
{
    hs_model_version *model;
    const bool is_ready = hs_find_ready_model(request, &model, err) == HS_OK &&
                          hs_version_check_placed(model, err) == HS_OK &&
                          check_staying(request, err) == HS_OK;

    return is_ready ? NULL : fit_to_show(request, err);
}

void hs_handle_model_ready(const hs_routed_request *request)
{
    hs_error err;

    answer_readiness(request, json_pack("{so}", "name", hs_json_text(request->names->model)),
                     hs_why_model_not_ready(request, &err));
}

/* It has what KServe's, TensorFlow Serving's and OpenAI's clients read. */
void hs_handle_model_status(const hs_routed_request *request)
{
    const hs_path_names *names = request->names;
    hs_model_version *answering;
    hs_error err, own;
    const hs_error *why_not = hs_find_ready_model(request, &answering, &err) == HS_OK ? NULL : &err;

    if (!answering) {
        hs_answer(request->exchange, hs_reply_error(&err));
        return;
    }

    size_t count;
    const hs_repository_row *versions =
        hs_repository_versions(&request->service->repository, names->model, &count);
    json_t *statuses = json_array();

    for (size_t i = 0; i < count; i++) {
        const hs_model_version *model = versions[i].model;
        const hs_error *reason =
            hs_version_check_ready(model, &own) != HS_OK || hs_version_check_placed(model, &own) != HS_OK
                ? &own
                : why_not;

        if (!*names->version || strcmp(model->version, names->version) == 0)
            hs_json_push(&statuses,
                         hs_v1_version_status(hs_version_id(model),
                                              reason && model->state == HS_READY ? HS_UNLOADED : model->state,
                                              reason ? reason->message : NULL));
    }

    json_t *document = hs_openai_model(names->model, request->service->start_seconds);

    hs_json_put(&document, "name", json_string(names->model));
    hs_json_put(&document, "model_version_status", statuses);
    answer_readiness(request, document, why_not);
}
