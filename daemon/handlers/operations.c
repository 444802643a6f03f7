/* operations.c - loading and unloading a model on request. Each is answered once it is complete. */
#include "api/oip/repository_requests.h"
#include "daemon/handlers/handlers.h"

static void submit(const hs_routed_request *request, hs_operation_kind kind)
{
    hs_exchange *exchange = request->exchange;
    hs_error err;

    if (hs_load_request_check(hs_body_contents(&exchange->body), &err) == HS_OK)
        hs_updater_submit(&request->service->updater, kind, request->names->model, &exchange->responder);
    else
        hs_answer(exchange, hs_reply_error(&err));
}

void hs_handle_load(const hs_routed_request *request)
{
    submit(request, HS_LOAD_ONE);
}

void hs_handle_unload(const hs_routed_request *request)
{
    submit(request, HS_UNLOAD_ONE);
}
