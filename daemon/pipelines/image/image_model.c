#include "daemon/pipelines/image/image_model.h"

#include <stdlib.h>

#include "daemon/model/defaults.h"
#include "daemon/model/state.h"
#include "daemon/pipelines/image/formats/photo_file.h"
#include "daemon/system/log.h"

/* Returns 0 if it may vary. */
static size_t fixed_size(const hs_served_port *port, int axis)
{
    if (port->is_bounded && port->fixed_axes >> axis & 1)
        return (size_t)port->bounds.dims[axis];
    return (size_t)HS_MAX(port->shape.dims[axis], 0);
}

/* Returns 0 if the input is no image. */
static int find_channel_axis(const hs_served_port *port)
{
    if (port->shape.rank != 4 || port->is_text || hs_is_optional(port))
        return 0;
    for (size_t channels = 3; channels <= 3; channels -= 2)
        for (int axis = 1; axis <= 3; axis += 2)
            if (fixed_size(port, axis) == channels)
                return axis;
    return strcmp(port->name, "pixel_values") == 0; /* Optimum leaves every axis open */
}

static bool find_pixels(const hs_served_signature *signature, hs_image_inputs *out)
{
    for (int i = 0; i < signature->input_count; i++) {
        const hs_served_port *port = &signature->inputs[i];
        const int axis = find_channel_axis(port), down = axis == 1 ? 2 : 1;

        if (axis == 0)
            continue;
        *out = (hs_image_inputs){.pixels = i,
                                 .mask = -1,
                                 .channel_axis = axis,
                                 .channels = fixed_size(port, axis) == 1 ? 1 : 3,
                                 .fixed_rows = fixed_size(port, 0),
                                 .frame = {fixed_size(port, down + 1), fixed_size(port, down)}};
        return true;
    }
    return false;
}

static hs_status find_other_inputs(const hs_served_signature *signature, hs_image_inputs *inputs,
                                   hs_error *err)
{
    for (int i = 0; i < signature->input_count; i++) {
        const hs_served_port *port = &signature->inputs[i];

        if (strcmp(port->name, "pixel_mask") == 0 && port->shape.rank == 3)
            inputs->mask = i;
        else if (i != inputs->pixels && !port->has_default)
            return hs_fail(
                err, HS_UNSUPPORTED,
                "a photo does not give its input \"%s\"; export the part for images alone, or give that "
                "input a value under \"defaults\"",
                port->name);
    }
    return HS_OK;
}

static hs_status check_frame(const hs_image_model *model, hs_error *err)
{
    const size_t *wanted = model->inputs.frame, *made = hs_fixed_frame(&model->recipe.framing);

    for (int axis = HS_X; axis <= HS_Y; axis++) {
        if (wanted[axis] == 0 || (made && made[axis] == wanted[axis]))
            continue;
        hs_error_set(err, HS_UNSUPPORTED, "its input is fixed at %zu pixels %s, but its recipe gives ",
                     wanted[axis], axis == HS_X ? "across" : "down");
        made ? hs_error_append(err, "%zu", made[axis]) : hs_error_append(err, "each photo its own size");
        return hs_error_append(err,
                               "; export it with open axes, or set \"resize\" and \"crop\" under \"image\"");
    }
    return HS_OK;
}

static hs_status tabulate_samples(hs_image_model *model, const hs_loaded_model *loaded, hs_error *err)
{
    const hs_served_port *port = &loaded->metadata.signature->inputs[model->inputs.pixels];
    const hs_image_recipe *recipe = &model->recipe;

    if (!hs_dtype_is_float(port->dtype) && loaded->settings.image.scale == 0)
        return hs_fail(err, HS_UNSUPPORTED,
                       "its input is %s, so say what a byte becomes with \"scale\" under \"image\"; 1 leaves "
                       "it as it is",
                       hs_dtype_name(port->dtype));
    for (int channel = 0; channel < 3; channel++)
        for (int byte = 0; byte <= UINT8_MAX; byte++)
            model->samples[channel][byte] =
                ((float)(byte * recipe->scale) - (float)recipe->mean[channel]) / (float)recipe->std[channel];
    return HS_OK;
}

