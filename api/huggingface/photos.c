/* photos.c - reads a request about photos: a file as the whole body, or base64 in "inputs". */
#include "api/image/photos.h"
#include "api/huggingface/codec.h"

static bool is_one_of(hs_json_view key, const char *const *names)
{
    char name[16] = "";

    hs_json_view_name(key, name, sizeof name);
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

/* An option may be in "parameters" or beside "inputs", as for texts. */
static hs_status read_options(hs_image_request *request, hs_model_task task, hs_json_view root, hs_error *err)
{
    static const char *const others[] = {"inputs", "parameters", "options", "model", NULL};
    hs_cursor items = hs_json_view_enter(root);

    for (hs_json_view key, value; hs_json_view_next(&items, &key) && hs_json_view_next(&items, &value);)
        if (!is_one_of(key, others))
            HS_TRY(hs_read_photo_option(request, task, key, value, err));
    return hs_read_photo_options(request, task, hs_json_view_field(root, "parameters"), err);
}

static hs_status read_json(hs_image_request *request, const hs_model_metadata *model, hs_request_body body,
                           hs_error *err)
{
    hs_json_view root;

    if (hs_json_view_open(body.bytes, body.length, body.max_depth, &root, err) != HS_OK)
        return hs_error_prefix(err, "the request is not valid JSON");

    hs_json_view inputs = hs_json_view_field(root, "inputs");
    const bool is_list = hs_json_view_kind(inputs) == HS_JSON_LIST;
    hs_cursor items = is_list ? hs_json_view_enter(inputs) : (hs_cursor){0};

    HS_TRY(hs_photos_begin(request, model, is_list ? hs_json_view_count(inputs) : 1, body.length, err));
    request->key = is_list ? "inputs" : NULL;
    for (size_t i = 0; i < request->count && (!is_list || hs_json_view_next(&items, &inputs)); i++)
        if (hs_photo_from_base64(request, i, inputs, err) != HS_OK)
            return is_list ? hs_photo_blame(request, i, err) : hs_error_prefix(err, "inputs");
    return read_options(request, model->task.kind, root, err);
}

hs_status hs_huggingface_decode_photos(hs_request *request, const hs_model_metadata *model,
                                       hs_request_body body, hs_error *err)
{
    hs_cursor start = {.at = body.bytes, .end = body.bytes + body.length};

    *request = (hs_request){0};
    if (body.length == 0)
        return hs_fail(err, HS_INVALID,
                       "the body is empty; send a photo, as with curl --data-binary @photo.jpg");
    hs_cursor_take(&start, "\xef\xbb\xbf");
    if (hs_cursor_peek(&start) == '{')
        return read_json(&request->image, model, body, err);
    HS_TRY(hs_photos_begin(&request->image, model, 1, 0, err));
    request->image.photos->file = (hs_string){body.bytes, body.length};
    return HS_OK;
}
