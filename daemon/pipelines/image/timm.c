/* timm.c - reads the "pretrained_cfg" of timm's config.json. */
#include <math.h>

#include "api/base/names.h"
#include "daemon/pipelines/classes.h"
#include "daemon/pipelines/image/recipe.h"

static bool read_input_size(const json_t *list, size_t *out)
{
    int64_t height, width;

    if (json_array_size(list) != 3 || !hs_json_read_size(json_array_get(list, 1), &height) ||
        !hs_json_read_size(json_array_get(list, 2), &width) || HS_MIN(height, width) < 1 ||
        HS_MAX(height, width) > HS_MAX_IMAGE_SIDE)
        return false;
    out[HS_X] = (size_t)width;
    out[HS_Y] = (size_t)height;
    return true;
}

/* A model may have a second, larger size for testing. The export's own size says which is meant. */
static hs_status read_crop(hs_frame_rule *framing, const json_t *settings, const size_t *frame, hs_error *err)
{
    const json_t *size = hs_json_field(settings, "input_size"), *share = hs_json_field(settings, "crop_pct");
    size_t test[2];

    if (!read_input_size(size, framing->crop))
        return hs_json_bad_field(err, "input_size", "[channels, height, width]", size);
    if (read_input_size(hs_json_field(settings, "test_input_size"), test) &&
        memcmp(test, frame, sizeof test) == 0 && memcmp(test, framing->crop, sizeof test) != 0 &&
        hs_json_field(settings, "test_crop_pct"))
        share = hs_json_field(settings, "test_crop_pct");
    if (share && !(json_number_value(share) >= 0.1 && json_number_value(share) <= 2))
        return hs_json_bad_field(err, "crop_pct", "a number from 0.1 to 2", share);
    for (int axis = HS_X; axis <= HS_Y; axis++) {
        framing->crop[axis] = frame[axis] > 0 ? frame[axis] : framing->crop[axis];
        framing->size[axis] =
            (size_t)fmax(floor((double)framing->crop[axis] / (share ? json_number_value(share) : 0.875)), 1);
    }
    return HS_OK;
}

static hs_status read_framing(hs_image_recipe *recipe, const json_t *settings, const size_t *frame,
                              hs_error *err)
{
    static const char *const modes[] = {"center", "squash", "border"};
    static const hs_fit fits[] = {HS_FIT_SHORTEST, HS_FIT_SQUASH, HS_FIT_BORDER};
    hs_frame_rule *framing = &recipe->framing;
    const char *filter = "bicubic", *mode = modes[0];
    int index = 0;

    HS_TRY(read_crop(framing, settings, frame, err));
    HS_TRY(hs_json_field_name(settings, "interpolation", &filter, err));
    HS_TRY(hs_names_find(HS_NAMES("interpolation", hs_filter_names, HS_FILTER_OPENCV), filter, &index, err));
    framing->filter = (hs_filter)index;
    HS_TRY(hs_json_field_name(settings, "crop_mode", &mode, err));
    HS_TRY(hs_names_find(HS_NAMES("crop mode", modes, HS_COUNT_OF(modes)), mode, &index, err));
    framing->fit = fits[index];
    /* The library then leaves the model's own filter unused. */
    if (framing->fit == HS_FIT_SHORTEST && framing->size[HS_X] != framing->size[HS_Y]) {
        framing->fit = HS_FIT_COVER;
        framing->filter = HS_FILTER_BILINEAR;
    }
    for (int channel = 0; framing->fit == HS_FIT_BORDER && channel < 3; channel++)
        hs_store_real(HS_U8, framing->fill, (size_t)channel, nearbyint(UINT8_MAX * recipe->mean[channel]));
    return HS_OK;
}

/* As transformers names a timm model's classes, where the file lists them. */
static hs_status read_labels(hs_image_recipe *recipe, const json_t *config, hs_error *err)
{
    const json_t *names = hs_json_field(config, "label_names"),
                 *descriptions = hs_json_field(config, "label_descriptions");

    if (hs_json_field(config, "id2label"))
        return hs_read_class_names(config, &recipe->labels, err);
    if (!names)
        return HS_OK;
    recipe->labels = json_array();
    for (size_t i = 0; i < HS_MAX(json_array_size(names), 1); i++) {
        json_t *name = json_array_get(names, i);

        if (!hs_json_name(name))
            return hs_json_bad_field(err, "label_names", "a list of strings", names);

        json_t *description = json_object_get(descriptions, hs_json_name(name));

        hs_json_push(&recipe->labels, json_incref(hs_json_name(description) ? description : name));
    }
    return recipe->labels ? HS_OK : hs_out_of_memory(err);
}

hs_status hs_read_timm_recipe(hs_image_recipe *recipe, const json_t *config, const size_t *frame,
                              hs_error *err)
{
    const json_t *settings = json_object_get(config, "pretrained_cfg");
    const json_t *classes =
        hs_json_field(hs_json_field(config, "num_classes") ? config : settings, "num_classes");
    int64_t count = 0;

    if (!hs_json_field(settings, "mean") || !hs_json_field(settings, "std"))
        return hs_fail(err, HS_INVALID, "\"pretrained_cfg\" needs a \"mean\" and a \"std\"");
    if (hs_json_field_channels(settings, "mean", recipe->mean, err) != HS_OK ||
        hs_json_field_channels(settings, "std", recipe->std, err) != HS_OK ||
        read_framing(recipe, settings, frame, err) != HS_OK)
        return hs_error_prefix(err, "\"pretrained_cfg\"");
    if (classes && !hs_json_read_size(classes, &count))
        return hs_json_bad_field(err, "num_classes", "a whole number", classes);
    recipe->class_count = (size_t)count;
    recipe->task = !classes ? HS_NO_TASK : count > 0 ? HS_IMAGE_CLASSIFICATION : HS_IMAGE_FEATURE_EXTRACTION;
    return read_labels(recipe, config, err);
}
