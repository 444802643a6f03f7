/* lookup.c - finds the model that a request is about, and waits for its load if it loads on demand. */
#include "daemon/handlers/handlers.h"
#include "daemon/scheduling/waiting.h"

static hs_status find(const hs_routed_request *request, bool would_load, hs_model_version **out,
                      hs_error *err)
{
    hs_model_version *model;

    *out = NULL;
    HS_TRY(hs_repository_find(&request->service->repository, request->names->model, request->names->version,
                              &model, err));
    *out = model;
    if (request->exchange->during_drain)
        return hs_fail(err, HS_UNAVAILABLE, "the server is stopping");
    if (would_load)
        hs_residency_forgive(model);
    return hs_version_check_ready(model, err);
}

hs_status hs_find_ready_model(const hs_routed_request *request, hs_model_version **out, hs_error *err)
{
    return find(request, false, out, err);
}

hs_status hs_find_model_to_use(const hs_routed_request *request, hs_model_version **out, hs_error *err)
{
    return find(request, true, out, err);
}

struct held {
    hs_routed_request request;
    hs_path_names names;
};

static void handle_again(void *context)
{
    struct held *held = context;

    held->request.names = &held->names;
    /* An inference may have found its model's name in its body, and need not look again. */
    hs_call_handler(held->request.route->codec ? hs_handle_inference : held->request.route->handler,
                    &held->request);
}

void hs_await_model(const hs_routed_request *request, hs_model_version *model)
{
    const struct held held = {.request = *request, .names = *request->names};
    hs_service *service = request->service;

    hs_wait_for_load(&service->scheduler, &(hs_wait){.queue = &model->queue,
                                                     .codec = request->route->codec,
                                                     .responder = &request->exchange->responder,
                                                     .body = &request->exchange->body,
                                                     .resume = handle_again,
                                                     .context = &held,
                                                     .context_bytes = sizeof held});
    hs_residency_want(&service->residency, model);
}

hs_model_version *hs_ready_model_or_refuse(const hs_routed_request *request)
{
    hs_model_version *model;
    hs_error err;

    if (hs_find_model_to_use(request, &model, &err) != HS_OK)
        hs_answer(request->exchange, hs_reply_error(&err));
    else if (!model->instance)
        hs_await_model(request, model);
    else
        return model;
    return NULL;
}
