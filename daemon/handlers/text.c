/* text.c - the routes for text whose path names no model, and what they say of a text model.
 *
 * The model is the one that the body names, or else the only one that could answer. Once it is known, the
 * request goes on as any other inference does. */
#include "api/tei/codec.h"
#include "api/text/decoder.h"
#include "daemon/handlers/search.h"

enum {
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

static void go_on(hs_routed_request request, hs_found *found, const hs_error *failure)
{
    char *name = found->names.model;
    hs_error err;

    request.names = &found->names;
    hs_repository_resolve(&request.service->repository, name);
    if (failure || (!*name && choose_model(&request, name, &err) != HS_OK))
        hs_refuse_inference(&request, &request.service->unattributed,
                            hs_reply_error(failure ? failure : &err));
    else
        hs_handle_inference(&request);
}

static hs_status find_name(hs_request_body body, hs_found *out, hs_error *err)
{
    return hs_find_model_name(body, out->names.model, err);
}

void hs_handle_text(const hs_routed_request *request)
{
    static const hs_searcher searcher = {.find = find_name, .go_on = go_on, .most_quick_bytes = 16 << 10};

    hs_search_body(request, &searcher);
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

    hs_answer(request->exchange, hs_check_action(metadata, HS_TEXT_TOKENIZE, &err) == HS_OK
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
        hs_answer(request->exchange, hs_reply_error(&err));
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

    hs_answer(request->exchange, why_not ? hs_reply_error(why_not)
                                         : hs_reply_json(HS_HTTP_OK, json_pack("{sb}", "ready", true)));
}
