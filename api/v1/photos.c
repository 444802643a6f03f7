#include "api/v1/photos.h"

#include "api/image/photos.h"
#include "api/json/search.h"

#define MARK "\"b64\""

bool hs_v1_brings_photos(hs_cursor value)
{
    for (int depth = 0; depth < 2; depth++) {
        hs_cursor_take(&value, "[");
        if (!hs_cursor_take(&value, "{") || hs_cursor_peek(&value) != '"')
            return false;
        if (hs_cursor_take(&value, MARK))
            return true;
        value.at = hs_string_end(value.at + 1, value.end);
        hs_cursor_take(&value, ":");
    }
    return false;
}

/* The value of an object's only key, unless that is "b64". Anything else stays as it is. */
static hs_json_view unwrap(hs_json_view value)
{
    hs_cursor items = hs_json_view_kind(value) == HS_JSON_OBJECT ? hs_json_view_enter(value) : (hs_cursor){0};
    hs_json_view key, inner;

    if (!items.at || hs_cursor_take(&(hs_cursor){items.at, items.end}, MARK) ||
        !hs_json_view_next(&items, &key) || !hs_json_view_next(&items, &inner) ||
        hs_json_view_next(&items, &key))
        return value;
    return inner;
}

static hs_status read_photo(hs_image_request *request, size_t index, hs_json_view value, hs_error *err)
{
    value = unwrap(value);
    if (hs_json_view_kind(value) != HS_JSON_OBJECT || hs_json_view_count(value) != 1 ||
        !hs_json_view_field(value, "b64").at)
        return hs_json_view_mismatch(value, "a photo, as {" MARK ": ...}", err);
    return hs_photo_from_base64(request, index, hs_json_view_field(value, "b64"), err);
}

hs_status hs_v1_read_photos(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                            hs_error *err)
{
    const char *key = request->in_rows ? "instances" : "inputs";
    hs_image_request *image = &request->image;
    hs_json_view root;

    if (hs_json_view_open(body.bytes, body.length, body.max_depth, &root, err) != HS_OK)
        return hs_error_prefix(err, "the request is not valid JSON");

    hs_json_view value = unwrap(hs_json_view_field(root, key));
    const bool is_list = hs_json_view_kind(value) == HS_JSON_LIST;
    hs_cursor items = is_list ? hs_json_view_enter(value) : (hs_cursor){0};

    if (request->in_rows && !is_list)
        return hs_json_view_mismatch(value, "\"instances\" to be an array of photos", err);
    HS_TRY(hs_photos_begin(image, model, is_list ? hs_json_view_count(value) : 1, body.length, err));
    image->key = is_list ? key : NULL;
    for (size_t i = 0; i < image->count && (!is_list || hs_json_view_next(&items, &value)); i++)
        if (read_photo(image, i, value, err) != HS_OK)
            return hs_photo_blame(image, i, err);
    return hs_read_photo_options(image, model->task.kind, hs_json_view_field(root, "parameters"), err);
}
