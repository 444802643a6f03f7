/* read.c - reads photos and their options from JSON. */
#include <stdlib.h>
#include <strings.h>

#include "api/base/names.h"
#include "api/image/photos.h"
#include "api/json/search.h"
#include "api/json/tensor_text.h"

hs_status hs_photos_begin(hs_image_request *request, const hs_model_metadata *model, size_t count,
                          size_t base64_bytes, hs_error *err)
{
    if (!model->task.takes_photos)
        return hs_fail(err, HS_INVALID,
                       "model \"%s\" takes no photos: it has no preprocessor_config.json, no config.json of "
                       "timm's, and no \"image\" setting",
                       model->id.name);
    if (model->task.refusal)
        return hs_fail(err, HS_INVALID, "model \"%s\" takes no photos: %s", model->id.name,
                       model->task.refusal);
    if (count == 0)
        return hs_fail(err, HS_INVALID, "the list is empty; send at least one photo");
    if (count > HS_MAX_PHOTOS)
        return hs_fail(err, HS_TOO_LARGE, "the request has %zu photos, over the limit of %d", count,
                       HS_MAX_PHOTOS);
    request->photos = calloc(count, sizeof *request->photos);
    request->decoded.is_budgeted = true;
    /* All at once, so that earlier files do not move. */
    if (!request->photos ||
        (base64_bytes > 0 && !hs_buffer_reserve(&request->decoded, base64_bytes / 4 * 3 + 3)))
        return hs_out_of_memory(err);
    request->count = count;
    return HS_OK;
}

/* Base64 */

/* clang-format off */
/* One more than each digit's value. */
static const uint8_t digits[UINT8_MAX + 1] = {
    ['A'] =  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
    ['a'] = 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52,
    ['0'] = 53, 54, 55, 56, 57, 58, 59, 60, 61, 62,
    ['+'] = 63, ['-'] = 63, ['/'] = 64, ['_'] = 64,
};
/* clang-format on */

/* Steps over a character, whose escape has been checked. Some writers escape "/", "+" and "=". */
static unsigned char take_character(hs_cursor *text)
{
    char hex[5] = "";

    if (*text->at++ != '\\')
        return (unsigned char)text->at[-1];
    if (*text->at++ != 'u')
        return strchr("nrt", text->at[-1]) ? ' ' : text->at[-1] == '/' ? '/' : '\\';
    memcpy(hex, text->at, 4);
    text->at += 4;
    return (unsigned char)HS_MIN(strtoul(hex, NULL, 16), UINT8_MAX);
}

/* Takes whole groups of four plain digits. */
static uint8_t *take_groups(hs_cursor *text, uint8_t *out)
{
    const unsigned char *at = (const unsigned char *)text->at;

    for (size_t left = (size_t)(text->end - text->at) / 4; left > 0; left--, at += 4) {
        const uint32_t a = digits[at[0]] - 1U, b = digits[at[1]] - 1U, c = digits[at[2]] - 1U,
                       d = digits[at[3]] - 1U;

        if ((a | b | c | d) > 63)
            break;
        *out++ = (uint8_t)(a << 2 | b >> 4);
        *out++ = (uint8_t)(b << 4 | c >> 2);
        *out++ = (uint8_t)(c << 6 | d);
    }
    text->at = (const char *)at;
    return out;
}

static hs_status decode_base64(hs_cursor text, hs_buffer *out, hs_error *err)
{
    uint8_t *end = (uint8_t *)out->data + out->length;
    uint32_t bits = 0, held = 0;
    bool has_ended = false;

    while (text.at < text.end) {
        if (held == 0 && !has_ended)
            end = take_groups(&text, end);

        const hs_cursor before = text;
        const unsigned char next = text.at < text.end ? take_character(&text) : ' ';

        has_ended |= next == '=';
        if (next == '=' || hs_is_json_space((char)next))
            continue;
        if (!digits[next] || has_ended)
            return hs_cursor_mismatch(&(hs_cursor){before.at, before.end}, "the photo's bytes in base64",
                                      err);
        bits = bits << 6 | (digits[next] - 1U);
        if ((held += 6) >= 8)
            *end++ = (uint8_t)(bits >> (held -= 8));
    }
    out->length = (size_t)(end - (uint8_t *)out->data);
    return HS_OK;
}

