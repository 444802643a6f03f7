/* photos.c - reads the photos of a BYTES input. In JSON they are base64. */
#include "api/image/photos.h"

#include "api/oip/task.h"

/* An element may be in a list of its own, as the shape [N, 1] has it. */
static hs_status take_base64(hs_image_request *request, size_t index, hs_cursor *items, hs_error *err)
{
    hs_json_view value = {0};

    hs_json_view_next(items, &value);
    if (hs_json_view_kind(value) == HS_JSON_LIST && hs_json_view_count(value) == 1)
        value = hs_json_view_first(value);
    return hs_photo_from_base64(request, index, value, err);
}

static hs_status read_input(hs_image_request *request, const hs_model_metadata *model,
                            const hs_task_input *input, hs_error *err)
{
    hs_json_view data = input->data;
    hs_elements binary = input->binary;
    size_t rows = 0, columns;

    HS_TRY(hs_oip_read_rows(&input->shape, "photos", false, &rows, &columns, err));
    HS_TRY(hs_photos_begin(request, model, rows, data.at ? (size_t)(data.end - data.at) : 0, err));
    request->key = HS_IMAGE_INPUT;

    hs_cursor rest =
        hs_json_view_kind(data) == HS_JSON_LIST ? hs_json_view_enter(data) : (hs_cursor){data.at, data.end};

    for (size_t i = 0; i < rows; i++)
        if ((data.at ? take_base64(request, i, &rest, err)
                     : hs_elements_take(&binary, &request->photos[i].file, err)) != HS_OK)
            return hs_error_prefix(err, "element %zu", i);
    if (data.at ? hs_json_view_next(&rest, &data) : hs_elements_remain(binary))
        return hs_fail(err, HS_INVALID, "it has more than the %zu elements of its shape", rows);
    return HS_OK;
}

hs_status hs_oip_read_photos(hs_image_request *request, const hs_model_metadata *model,
                             const hs_task_input *input, hs_error *err)
{
    const json_t *parameters = input->parameters;

    if (model->task.kind == HS_OBJECT_DETECTION)
        return hs_fail(err, HS_INVALID, "a detector's answer is no tensor; send the photo to /models/%s",
                       model->id.name);
    request->normalizes = json_is_true(hs_json_field(parameters, "normalize"));
    if (json_is_true(hs_json_field(parameters, "raw_scores")))
        request->score_function = HS_SCORE_LOGITS;
    return read_input(request, model, input, err) == HS_OK
               ? HS_OK
               : hs_error_prefix(err, "input \"" HS_IMAGE_INPUT "\"");
}
