/* finish.c - turns the outputs of a round into its photos' answers. */
#include <math.h>
#include <stdlib.h>

#include "daemon/pipelines/image/steps.h"
#include "daemon/pipelines/scores.h"
#include "daemon/pipelines/text/pooling.h"

enum {
    USUAL_TOP = 5,
};

static int compare_findings(const void *left, const void *right)
{
    const hs_finding *a = left, *b = right;

    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void hs_keep_best_findings(hs_buffer *findings, size_t first, size_t most)
{
    const size_t count = hs_count_findings(findings) - first;

    for (size_t i = first; i < first + count; i++)
        ((hs_finding *)(void *)findings->data)[i].order = i;
    if (count > 0)
        qsort(findings->data + first * sizeof(hs_finding), count, sizeof(hs_finding), compare_findings);
    findings->length = (first + HS_MIN(count, most)) * sizeof(hs_finding);
}

/* Appends a photo's row of an output as FP32. `out` points into the buffer until that grows. */
static hs_status take_row(const hs_pipeline_step *step, int output, size_t row, hs_buffer *room,
                          hs_tensor *out, hs_error *err)
{
    const hs_tensor *whole = &step->inference->outputs.tensors[output];
    const hs_tensor *pixels = &step->request->inputs.tensors[step->loaded->image->inputs.pixels];
    const char *name = step->loaded->metadata.signature->outputs[output].name;

    if (whole->shape.rank < 2 || whole->shape.dims[0] != pixels->shape.dims[0])
        return hs_fail(err, HS_INVALID, "output \"%s\" has shape %s, and so no row for each photo", name,
                       hs_shape_text(&whole->shape).text);

    const hs_tensor given = hs_tensor_row(whole, row);
    const size_t count = hs_shape_count(&given.shape);
    float *values = (float *)(void *)hs_buffer_reserve(room, count * sizeof *values);
    bool has_nan = false;

    if (!values)
        return hs_out_of_memory(err);
    room->length += count * sizeof *values;
    for (size_t i = 0; i < count; i++) {
        values[i] = given.dtype == HS_F32 ? ((const float *)given.data)[i]
                                          : (float)hs_load_real(given.dtype, given.data, i);
        has_nan |= isnan(values[i]);
    }
    *out = (hs_tensor){.dtype = HS_F32, .shape = given.shape, .data = values};
    return has_nan ? hs_fail(err, HS_INVALID, "the model gave NaN for this photo, in output \"%s\"", name)
                   : HS_OK;
}

static hs_status classify(const hs_pipeline_step *step, size_t row, hs_tensor *out, hs_error *err)
{
    const hs_image_model *model = step->loaded->image;
    hs_image_request *request = &step->request->image;
    const hs_score_function function =
        request->score_function ? request->score_function : model->recipe.score_function;
    const size_t count = step->loaded->metadata.task.label_count,
                 first = hs_count_findings(&request->findings);

    HS_TRY(take_row(step, model->outputs.main, row, &request->values, out, err));
    if (hs_shape_count(&out->shape) != count)
        return hs_fail(err, HS_INVALID, "the model gave %s scores, for %zu classes",
                       hs_shape_text(&out->shape).text, count);
    out->shape = (hs_shape){1, {(int64_t)count}};
    if (function != model->outputs.applied)
        hs_store_scores(function, out->data, count, out->data);
    for (size_t i = 0; i < count; i++)
        hs_buffer_append(&request->findings, &(hs_finding){.label = i, .score = ((float *)out->data)[i]},
                         sizeof(hs_finding));
    hs_keep_best_findings(&request->findings, first, request->top ? request->top : USUAL_TOP);
    return HS_OK;
}

static hs_status pool(const hs_pipeline_step *step, hs_tensor *tokens, hs_error *err)
{
    hs_buffer *values = &step->request->image.values;
    const size_t width = step->loaded->metadata.task.dimensions, bytes = hs_tensor_bytes(tokens);
    hs_text_pooling pooling = {0};

    if (tokens->shape.rank != 2 || tokens->shape.dims[0] < 1 || (size_t)tokens->shape.dims[1] != width)
        return hs_fail(err, HS_INVALID, "the model gave tokens of shape %s",
                       hs_shape_text(&tokens->shape).text);
    HS_TRY(hs_text_pooling_choose(&pooling, step->loaded->image->recipe.pooling, err));

    float *vector = (float *)(void *)hs_buffer_reserve(values, width * sizeof *vector);

    if (!vector)
        return hs_out_of_memory(err);
    tokens->data = values->data + values->length - bytes;
    hs_text_pool(&pooling, tokens->data, (size_t)tokens->shape.dims[0], width, 0, vector);
    memcpy(tokens->data, vector, width * sizeof *vector);
    values->length -= bytes - width * sizeof *vector;
    return HS_OK;
}

static hs_status embed(const hs_pipeline_step *step, size_t row, hs_tensor *out, hs_error *err)
{
    const hs_image_model *model = step->loaded->image;
    hs_image_request *request = &step->request->image;
    const bool is_one_vector = !request->gives_tokens && step->loaded->metadata.task.pooling;

    HS_TRY(take_row(step,
                    is_one_vector && model->outputs.main >= 0 ? model->outputs.main : model->outputs.other,
                    row, &request->values, out, err));
    if (is_one_vector && model->recipe.pooling) {
        HS_TRY(pool(step, out, err));
        out->shape = (hs_shape){1, {out->shape.dims[1]}};
    } else if (is_one_vector) {
        out->shape = (hs_shape){1, {(int64_t)hs_shape_count(&out->shape)}};
    }

    const size_t width = (size_t)out->shape.dims[out->shape.rank - 1];

    for (size_t at = 0; request->normalizes && at < hs_shape_count(&out->shape); at += width)
        hs_normalize_vector((float *)out->data + at, width);
    return HS_OK;
}

static hs_status detect(const hs_pipeline_step *step, size_t row, hs_error *err)
{
    const hs_image_outputs *ports = &step->loaded->image->outputs;
    hs_image_request *request = &step->request->image;
    hs_buffer first = {.is_budgeted = true}, second = {.is_budgeted = true};
    hs_photo_outputs outputs = {0};
    hs_status status = take_row(step, ports->main, row, &first, &outputs.main, err);

    if (status == HS_OK && ports->other >= 0)
        status = take_row(step, ports->other, row, &second, &outputs.other, err);
    if (status == HS_OK)
        status = hs_detect_objects(step->loaded, request, &request->photos[request->answered], &outputs, err);
    hs_buffer_free(&first);
    hs_buffer_free(&second);
    return status;
}

static hs_status answer_photo(const hs_pipeline_step *step, size_t row, hs_error *err)
{
    const hs_model_task task = step->loaded->metadata.task.kind;
    hs_image_request *request = &step->request->image;
    hs_tensor values = {0};

    HS_TRY(task == HS_OBJECT_DETECTION       ? detect(step, row, err)
           : task == HS_IMAGE_CLASSIFICATION ? classify(step, row, &values, err)
                                             : embed(step, row, &values, err));
    if (request->answered > 0 && !hs_shape_equal(&values.shape, &request->row_shape))
        return hs_fail(err, HS_INVALID,
                       "its tokens have shape %s, unlike the first photo's; send it by itself",
                       hs_shape_text(&values.shape).text);
    request->row_shape = values.shape;
    hs_buffer_append(&request->starts, &(size_t){hs_count_findings(&request->findings)}, sizeof(size_t));
    return request->starts.failed || request->findings.failed ? hs_out_of_memory(err) : HS_OK;
}

static hs_status finish(const hs_pipeline_step *step, hs_result *out, hs_error *err)
{
    hs_image_request *request = &step->request->image;
    hs_image_result *result = &out->image;

    request->values.is_budgeted = request->findings.is_budgeted = true;
    if (request->answered == 0)
        hs_buffer_append(&request->starts, &(size_t){0}, sizeof(size_t));
    for (size_t row = 0; row < request->running; row++, request->answered++)
        if (answer_photo(step, row, err) != HS_OK)
            return hs_photo_blame(request, request->answered, err);
    result->values = (hs_tensor){.dtype = HS_F32,
                                 .shape = {request->row_shape.rank + 1, {(int64_t)request->count}},
                                 .data = request->values.data};
    memcpy(result->values.shape.dims + 1, request->row_shape.dims,
           (size_t)request->row_shape.rank * sizeof(int64_t));
    if (step->loaded->metadata.task.kind != HS_IMAGE_FEATURE_EXTRACTION) {
        result->findings = (const hs_finding *)(void *)request->findings.data;
        result->starts = (const size_t *)(void *)request->starts.data;
    }
    return HS_OK;
}

const hs_pipeline hs_image_pipeline = {.prepare = hs_prepare_photos, .finish = finish};
