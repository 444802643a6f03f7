/* text.c - the routes for text whose path names no model, and what they say of a text model.
 *
 * The model is the one that the body names, or else the only one that could answer. Once it is known, the
 * request goes on as any other inference does. */
#include <stdlib.h>

#include "api/tei/codec.h"
#include "api/text/decoder.h"
#include "daemon/handlers/handlers.h"
#include "daemon/scheduling/deadline.h"

enum {
    SMALL_BODY_BYTES = 16 << 10, /* the loop may read this much without keeping other clients waiting */
    MOST_CHOICES_NAMED = 20,
};

/* Choosing among the models */

typedef enum fitness {
    UNFIT,
    /* It cannot answer now, and is chosen only so that the client is told why. */
    AILING,
    FIT,
} fitness;

static fitness fitness_of(const hs_repository *repository, size_t row, hs_text_action action)
{
    const char *name = repository->rows[row].name;
    hs_model_version *model;
    hs_error err;

    if ((row > 0 && strcmp(name, repository->rows[row - 1].name) == 0) ||
        hs_repository_find(repository, name, "", &model, &err) != HS_OK)
        return UNFIT;
    /* The choice must not depend on which models happen to be in memory. */
    if (model->policy.is_on_demand)
        return FIT;
    if (!model->instance)
        return AILING;

    const hs_task_metadata *task = &model->instance->loaded.metadata.task;

    if (task->refusal && !task->takes_photos)
        return AILING;
    return hs_task_takes(task->kind, action) ? FIT : repository->count == 1 ? AILING : UNFIT;
}

static hs_status choose_model(const hs_routed_request *request, char out[HS_MAX_NAME + 1], hs_error *err)
{
    const hs_repository *repository = &request->service->repository;
    const hs_route *route = request->route;
    fitness best = AILING;
    hs_error choices = {0};
    size_t count = 0;

    for (size_t i = 0; i < repository->count; i++) {
        const fitness each = fitness_of(repository, i, route->action);

        if (each < best)
            continue;
        if (each > best)
            *choices.message = '\0';
        count = each > best ? 1 : count + 1;
        best = each;
        snprintf(out, HS_MAX_NAME + 1, "%s", repository->rows[i].name);
        if (count <= MOST_CHOICES_NAMED)
            hs_error_append(&choices, "%s\"%s\"", count > 1 ? ", " : "", out);
    }
    if (count == 1)
        return HS_OK;
    if (count == 0)
        return hs_fail(err, HS_NOT_FOUND, "none of the server's models has a task that %s is for",
                       route->pattern);
    hs_error_set(err, HS_INVALID, "%zu models could answer %s, so ", count, route->pattern);
    if (route->codec)
        hs_error_append(err, "name one as the body's \"model\"");
    else
        hs_error_append(err, "use /models/NAME%s", route->pattern);
    return hs_error_append(err, "; the choices are %s%s", choices.message,
                           count > MOST_CHOICES_NAMED ? " and others" : "");
}

/* Finding the model in the body */

static void refuse(const hs_routed_request *request, const hs_error *err)
{
    hs_refuse_inference(request, &request->service->unattributed, hs_reply_error(err));
}

/* The model's name is empty if the body has none. */
static void go_on(hs_routed_request request, hs_path_names *names)
{
    hs_error err;

    request.names = names;
    hs_repository_resolve(&request.service->repository, names->model);
    if (!*names->model && choose_model(&request, names->model, &err) != HS_OK)
        refuse(&request, &err);
    else
        hs_handle_inference(&request);
}

/* The job inflates the body again, so that what waits in a queue stays small. */
static hs_status find_name(const hs_config *config, const hs_body *body, hs_path_names *out, hs_error *err)
{
    hs_request_body contents;
    hs_buffer inflated = {0};
    hs_status status = hs_open_body(config, body, &inflated, &contents, err);

    if (status == HS_OK)
        status = hs_find_model_name(contents, out->model, err);
    hs_buffer_free(&inflated);
    if (status != HS_OK)
        hs_explain_memory(config, err);
    return status;
}