hs_status hs_shape_image_inputs(const hs_loaded_model *loaded, size_t photos, const size_t *frame,
                                hs_tensor_list *inputs, hs_error *err)
{
    const hs_served_signature *signature = loaded->metadata.signature;
    const hs_image_inputs *ports = &loaded->image->inputs;
    const int64_t rows = (int64_t)HS_MAX(photos, ports->fixed_rows), channels = (int64_t)ports->channels,
                  height = (int64_t)frame[HS_Y], width = (int64_t)frame[HS_X];

    HS_TRY(hs_tensor_list_init(inputs, signature->input_count, err));
    inputs->tensors[ports->pixels] =
        (hs_tensor){.dtype = signature->inputs[ports->pixels].dtype,
                    .shape = ports->channel_axis == 1 ? (hs_shape){4, {rows, channels, height, width}}
                                                      : (hs_shape){4, {rows, height, width, channels}}};
    if (ports->mask >= 0) {
        /* Optimum fixes the mask at 64 by 64. It is all ones, and the model resizes it. */
        const hs_served_port *port = &signature->inputs[ports->mask];
        const int64_t *dims = port->shape.dims;

        inputs->tensors[ports->mask] =
            (hs_tensor){.dtype = port->dtype,
                        .shape = {3, {rows, dims[1] > 0 ? dims[1] : height, dims[2] > 0 ? dims[2] : width}}};
    }
    return hs_defaults_shape(&loaded->defaults, signature, inputs, err);
}

/* A listed variant, or else the one for a usual photo, which then waits for no compile. */
static hs_status find_variant(hs_loaded_model *loaded, const atomic_bool *cancel, hs_variant **out,
                              hs_error *err)
{
    static const size_t usual_photo[] = {640, 480};

    if (hs_model_listed_count(loaded->model) > 0) {
        hs_variant_retain(*out = hs_model_listed(loaded->model, 0));
        return HS_OK;
    }

    const hs_framed framed = hs_place_photo(&loaded->image->recipe.framing, usual_photo);
    hs_tensor_list inputs;
    hs_status status = hs_shape_image_inputs(loaded, 1, framed.frame, &inputs, err);
    hs_shape *shapes = status == HS_OK ? hs_shapes_of(inputs.tensors, inputs.count) : NULL;

    if (status == HS_OK)
        status = shapes ? hs_compiler_get(&loaded->compiler, shapes, true, cancel, out, err)
                        : hs_out_of_memory(err);
    free(shapes);
    hs_tensor_list_free(&inputs);
    return status;
}

static hs_status open_model(hs_loaded_model *loaded, const hs_recipe_source *source,
                            const atomic_bool *cancel, hs_error *err)
{
    hs_image_model *model = loaded->image;
    hs_task_metadata task;
    hs_variant *variant = NULL;

    HS_TRY(hs_photo_files_check(err));
    HS_TRY(hs_check_state(loaded, err));
    HS_TRY(find_other_inputs(loaded->metadata.signature, &model->inputs, err));
    HS_TRY(hs_image_recipe_read(&model->recipe, source, err));
    HS_TRY(check_frame(model, err));
    HS_TRY(tabulate_samples(model, loaded, err));
    HS_TRY(find_variant(loaded, cancel, &variant, err));

    const hs_status status = hs_find_image_outputs(loaded, hs_variant_describe(variant), &task, err);

    hs_variant_release(variant);
    if (status == HS_OK)
        loaded->metadata.task = task;
    return status;
}

hs_status hs_image_model_load(hs_loaded_model *loaded, const hs_model_folder *folder,
                              const atomic_bool *cancel, hs_error *err)
{
    const bool is_asked = hs_settings_ask_for_photos(&loaded->settings);
    hs_recipe_source source = {
        .folder = folder, .settings = &loaded->settings, .file = hs_model_signature(loaded->model)};
    hs_image_inputs inputs;
    bool has_recipe;

    if (!find_pixels(loaded->metadata.signature, &inputs))
        return is_asked
                   ? hs_fail(
                         err, HS_INVALID,
                         "the settings are for photos, but no input is shaped like [N,3,H,W] or [N,H,W,3]")
                   : HS_OK;
    memcpy(source.frame, inputs.frame, sizeof source.frame);
    HS_TRY(hs_look_for_image_recipe(&source, &has_recipe, err));
    if (!has_recipe)
        return HS_OK;
    loaded->image = calloc(1, sizeof *loaded->image);
    if (!loaded->image)
        return hs_out_of_memory(err);
    loaded->image->inputs = inputs;

    const hs_status status = open_model(loaded, &source, cancel, err);

    if (status == HS_OK || is_asked || status == HS_NO_MEMORY || status == HS_CANCELLED)
        return status;
    loaded->image->refusal = strdup(err->message);
    loaded->metadata.task = (hs_task_metadata){.takes_photos = true, .refusal = loaded->image->refusal};
    hs_log(HS_LOG_WARNING, "model \"%s\" takes tensors, but no photos: %s", loaded->metadata.id.name,
           err->message);
    return loaded->image->refusal ? HS_OK : hs_out_of_memory(err);
}

void hs_image_model_free(hs_image_model *model)
{
    if (!model)
        return;
    hs_image_recipe_free(&model->recipe);
    free(model->labels);
    free(model->refusal);
    free(model);
}
