#include "daemon/pipelines/image/recipe.h"

#include <math.h>

#define PROCESSOR_FILE "preprocessor_config.json"

hs_frame_rule hs_letterbox(const size_t *size)
{
    const uint8_t grey = 114;

    return (hs_frame_rule){.fit = HS_FIT_LETTERBOX,
                           .filter = HS_FILTER_OPENCV,
                           .size = {size[HS_X], size[HS_Y]},
                           .crop = {size[HS_X], size[HS_Y]},
                           .fill = {grey, grey, grey}};
}

static bool is_timm(const json_t *config)
{
    return json_is_object(json_object_get(config, "pretrained_cfg"));
}

hs_status hs_look_for_image_recipe(const hs_recipe_source *source, bool *out_is_found, hs_error *err)
{
    json_t *config = NULL;

    *out_is_found = hs_settings_ask_for_photos(source->settings) || hs_is_from_ultralytics(source->file) ||
                    (source->folder && hs_model_folder_has(source->folder, PROCESSOR_FILE));
    if (*out_is_found || !source->folder)
        return HS_OK;

    const hs_status status = hs_model_folder_read(source->folder, "config.json", JSON_OBJECT, &config, err);

    /* If the file is damaged, reading the recipe will say so. */
    *out_is_found = status != HS_OK || is_timm(config);
    json_decref(config);
    return status == HS_NO_MEMORY ? status : HS_OK;
}

/* HS_NOT_FOUND means that the folder has no recipe that is known. */
static hs_status read_files(hs_image_recipe *recipe, const hs_recipe_source *source, json_t **config,
                            json_t **processor, hs_error *err)
{
    if (hs_is_from_ultralytics(source->file))
        return hs_read_ultralytics_recipe(recipe, source, err) == HS_OK
                   ? HS_OK
                   : hs_error_prefix(err, "the file's metadata");
    if (source->folder)
        HS_TRY(hs_model_folder_read(source->folder, "config.json", JSON_OBJECT, config, err));
    if ((is_timm(*config) ? hs_read_timm_recipe(recipe, *config, source->frame, err)
                          : hs_read_transformers_head(recipe, *config, err)) != HS_OK)
        return hs_error_prefix(err, "config.json");
    if (is_timm(*config))
        return HS_OK;
    if (source->folder)
        HS_TRY(hs_model_folder_read(source->folder, PROCESSOR_FILE, JSON_OBJECT, processor, err));
    if (!*processor)
        return hs_fail(err, HS_NOT_FOUND, "it has no " PROCESSOR_FILE ", and no config.json of timm's");
    return hs_read_transformers_processor(recipe, *processor, *config, err) == HS_OK
               ? HS_OK
               : hs_error_prefix(err, PROCESSOR_FILE);
}

static void apply_framing(hs_frame_rule *framing, const hs_image_settings *settings)
{
    const hs_sides_setting *resize = &settings->resize;

    if (settings->letterbox.sides[HS_X] > 0)
        *framing = hs_letterbox(settings->letterbox.sides);
    if (resize->sides[HS_X] > 0)
        *framing = (hs_frame_rule){.fit = resize->is_one_number ? HS_FIT_SHORTEST : HS_FIT_SQUASH,
                                   .filter = framing->filter,
                                   .size = {resize->sides[HS_X], resize->sides[HS_Y]},
                                   .floors_start = framing->floors_start};
    if (settings->crop.sides[HS_X] > 0) {
        memcpy(framing->crop, settings->crop.sides, sizeof framing->crop);
        framing->stride = 0;
    }
    if (settings->filter.is_set)
        framing->filter = (hs_filter)settings->filter.index;
}

static void apply_settings(hs_image_recipe *recipe, const hs_image_settings *settings)
{
    apply_framing(&recipe->framing, settings);
    if (settings->scale > 0)
        recipe->scale = settings->scale;
    if (settings->mean.is_set)
        memcpy(recipe->mean, settings->mean.values, sizeof recipe->mean);
    if (settings->std.is_set)
        memcpy(recipe->std, settings->std.values, sizeof recipe->std);
    recipe->is_bgr = settings->channels == HS_CHANNELS_BGR;
    if (settings->boxes != HS_NO_BOXES) {
        recipe->boxes = settings->boxes;
        recipe->task = HS_OBJECT_DETECTION;
    }
}

/* Nothing that would change the answer is left to a default, but for what every YOLO shares. */
static bool is_whole_recipe(const hs_image_settings *settings)
{
    return settings->letterbox.sides[HS_X] > 0 ||
           (settings->resize.sides[HS_X] > 0 && settings->mean.is_set && settings->std.is_set);
}

hs_status hs_image_recipe_read(hs_image_recipe *recipe, const hs_recipe_source *source, hs_error *err)
{
    const hs_image_settings *settings = &source->settings->image;
    json_t *config = NULL, *processor = NULL;

    *recipe =
        (hs_image_recipe){.framing.filter = HS_FILTER_BILINEAR, .scale = 1.0 / UINT8_MAX, .std = {1, 1, 1}};

    const hs_status status = read_files(recipe, source, &config, &processor, err);

    json_decref(config);
    json_decref(processor);
    if (status == HS_NOT_FOUND && !is_whole_recipe(settings))
        return hs_error_append(err, "; say how to prepare a photo in the \"image\" setting, with \"resize\", "
                                    "\"mean\" and \"std\", or with \"letterbox\"");
    if (status != HS_OK && status != HS_NOT_FOUND)
        return status;
    apply_settings(recipe, settings);
    for (int channel = 0; channel < 3; channel++)
        if (!isfinite((float)(UINT8_MAX * recipe->scale + fabs(recipe->mean[channel])) /
                      (float)recipe->std[channel]))
            return hs_fail(err, HS_INVALID,
                           "a standard deviation of %g, with a mean of %g, gives no finite samples",
                           recipe->std[channel], recipe->mean[channel]);
    return HS_OK;
}

void hs_image_recipe_free(hs_image_recipe *recipe)
{
    json_decref(recipe->labels);
    *recipe = (hs_image_recipe){0};
}
