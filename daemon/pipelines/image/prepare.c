/* prepare.c - turns the files of a round into a model's inputs. */
#include <math.h>

#include "daemon/pipelines/image/formats/photo_file.h"
#include "daemon/pipelines/image/steps.h"

static hs_status check_size(const hs_config *config, const size_t *size, const char *verb, hs_error *err)
{
    if (HS_MAX(size[HS_X], size[HS_Y]) > HS_MAX_IMAGE_SIDE)
        return hs_fail(err, HS_TOO_LARGE, "the photo %s %zu by %zu pixels, and a side may have at most %d",
                       verb, size[HS_X], size[HS_Y], HS_MAX_IMAGE_SIDE);
    if (size[HS_X] * size[HS_Y] > config->max_image_pixels)
        return hs_fail(
            err, HS_TOO_LARGE,
            "the photo %s %zu by %zu pixels, over the limit of %zu (the server's max_image_pixels)", verb,
            size[HS_X], size[HS_Y], config->max_image_pixels);
    return HS_OK;
}

static hs_status measure(const hs_pipeline_step *step, hs_photo *photo, hs_error *err)
{
    hs_photo_file file;

    HS_TRY(hs_photo_file_open(&file, photo->file.bytes, photo->file.length, err));
    HS_TRY(check_size(step->config, (size_t[]){file.image.width, file.image.height}, "has", err));
    memcpy(photo->size, hs_image_upright(&file.image).size, sizeof photo->size);
    return check_size(step->config, hs_place_photo(&step->loaded->image->recipe.framing, photo->size).resized,
                      "would be resized to", err);
}

static void whiten_clear_pixels(const hs_image *image)
{
    uint8_t *pixel = image->pixels;

    for (size_t left = image->width * image->height; left > 0; left--, pixel += HS_PIXEL_BYTES)
        if (pixel[3] == 0)
            memset(pixel, UINT8_MAX, HS_PIXEL_BYTES);
}

