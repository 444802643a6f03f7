#include "api/text/decoder.h"

#include "api/json/syntax_hints.h"

/* Tasks */

bool hs_task_takes(hs_model_task task, hs_text_action action)
{
    switch (action) {
    case HS_TEXT_EMBED:
        return task == HS_FEATURE_EXTRACTION;
    case HS_TEXT_RANK:
        return task == HS_TEXT_RANKING;
    case HS_TEXT_CLASSIFY:
        return task == HS_TEXT_CLASSIFICATION || task == HS_TEXT_RANKING;
    case HS_TEXT_TAG:
        return task == HS_TOKEN_CLASSIFICATION;
    case HS_TEXT_TOKENIZE:
        return task != HS_NO_TASK && !hs_is_image_task(task);
    case HS_TEXT_NONE:
        break;
    }
    return false;
}

hs_status hs_check_action(const hs_model_metadata *model, hs_text_action action, hs_error *err)
{
    static const char *const routes[HS_MODEL_TASK_COUNT] = {
        [HS_FEATURE_EXTRACTION] = "/v1/embeddings or ",
        [HS_TEXT_RANKING] = "/v1/rerank or ",
        [HS_TEXT_CLASSIFICATION] = "",
        [HS_TOKEN_CLASSIFICATION] = "",
    };
    const hs_task_metadata *task = &model->task;
    const char *name = model->id.name;

    if (task->takes_photos)
        return hs_fail(err, HS_INVALID, "model \"%s\" is for photos, and takes no text; use /models/%s", name,
                       name);
    if (task->refusal)
        return hs_fail(err, HS_INVALID, "model \"%s\" takes no text: %s", name, task->refusal);
    if (task->kind == HS_NO_TASK)
        return hs_fail(err, HS_INVALID,
                       "model \"%s\" has no task, so it takes no text; send tensors to /v2/models/%s/infer",
                       name, name);
    if (!hs_task_takes(task->kind, action))
        return hs_fail(err, HS_INVALID,
                       "model \"%s\" has the task %s, which this route is not for; use %s/models/%s", name,
                       hs_model_task_names[task->kind], routes[task->kind], name);
    return HS_OK;
}

/* The body */

static hs_status open_body(hs_request_body body, hs_json_view *out, hs_error *err)
{
    if (body.length == 0)
        return hs_fail(err, HS_INVALID, "the body is empty; send a JSON object");
    if (hs_json_view_open(body.bytes, body.length, body.max_depth, out, err) != HS_OK) {
        const hs_format *format = hs_find_format(body.bytes, body.length);

        hs_error_prefix(err, "the request is not valid JSON");
        /* Of other formats it would advise sending tensors. */
        if (format && (format->kind == HS_FORMAT_GZIP || format->kind == HS_FORMAT_TEXT))
            hs_explain_body(body.bytes, body.length, err);
        return HS_INVALID;
    }
    return hs_json_view_kind(*out) == HS_JSON_OBJECT ? HS_OK : hs_json_view_mismatch(*out, "an object", err);
}

static hs_status refuse_field(const hs_text_decoder *decoder, const char *name)
{
    const hs_text_field *fields = decoder->fields.rows;

    hs_error_set(decoder->err, HS_UNSUPPORTED, "\"%s\" is not supported; the fields are ", name);
    for (size_t i = 0; i < decoder->fields.count; i++)
        hs_error_append(decoder->err, "%s%s", i ? ", " : "", fields[i].name);
    return HS_UNSUPPORTED;
}

static hs_status read_field(hs_text_decoder *decoder, hs_json_view key, hs_json_view value)
{
    char name[HS_MAX_NAME + 1];
    int index = 0;

    if (!hs_json_view_name(key, name, sizeof name))
        return decoder->skips_unknown ? HS_OK : hs_json_view_mismatch(key, "a field's name", decoder->err);
    if (!hs_names_have(decoder->fields, name, &index))
        return decoder->skips_unknown ? HS_OK : refuse_field(decoder, name);
    if (decoder->seen >> index & 1)
        return hs_fail(decoder->err, HS_INVALID, "\"%s\" is given twice", name);
    decoder->seen |= 1u << index;

    hs_field_reader *read = ((const hs_text_field *)decoder->fields.rows)[index].read;

    return !read || read(decoder, value) == HS_OK ? HS_OK : hs_error_prefix(decoder->err, "\"%s\"", name);
}

hs_status hs_read_fields(hs_text_decoder *decoder, hs_json_view value)
{
    if (hs_json_view_kind(value) != HS_JSON_OBJECT)
        return hs_json_view_mismatch(value, "an object", decoder->err);

    hs_cursor items = hs_json_view_enter(value);

    /* Generated clients write null for a field that they leave out. */
    for (hs_json_view key, each; hs_json_view_next(&items, &key) && hs_json_view_next(&items, &each);)
        if (hs_json_view_kind(each) != HS_JSON_NOTHING)
            HS_TRY(read_field(decoder, key, each));
    return HS_OK;
}

hs_status hs_text_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                         hs_text_action action, hs_names fields, hs_status (*read_inputs)(hs_text_decoder *),
                         hs_error *err)
{
    hs_text_decoder decoder = {.request = &request->text, .model = model, .err = err, .fields = fields};
    hs_json_view root = {0};

    *request = (hs_request){0};
    HS_TRY(hs_check_action(model, action, err));
    HS_TRY(open_body(body, &root, err));
    HS_TRY(hs_read_fields(&decoder, root));
    HS_TRY(read_inputs(&decoder));
    if (request->text.action == HS_TEXT_NONE)
        request->text.action = action;
    return HS_OK;
}

/* The model's name */

const char *hs_without_organisation(const char *name)
{
    const char *slash = strchr(name, '/');

    return slash && slash > name && slash[1] && !strchr(slash + 1, '/') ? slash + 1 : name;
}

static hs_status read_model_name(hs_json_view value, char out[HS_MAX_NAME + 1], hs_error *err)
{
    if (!hs_json_view_name(value, out, HS_MAX_NAME + 1))
        return hs_json_view_mismatch(value, "a model's name", err);

    const char *name = hs_without_organisation(out);

    memmove(out, name, strlen(name) + 1);
    return HS_OK;
}

hs_status hs_find_model_name(hs_request_body body, char out[HS_MAX_NAME + 1], hs_error *err)
{
    hs_json_view root = {0};

    *out = '\0';
    HS_TRY(open_body(body, &root, err));

    const hs_json_view value = hs_json_view_field(root, "model");

    if (hs_json_view_kind(value) != HS_JSON_NOTHING && read_model_name(value, out, err) != HS_OK)
        return hs_error_prefix(err, "\"model\"");
    return HS_OK;
}

/* A model whose name is "model" also answers to its folder's name. */
hs_status hs_check_model_field(hs_text_decoder *decoder, hs_json_view value)
{
    const char *served = decoder->model->id.name;
    char name[HS_MAX_NAME + 1];

    HS_TRY(read_model_name(value, name, decoder->err));
    if (*name && strcmp(name, served) != 0 && strcmp(served, "model") != 0)
        return hs_fail(decoder->err, HS_INVALID, "it names \"%s\", but the request was sent to \"%s\"", name,
                       served);
    return HS_OK;
}