/* A large or compressed body, while a decoder thread looks for its model. */
struct search {
    hs_task task;
    hs_routed_request request;
    hs_responder *responder; /* NULL once the client has gone */
    hs_body body;
    uv_timer_t timer;
    hs_path_names names;
    hs_status status;
    hs_error err;
};

static void run_search(hs_task *task, hs_workspace *workspace)
{
    struct search *search = HS_CONTAINER_OF(task, struct search, task);
    const hs_config *config = search->request.service->repository.config;

    (void)workspace;
    search->status = find_name(config, &search->body, &search->names, &search->err);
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
        if (search->status == HS_OK)
            go_on(search->request, &search->names);
        else
            refuse(&search->request, &search->err);
    }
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
    refuse(&search->request, &err);
    search->responder = NULL;
    abandon(search);
}

static void on_client_lost(hs_responder **holder, hs_loss loss)
{
    struct search *search = HS_CONTAINER_OF(holder, struct search, responder);
    hs_service *service = search->request.service;

    hs_stats_add_answer(&service->unattributed,
                        loss == HS_CLIENT_LEFT ? HS_OUTCOME_CLIENT_LEFT : HS_OUTCOME_UNAVAILABLE,
                        hs_now_ns() - search->request.exchange->responder.began_ns);
    abandon(search);
}

static hs_status begin_search(const hs_routed_request *request, hs_error *err)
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

void hs_handle_text(const hs_routed_request *request)
{
    const hs_exchange *exchange = request->exchange;
    hs_path_names names = {0};
    hs_error err;

    if (exchange->fault) {
        refuse(request, exchange->fault);
    } else if (exchange->body.coding != HS_IDENTITY || exchange->body.length > SMALL_BODY_BYTES) {
        if (begin_search(request, &err) != HS_OK)
            refuse(request, &err);
    } else if (find_name(request->service->repository.config, &exchange->body, &names, &err) == HS_OK) {
        go_on(*request, &names);
    } else {
        refuse(request, &err);
    }
}

/* Describing */

/* OpenAI's clients ask for ORG/NAME as one segment. */
void hs_handle_v1_model(const hs_routed_request *request)
{
    hs_routed_request named = *request;
    hs_path_names names = *request->names;

    snprintf(names.model, sizeof names.model, "%s", hs_without_organisation(request->names->model));
    hs_repository_resolve(&request->service->repository, names.model);
    named.names = &names;
    hs_handle_model_status(&named);
}

static void answer_info(const hs_routed_request *request)
{
    const hs_config *config = request->service->repository.config;
    const hs_model_version *model = hs_ready_model_or_refuse(request);
    hs_error err;

    if (!model)
        return;

    const hs_model_metadata *metadata = &model->instance->loaded.metadata;
    const hs_tei_limits limits = {.concurrent_requests = config->workers + config->max_queue,
                                  .tokenization_workers = config->workers};

    hs_http_answer(request->exchange, hs_check_action(metadata, HS_TEXT_TOKENIZE, &err) == HS_OK
                                          ? hs_reply_json(HS_HTTP_OK, hs_tei_info(metadata, limits))
                                          : hs_reply_error(&err));
}

void hs_handle_text_info(const hs_routed_request *request)
{
    hs_routed_request named = *request;
    hs_path_names names = *request->names;
    hs_error err;

    named.names = &names;
    if (*names.model || choose_model(request, names.model, &err) == HS_OK)
        answer_info(&named);
    else
        hs_http_answer(request->exchange, hs_reply_error(&err));
}

/* A probe cannot read a list of choices, so with several models the root tells of the whole server. */
void hs_handle_text_health(const hs_routed_request *request)
{
    hs_routed_request named = *request;
    hs_path_names names = *request->names;
    hs_error err;

    named.names = &names;
    if (!*names.model && choose_model(request, names.model, &err) != HS_OK)
        *names.model = '\0';

    const hs_error *why_not =
        *names.model ? hs_why_model_not_ready(&named, &err) : hs_why_not_ready(request, &err);

    hs_http_answer(request->exchange, why_not ? hs_reply_error(why_not)
                                              : hs_reply_json(HS_HTTP_OK, json_pack("{sb}", "ready", true)));
}