/* As Pillow does. */
static void make_grey(const hs_image *image)
{
    uint8_t *pixel = image->pixels;

    for (size_t left = image->width * image->height; left > 0; left--, pixel += HS_PIXEL_BYTES)
        pixel[0] = (uint8_t)((19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16);
}

/* One channel of one photo in the input. */
struct plane {
    hs_tensor tensor;
    size_t first, step; /* in elements; rows follow on from each other */
    const float *samples;
};

static void store_run(const struct plane *plane, size_t at, const uint8_t *bytes, ptrdiff_t byte_step,
                      size_t count)
{
    const size_t step = plane->step, first = plane->first + at * step;
    const hs_dtype dtype = plane->tensor.dtype;
    const float *samples = plane->samples;
    float *floats = plane->tensor.data;

    if (dtype == HS_F32)
        for (size_t i = 0; i < count; i++)
            floats[first + i * step] = samples[bytes[(ptrdiff_t)i * byte_step]];
    else
        for (size_t i = 0; i < count; i++) {
            const float sample = samples[bytes[(ptrdiff_t)i * byte_step]];

            hs_store_real(dtype, plane->tensor.data, first + i * step,
                          hs_dtype_is_float(dtype) ? sample : nearbyintf(sample));
        }
}

static void store_window(const hs_image_model *model, const hs_framed *framed, const hs_image *window,
                         hs_tensor row)
{
    const hs_upright view = hs_image_upright(window);
    const size_t width = framed->frame[HS_X], area = width * framed->frame[HS_Y],
                 channels = model->inputs.channels;
    const size_t corner =
        (size_t)HS_MAX(-framed->start[HS_Y], 0) * width + (size_t)HS_MAX(-framed->start[HS_X], 0);
    const bool is_planar = model->inputs.channel_axis == 1;

    for (size_t channel = 0; channel < channels; channel++) {
        const size_t own = model->recipe.is_bgr ? channels - 1 - channel : channel;
        const struct plane plane = {row, channel * (is_planar ? area : 1), is_planar ? 1 : channels,
                                    model->samples[channel]};

        if (view.size[HS_X] * view.size[HS_Y] < area)
            store_run(&plane, 0, &model->recipe.framing.fill[channel], 0, area);
        for (size_t y = 0; y < view.size[HS_Y]; y++)
            store_run(&plane, corner + y * width,
                      window->pixels + view.origin + (ptrdiff_t)y * view.steps[HS_Y] + own, view.steps[HS_X],
                      view.size[HS_X]);
    }
}

static hs_status store_photo(const hs_pipeline_step *step, const hs_photo *photo, hs_tensor row,
                             hs_error *err)
{
    const hs_image_model *model = step->loaded->image;
    const hs_framed framed = hs_place_photo(&model->recipe.framing, photo->size);
    hs_resizing how = {.filter = model->recipe.framing.filter};
    hs_image whole = {0}, window = {0};
    hs_photo_file file;

    for (int axis = HS_X; axis <= HS_Y; axis++) {
        how.size[axis] = framed.resized[axis];
        how.start[axis] = (size_t)HS_MAX(framed.start[axis], 0);
        how.count[axis] = HS_MIN(framed.resized[axis], framed.frame[axis]);
    }
    HS_TRY(hs_photo_file_open(&file, photo->file.bytes, photo->file.length, err));

    hs_status status = hs_photo_file_decode(&file, step->cancel, &whole, err);

    if (status == HS_OK && file.has_clear_colour && model->recipe.whitens_clear_colour)
        whiten_clear_pixels(&whole);
    if (status == HS_OK && model->inputs.channels == 1)
        make_grey(&whole);
    if (status == HS_OK)
        status = hs_image_resize(&whole, &how, step->cancel, &window, err);
    hs_image_free(&whole);
    if (status == HS_OK)
        store_window(model, &framed, &window, row);
    hs_image_free(&window);
    return status;
}

static hs_framed frame_of(const hs_pipeline_step *step, size_t photo)
{
    return hs_place_photo(&step->loaded->image->recipe.framing, step->request->image.photos[photo].size);
}

static size_t count_round(const hs_pipeline_step *step)
{
    const hs_image_request *request = &step->request->image;
    const size_t fixed = step->loaded->image->inputs.fixed_rows,
                 most = HS_MIN(fixed ? fixed : step->loaded->metadata.max_batch_size,
                               request->count - request->answered);
    const hs_framed first = frame_of(step, request->answered);
    size_t count = 1;

    while (count < most &&
           memcmp(frame_of(step, request->answered + count).frame, first.frame, sizeof first.frame) == 0)
        count++;
    return count;
}

static hs_status allocate_inputs(const hs_pipeline_step *step, hs_error *err)
{
    const hs_image_request *request = &step->request->image;
    const hs_image_inputs *ports = &step->loaded->image->inputs;
    hs_tensor_list *inputs = &step->request->inputs;

    hs_tensor_list_free(inputs);
    HS_TRY(hs_shape_image_inputs(step->loaded, request->running, frame_of(step, request->answered).frame,
                                 inputs, err));
    HS_TRY(hs_tensor_list_allocate(inputs, ports->pixels, err));
    if (request->running < ports->fixed_rows)
        memset(inputs->tensors[ports->pixels].data, 0, hs_tensor_bytes(&inputs->tensors[ports->pixels]));
    if (ports->mask < 0)
        return HS_OK;
    HS_TRY(hs_tensor_list_allocate(inputs, ports->mask, err));

    const hs_tensor *mask = &inputs->tensors[ports->mask];

    for (size_t i = hs_shape_count(&mask->shape); i-- > 0;)
        hs_store_int(mask->dtype, mask->data, i, 1);
    return HS_OK;
}

static hs_status check_options(const hs_image_request *request, const hs_loaded_model *loaded, hs_error *err)
{
    const hs_box_layout layout = loaded->image->recipe.boxes;

    if (request->has_overlap && layout != HS_BOXES_YOLO && layout != HS_BOXES_YOLOV5)
        return hs_fail(err, HS_INVALID,
                       "this model's boxes are not suppressed here, so it takes no \"iou_threshold\"");
    if (request->must_pool && !loaded->metadata.task.pooling)
        return hs_fail(
            err, HS_INVALID,
            "the model has no pooled output; add \"pooling\" to its settings, as \"cls\" or \"mean\"");
    return HS_OK;
}

hs_status hs_prepare_photos(const hs_pipeline_step *step, hs_error *err)
{
    hs_image_request *request = &step->request->image;

    HS_TRY(check_options(request, step->loaded, err));
    /* Every file is checked before any is decoded. */
    for (size_t i = 0; request->answered == 0 && i < request->count; i++)
        if (measure(step, &request->photos[i], err) != HS_OK)
            return hs_photo_blame(request, i, err);
    request->running = count_round(step);
    HS_TRY(allocate_inputs(step, err));

    const hs_tensor *pixels = &step->request->inputs.tensors[step->loaded->image->inputs.pixels];

    for (size_t i = 0; i < request->running; i++)
        if (store_photo(step, &request->photos[request->answered + i], hs_tensor_row(pixels, i), err) !=
            HS_OK)
            return hs_photo_blame(request, request->answered + i, err);
    return hs_inference_start(step->inference, &step->request->inputs, err);
}