hs_status hs_photo_from_base64(hs_image_request *request, size_t index, hs_json_view text, hs_error *err)
{
    const size_t start = request->decoded.length, longest_prefix = 100;

    if (hs_json_view_kind(text) != HS_JSON_STRING)
        return hs_json_view_mismatch(text, "a photo in base64", err);

    hs_cursor rest = hs_json_view_enter(text);
    const size_t head = HS_MIN((size_t)(rest.end - rest.at), longest_prefix);
    const char *comma = memmem(rest.at, head, ";base64,", strlen(";base64,"));

    if (comma && strncasecmp(rest.at, "data:", strlen("data:")) == 0)
        rest.at = comma + strlen(";base64,");
    else if (memmem(rest.at, head, ":/", 2) || memmem(rest.at, head, ":\\/", 3))
        return hs_fail(err, HS_INVALID,
                       "it is a URL, and the server fetches nothing; send the file's own bytes");
    HS_TRY(decode_base64(rest, &request->decoded, err));
    request->photos[index].file = (hs_string){request->decoded.data + start, request->decoded.length - start};
    return HS_OK;
}

/* Options */

typedef enum option {
    TOP_K,
    FUNCTION,
    THRESHOLD,
    OVERLAP,
    POOL,
    NORMALIZE,
} option;

static hs_status read_share(hs_json_view value, bool *is_given, double *out, hs_error *err)
{
    *is_given = hs_json_view_kind(value) == HS_JSON_NUMBER &&
                hs_tensor_text_read(value.at, (size_t)(value.end - value.at),
                                    &(hs_tensor){.dtype = HS_F64, .data = out}, &(size_t){0}, err) == HS_OK;
    return *is_given && *out >= 0 && *out <= 1 ? HS_OK
                                               : hs_json_view_mismatch(value, "a number from 0 to 1", err);
}

static hs_status read_value(hs_image_request *request, option which, hs_json_view value, hs_error *err)
{
    char name[16] = "";
    int64_t count = 0;
    int index = 0;

    switch (which) {
    case TOP_K:
        if (!hs_json_view_size(value, &count) || count == 0)
            return hs_json_view_mismatch(value, "a whole number from 1 up", err);
        request->top = (size_t)count;
        return HS_OK;
    case FUNCTION:
        if (!hs_json_view_name(value, name, sizeof name))
            return hs_json_view_mismatch(value, "the name of a function", err);
        HS_TRY(hs_names_find(HS_NAMES("function", hs_score_function_names, HS_SCORE_FUNCTION_COUNT), name,
                             &index, err));
        request->score_function = (hs_score_function)index;
        return HS_OK;
    case THRESHOLD:
        return read_share(value, &request->has_threshold, &request->threshold, err);
    case OVERLAP:
        return read_share(value, &request->has_overlap, &request->overlap, err);
    case POOL:
        request->must_pool = *value.at == 't';
        request->gives_tokens = !request->must_pool;
        break;
    case NORMALIZE:
        request->normalizes = *value.at == 't';
    }
    return hs_json_view_kind(value) == HS_JSON_BOOLEAN ? HS_OK
                                                       : hs_json_view_mismatch(value, "true or false", err);
}

hs_status hs_read_photo_option(hs_image_request *request, hs_model_task task, hs_json_view key,
                               hs_json_view value, hs_error *err)
{
    static const char *const names[] = {"top_k", "function_to_apply", "threshold", "iou_threshold",
                                        "pool",  "normalize"};
    const option first = task == HS_IMAGE_CLASSIFICATION ? TOP_K
                         : task == HS_OBJECT_DETECTION   ? THRESHOLD
                                                         : POOL;
    char name[HS_MAX_NAME + 1];
    int index = 0;

    /* Generated clients write null for a field that they leave out. */
    if (hs_json_view_kind(value) == HS_JSON_NOTHING)
        return HS_OK;
    if (!hs_json_view_name(key, name, sizeof name))
        return hs_json_view_mismatch(key, "a parameter's name", err);
    HS_TRY(hs_names_find(HS_NAMES("parameter", names + first, 2), name, &index, err));
    return read_value(request, first + (option)index, value, err) == HS_OK
               ? HS_OK
               : hs_error_prefix(err, "\"%s\"", name);
}

hs_status hs_read_photo_options(hs_image_request *request, hs_model_task task, hs_json_view object,
                                hs_error *err)
{
    if (hs_json_view_kind(object) == HS_JSON_NOTHING)
        return HS_OK;
    if (hs_json_view_kind(object) != HS_JSON_OBJECT)
        return hs_json_view_mismatch(object, "an object of parameters", err);

    hs_cursor items = hs_json_view_enter(object);

    for (hs_json_view key, value; hs_json_view_next(&items, &key) && hs_json_view_next(&items, &value);)
        HS_TRY(hs_read_photo_option(request, task, key, value, err));
    return HS_OK;
}
