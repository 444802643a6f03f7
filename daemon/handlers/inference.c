/* inference.c - hands an inference request to the scheduler. The route's row says which codec reads it. */
#include "daemon/handlers/handlers.h"

const hs_http_status hs_outcome_codes[] = {
    [HS_OUTCOME_OK] = HS_HTTP_OK,
    [HS_OUTCOME_INVALID] = HS_HTTP_BAD_REQUEST,
    [HS_OUTCOME_UNAUTHENTICATED] = HS_HTTP_NO_CREDENTIALS,
    [HS_OUTCOME_FORBIDDEN] = HS_HTTP_FORBIDDEN,
    [HS_OUTCOME_NOT_FOUND] = HS_HTTP_NOT_FOUND,
    [HS_OUTCOME_TOO_LARGE] = HS_HTTP_TOO_LARGE,
    [HS_OUTCOME_CLIENT_LEFT] = HS_HTTP_CLIENT_LEFT,
    [HS_OUTCOME_INTERNAL] = HS_HTTP_INTERNAL,
    [HS_OUTCOME_UNAVAILABLE] = HS_HTTP_UNAVAILABLE,
    [HS_OUTCOME_DEADLINE] = HS_HTTP_DEADLINE,
};

void hs_refuse_inference(const hs_routed_request *request, hs_stats *stats, hs_reply refusal)
{
    hs_outcome outcome = HS_OUTCOME_UNAVAILABLE;

    for (hs_outcome each = 0; each < HS_OUTCOME_COUNT && !refusal.message.body.failed; each++)
        outcome = hs_outcome_codes[each] == refusal.status ? each : outcome;
    hs_stats_add_answer(stats, outcome, hs_now_ns() - request->exchange->responder.began_ns);
    hs_answer(request->exchange, refusal);
}

_Static_assert((int)HS_OWNER_BYTES == (int)HS_KEY_HASH_BYTES, "a sequence's owner is the hash of a key");

static void submit(const hs_routed_request *request, hs_model_instance *instance)
{
    hs_exchange *exchange = request->exchange;
    hs_scheduler *scheduler = &request->service->scheduler;
    hs_submission submission = {.instance = instance,
                                .codec = request->route->codec,
                                .responder = &exchange->responder,
                                .body = &exchange->body,
                                .accepted_coding = exchange->accepted_coding,
                                .scope.model = {request->names->model, request->names->version}};
    hs_error err;

    if (!exchange->key || !hs_may_be_in_sequence(&scheduler->sequences, instance, submission.scope.model) ||
        hs_key_hash(exchange->key, strlen(exchange->key), submission.scope.owner)) {
        hs_scheduler_submit(scheduler, &submission);
        return;
    }
    hs_error_set(&err, HS_NO_MEMORY, "out of memory");
    hs_refuse_inference(request, &instance->queue->stats, hs_reply_error(&err));
}

/* A version that is no longer served still finishes its sequences. */
static hs_model_instance *find_retired(const hs_routed_request *request)
{
    const hs_exchange *exchange = request->exchange;

    if (exchange->fault || exchange->during_drain || !request->route->codec->read_parameters)
        return NULL;
    return hs_sequences_instance(&request->service->scheduler.sequences,
                                 (hs_model_id){request->names->model, request->names->version});
}

void hs_handle_inference(const hs_routed_request *request)
{
    const hs_error *fault = request->exchange->fault;
    hs_model_version *model;
    hs_error err;
    const bool is_ready = hs_find_model_to_use(request, &model, &err) == HS_OK;
    hs_model_instance *retired = is_ready ? NULL : find_retired(request);

    if (retired)
        submit(request, retired);
    else if (!model)
        hs_refuse_inference(request, &request->service->unattributed, hs_reply_error(&err));
    else if (fault || !is_ready)
        hs_refuse_inference(request, &model->queue.stats, hs_reply_error(fault ? fault : &err));
    else if (!model->instance)
        hs_await_model(request, model);
    else
        submit(request, model->instance);
}
