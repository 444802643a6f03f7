/* metadata.c - what the server says of itself and of its models, and their statistics. */
#include "api/oip/metadata.h"

#include <string.h>

#include "api/openai/codec.h"
#include "api/v1/metadata.h"
#include "daemon/handlers/handlers.h"

/* make writes it from openapi.json. */
extern const unsigned char hs_openapi_text[];

static void answer(const hs_routed_request *request, json_t *document)
{
    hs_answer(request->exchange, hs_reply_json(HS_HTTP_OK, document));
}

/* Whether it is ready, and is among those that the path names. A path with no model names them all. */
static bool is_shown(const hs_model_version *model, const hs_path_names *names)
{
    return model->state == HS_READY && (!*names->model || strcmp(model->name, names->model) == 0) &&
           (!*names->version || strcmp(model->version, names->version) == 0);
}

void hs_handle_server_metadata(const hs_routed_request *request)
{
    answer(request, hs_oip_server_metadata());
}

void hs_handle_openapi(const hs_routed_request *request)
{
    hs_reply reply = {.status = HS_HTTP_OK, .message.content_type = HS_JSON_TYPE};

    hs_buffer_append_text(&reply.message.body, (const char *)hs_openapi_text);
    hs_answer(request->exchange, reply);
}

static json_t *model_names(const hs_repository *repository)
{
    json_t *names = json_array();
    const char *last = "";

    for (const hs_repository_row *row = repository->rows; row < repository->rows + repository->count; row++)
        if (row->model->state != HS_UNLOADED && strcmp(row->name, last) != 0)
            hs_json_push(&names, json_string(last = row->name));
    return names;
}

void hs_handle_model_list(const hs_routed_request *request)
{
    answer(request, json_pack("{so}", "models", model_names(&request->service->repository)));
}

/* KServe's clients read "models", and OpenAI's read "data". */
void hs_handle_v1_model_list(const hs_routed_request *request)
{
    json_t *names = model_names(&request->service->repository), *models = json_array();

    for (size_t i = 0; i < json_array_size(names); i++)
        hs_json_push(&models, hs_openai_model(json_string_value(json_array_get(names, i)),
                                              request->service->start_seconds));
    answer(request, json_pack("{so ss so}", "models", names, "object", "list", "data", models));
}

void hs_handle_model_metadata(const hs_routed_request *request)
{
    const hs_model_version *model = hs_ready_model_or_refuse(request);
    size_t count;

    if (!model)
        return;

    const hs_repository_row *versions = hs_repository_versions(model->repository, model->name, &count);
    json_t *ready = json_array();

    while (count-- > 0)
        if (is_shown(versions[count].model, request->names))
            hs_json_push(&ready, json_string(versions[count].model->version));
    answer(request, hs_oip_model_metadata(&model->instance->loaded.served, ready));
}

void hs_handle_model_config(const hs_routed_request *request)
{
    const hs_model_version *model = hs_ready_model_or_refuse(request);

    if (model)
        answer(request, hs_oip_model_config(&model->instance->loaded.served));
}

void hs_handle_model_signature(const hs_routed_request *request)
{
    const hs_model_version *model = hs_ready_model_or_refuse(request);

    if (model)
        answer(request, hs_v1_model_signature(&model->instance->loaded.served));
}

static void answer_statistics(const hs_routed_request *request)
{
    const hs_repository *repository = &request->service->repository;
    hs_reply reply = {.status = HS_HTTP_OK, .message.content_type = HS_JSON_TYPE};
    hs_buffer *out = &reply.message.body;
    const char *separator = "";

    hs_buffer_append_text(out, "{\"model_stats\":[");
    for (size_t i = 0; i < repository->count; i++) {
        const hs_model_version *model = repository->rows[i].model;

        if (!is_shown(model, request->names))
            continue;
        hs_buffer_append_text(out, separator);
        hs_statistics_write(out, hs_version_id(model), &model->queue.stats.statistics,
                            model->instance ? hs_loaded_weight_bytes(&model->instance->loaded) : 0);
        separator = ",";
    }
    hs_buffer_append_text(out, "]}");
    hs_answer(request->exchange, reply);
}

void hs_handle_statistics(const hs_routed_request *request)
{
    hs_model_version *model;
    hs_error err;

    if (!*request->names->model || hs_find_ready_model(request, &model, &err) == HS_OK)
        answer_statistics(request);
    else
        hs_answer(request->exchange, hs_reply_error(&err));
}

/* A model that is named "stats" keeps its own route. */
void hs_handle_all_statistics(const hs_routed_request *request)
{
    static const hs_path_names of_the_model = {.model = "stats"};
    hs_routed_request about_model = *request;
    size_t versions;

    about_model.names = &of_the_model;
    hs_repository_versions(&request->service->repository, of_the_model.model, &versions);
    if (versions > 0)
        hs_handle_model_metadata(&about_model);
    else
        answer_statistics(request);
}
