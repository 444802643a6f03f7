#include "daemon/handlers/search.h"

#include <stdlib.h>

#include "daemon/scheduling/deadline.h"

/* The job inflates the body again, so that what waits in a queue stays small. */
static hs_status find(const hs_searcher *searcher, const hs_config *config, const hs_body *body,
                      hs_found *out, hs_error *err)
{
    hs_request_body contents;
    hs_buffer inflated = {0};
    hs_status status = hs_open_body(config, body, &inflated, &contents, err);

    if (status == HS_OK)
        status = searcher->find(contents, out, err);
    hs_buffer_free(&inflated);
    if (status != HS_OK)
        hs_explain_memory(config, err);
    return status;
}

/* A large or compressed body, while a decoder thread looks for its model. */
struct search {
    hs_task task;
    const hs_searcher *searcher;
    hs_routed_request request;
    hs_responder *responder; /* NULL once the client has gone */
    hs_body body;
    uv_timer_t timer;
    hs_found found;
    hs_status status;
    hs_error err;
};

static void run_search(hs_task *task, hs_workspace *workspace)
{
    struct search *search = HS_CONTAINER_OF(task, struct search, task);
    const hs_config *config = search->request.service->repository.config;

    (void)workspace;
    search->status = find(search->searcher, config, &search->body, &search->found, &search->err);
}

static void free_search(uv_handle_t *timer)
{
    free(HS_CONTAINER_OF(timer, struct search, timer));
}

static void end_search(hs_task *task)
{
    struct search *search = HS_CONTAINER_OF(task, struct search, task);

    search->request.service->pending_searches--;
    if (!search->responder) {
        hs_body_free(&search->body);
    } else {
        search->request.exchange->body = search->body;
        search->searcher->go_on(search->request, &search->found,
                                search->status == HS_OK ? NULL : &search->err);
    }
    json_decref(search->found.id);
    uv_close((uv_handle_t *)&search->timer, free_search);
}

/* For a search that has lost its responder. If a thread has it, it ends when that is done. */
static void abandon(struct search *search)
{
    uv_timer_stop(&search->timer);
    if (hs_thread_pool_withdraw(search->request.service->repository.pools->decoders, &search->task))
        end_search(&search->task);
}

static hs_deadline deadline_of(const struct search *search)
{
    return hs_deadline_of(search->request.service->repository.config, search->responder->waiting_since_ns, 0);
}

static void on_deadline(uv_timer_t *timer)
{
    struct search *search = HS_CONTAINER_OF(timer, struct search, timer);
    hs_error err;

    hs_refuse_late(deadline_of(search), &err);
    search->searcher->go_on(search->request, &(hs_found){0}, &err);
    search->responder = NULL;
    abandon(search);
}

static void on_client_lost(hs_responder **holder, hs_loss loss)
{
    struct search *search = HS_CONTAINER_OF(holder, struct search, responder);
    hs_service *service = search->request.service;

    hs_stats_add_answer(&service->unattributed, hs_outcome_of_loss(loss),
                        hs_now_ns() - search->request.exchange->responder.began_ns);
    abandon(search);
}

static hs_status begin_search(const hs_routed_request *request, const hs_searcher *searcher, hs_error *err)
{
    hs_service *service = request->service;
    const hs_config *config = service->repository.config;

    if (service->pending_searches >= config->workers + config->max_queue)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the queue of large bodies is full (the server's max_queue is %zu); " HS_TRY_AGAIN,
                       config->max_queue);

    struct search *search = malloc(sizeof *search);

    if (!search)
        return hs_out_of_memory(err);
    *search = (struct search){
        .task = {.run = run_search,
                 .done = end_search,
                 .expected_ns = hs_decoding_ns(&request->exchange->body)},
        .searcher = searcher,
        .request = *request,
        .body = request->exchange->body,
    };
    request->exchange->body = (hs_body){0};
    service->pending_searches++;
    hs_responder_keep(&request->exchange->responder, &search->responder, on_client_lost);
    search->responder->waiting_since_ns = hs_now_ns();
    uv_timer_init(service->scheduler.loop, &search->timer);
    hs_timer_start_at(&search->timer, on_deadline, deadline_of(search).due_ns);
    hs_thread_pool_submit(service->repository.pools->decoders, &service->searches, &search->task);
    return HS_OK;
}

void hs_search_body(const hs_routed_request *request, const hs_searcher *searcher)
{
    const hs_exchange *exchange = request->exchange;
    const hs_body *body = &exchange->body;
    const hs_error *failure = exchange->fault;
    hs_found found = {0};
    hs_error err;

    if (!failure && (body->coding != HS_IDENTITY || body->length > searcher->most_quick_bytes)) {
        if (begin_search(request, searcher, &err) == HS_OK)
            return;
        failure = &err;
    } else if (!failure && find(searcher, request->service->repository.config, body, &found, &err) != HS_OK) {
        failure = &err;
    }
    searcher->go_on(*request, &found, failure);
    json_decref(found.id);
}
