/* transformers.c - reads preprocessor_config.json. A key that is absent takes the default of the processor's
 * class, so a class that is not listed here cannot be served. */
#include <fnmatch.h>
#include <math.h>

#include "api/base/names.h"
#include "daemon/pipelines/classes.h"
#include "daemon/pipelines/image/recipe.h"

typedef struct statistics {
    double mean[3], std[3];
} statistics;

static const statistics halves = {{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
                        imagenet = {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}},
                        clip = {{0.48145466, 0.4578275, 0.40821073}, {0.26862954, 0.26130258, 0.27577711}};

enum {
    CROP_SIDE = 224,
    DETR_LONGEST = 1333,
    DETR_MOST_BOXES = 100,
    CONVNEXT_SQUASHES_FROM = 384,
};

typedef struct processor_class {
    const char *name;
    hs_filter filter;
    hs_fit fit; /* of its own size, and of a bare number */
    size_t side;
    const statistics *statistics;
    bool crops;
    hs_box_layout boxes;
} processor_class;

/* clang-format off */
static const processor_class classes[] = {
    {"ViT",             HS_FILTER_BILINEAR, HS_FIT_SQUASH,   224, &halves,   false, HS_NO_BOXES},
    {"DeiT",            HS_FILTER_BICUBIC,  HS_FIT_SQUASH,   256, &halves,   true,  HS_NO_BOXES},
    {"Beit",            HS_FILTER_BICUBIC,  HS_FIT_SQUASH,   224, &halves,   false, HS_NO_BOXES},
    {"Siglip",          HS_FILTER_BICUBIC,  HS_FIT_SQUASH,   224, &halves,   false, HS_NO_BOXES},
    {"CLIP",            HS_FILTER_BICUBIC,  HS_FIT_SHORTEST, 224, &clip,     true,  HS_NO_BOXES},
    {"ChineseCLIP",     HS_FILTER_BICUBIC,  HS_FIT_SHORTEST, 224, &clip,     true,  HS_NO_BOXES},
    {"Bit",             HS_FILTER_BICUBIC,  HS_FIT_SHORTEST, 224, &clip,     true,  HS_NO_BOXES},
    {"ConvNext",        HS_FILTER_BICUBIC,  HS_FIT_SHORTEST, 384, &halves,   false, HS_NO_BOXES},
    {"MobileNetV1",     HS_FILTER_BILINEAR, HS_FIT_SHORTEST, 256, &halves,   true,  HS_NO_BOXES},
    {"MobileNetV2",     HS_FILTER_BILINEAR, HS_FIT_SHORTEST, 256, &halves,   true,  HS_NO_BOXES},
    {"Detr",            HS_FILTER_BILINEAR, HS_FIT_SHORTEST, 800, &imagenet, false, HS_BOXES_DETR},
    {"ConditionalDetr", HS_FILTER_BILINEAR, HS_FIT_SHORTEST, 800, &imagenet, false, HS_BOXES_RT_DETR},
    {"DeformableDetr",  HS_FILTER_BILINEAR, HS_FIT_SHORTEST, 800, &imagenet, false, HS_BOXES_RT_DETR},
    {"RTDetr",          HS_FILTER_BILINEAR, HS_FIT_SQUASH,   640, &imagenet, false, HS_BOXES_RT_DETR},
};

/* For a file that names no class. */
static const struct {
    const char *model_type, *class_name;
} usual_classes[] = {
    {"vit", "ViT"}, {"vit_mae", "ViT"}, {"vit_msn", "ViT"}, {"swin", "ViT"}, {"swinv2", "ViT"}, {"dinat", "ViT"},
    {"ijepa", "ViT"}, {"swiftformer", "ViT"}, {"deit", "DeiT"}, {"beit", "Beit"}, {"data2vec-vision", "Beit"},
    {"siglip", "Siglip"}, {"clip", "CLIP"}, {"chinese_clip", "ChineseCLIP"}, {"bit", "Bit"}, {"dinov2", "Bit"},
    {"focalnet", "Bit"}, {"hiera", "Bit"}, {"convnext", "ConvNext"}, {"convnextv2", "ConvNext"},
    {"resnet", "ConvNext"}, {"regnet", "ConvNext"}, {"cvt", "ConvNext"}, {"mobilenet_v1", "MobileNetV1"},
    {"mobilenet_v2", "MobileNetV2"}, {"detr", "Detr"}, {"table-transformer", "Detr"},
    {"conditional_detr", "ConditionalDetr"}, {"deformable_detr", "DeformableDetr"}, {"rt_detr", "RTDetr"},
};
/* clang-format on */

static bool is_class(const char *name, const char *stem)
{
    static const char *const endings[] = {"", "ImageProcessor", "ImageProcessorFast", "ImageProcessorPil",
                                          "FeatureExtractor"};

    return strncmp(name, stem, strlen(stem)) == 0 &&
           hs_names_have(HS_NAMES("ending", endings, HS_COUNT_OF(endings)), name + strlen(stem), &(int){0});
}

static hs_status find_class(const json_t *processor, const json_t *config, const processor_class **out,
                            hs_error *err)
{
    const char *type = hs_json_name(json_object_get(config, "model_type")), *name = NULL;
    int index;

    if (type &&
        hs_names_have(HS_NAMES("model type", usual_classes, HS_COUNT_OF(usual_classes)), type, &index))
        name = usual_classes[index].class_name;
    HS_TRY(hs_json_field_name(processor, "feature_extractor_type", &name, err));
    HS_TRY(hs_json_field_name(processor, "image_processor_type", &name, err));
    if (!name)
        return hs_fail(err, HS_NOT_FOUND,
                       "it names no processor, and config.json has no known \"model_type\"");
    /* A model's own Python may give a class a usual name and other behaviour. */
    if (json_object_size(json_object_get(processor, "auto_map")) > 0)
        return hs_fail(err, HS_NOT_FOUND, "the processor %.200s is the model's own code, which is never run",
                       name);
    for (*out = classes; *out < classes + HS_COUNT_OF(classes); ++*out)
        if (is_class(name, (*out)->name))
            return HS_OK;
    return hs_fail(err, HS_NOT_FOUND, "the processor %.200s is not known", name);
}

static hs_status read_side(const json_t *object, const char *key, size_t *out, hs_error *err)
{
    return hs_json_field_count(object, key, HS_MAX_IMAGE_SIDE, out, err);
}

/* Takes an object with both keys, and no more. */
static bool read_pair(const json_t *object, const char *first, const char *second, size_t *out_first,
                      size_t *out_second)
{
    size_t pair[2] = {0}, count = 0;
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)object, key, value)
        count += !json_is_null(value);
    if (read_side(object, first, &pair[0], &(hs_error){0}) != HS_OK ||
        (second && read_side(object, second, &pair[1], &(hs_error){0}) != HS_OK) || pair[0] == 0 ||
        (second && pair[1] == 0) || count != (second ? 2 : 1))
        return false;
    *out_first = pair[0];
    *out_second = pair[second ? 1 : 0];
    return true;
}

static hs_status read_size(hs_frame_rule *framing, const json_t *processor, hs_error *err)
{
    const json_t *value = hs_json_field(processor, "size");
    size_t *size = framing->size;
    hs_sides_setting sides = {0};

    if (framing->longest > 0)
        HS_TRY(read_side(processor, "max_size", &framing->longest, err));
    if (!value)
        return HS_OK;
    if (hs_read_sides(NULL, (json_t *)value, &sides, err) == HS_OK) {
        memcpy(size, sides.sides, sizeof sides.sides);
        framing->fit = sides.is_one_number ? framing->fit : HS_FIT_SQUASH;
        return HS_OK;
    }
    framing->longest = 0;
    if (read_pair(value, "height", "width", &size[HS_Y], &size[HS_X]))
        framing->fit = HS_FIT_SQUASH;
    else if (read_pair(value, "max_height", "max_width", &size[HS_Y], &size[HS_X]))
        framing->fit = HS_FIT_WITHIN;
    else if (read_pair(value, "shortest_edge", NULL, &size[HS_X], &size[HS_Y]) ||
             read_pair(value, "shortest_edge", "longest_edge", &size[HS_X], &framing->longest))
        framing->fit = HS_FIT_SHORTEST;
    else
        return hs_json_bad_field(err, "size", "a \"height\" and a \"width\", or a \"shortest_edge\"", value);
    return HS_OK;
}

static hs_status read_crop(hs_frame_rule *framing, const json_t *processor, hs_error *err)
{
    json_t *value = hs_json_field(processor, "crop_size");
    hs_sides_setting crop = {.sides = {CROP_SIDE, CROP_SIDE}};

    if (value && !read_pair(value, "height", "width", &crop.sides[HS_Y], &crop.sides[HS_X]) &&
        hs_read_sides(NULL, value, &crop, err) != HS_OK)
        return hs_json_bad_field(err, "crop_size", "a \"height\" and a \"width\"", value);
    memcpy(framing->crop, crop.sides, sizeof crop.sides);
    return HS_OK;
}

/* This class crops as part of its resizing. */
static hs_status read_crop_share(hs_frame_rule *framing, const json_t *processor, hs_error *err)
{
    const json_t *value = hs_json_field(processor, "crop_pct");
    const double share = value ? json_number_value(value) : 0.875;
    const size_t side = framing->size[HS_X];

    if (framing->fit != HS_FIT_SHORTEST || framing->longest > 0 || framing->crop[HS_X] > 0)
        return hs_fail(err, HS_UNSUPPORTED,
                       "this processor takes only a \"shortest_edge\", and no crop of its own");
    if (side >= CONVNEXT_SQUASHES_FROM) {
        framing->fit = HS_FIT_SQUASH;
        return HS_OK;
    }
    if (!(share >= 0.1 && share <= 2))
        return hs_json_bad_field(err, "crop_pct", "a number from 0.1 to 2", value);
    framing->crop[HS_X] = framing->crop[HS_Y] = side;
    framing->size[HS_X] = (size_t)((double)side / share);
    return HS_OK;
}

static hs_status read_framing(hs_frame_rule *framing, const processor_class *class, const json_t *processor,
                              hs_error *err)
{
    const json_t *filter = hs_json_field(processor, "resample");
    bool resizes = true, crops = class->crops,
         pads = class->boxes != HS_NO_BOXES && class->fit == HS_FIT_SHORTEST;
    int64_t number = class->filter;

    if (filter && (!hs_json_read_size(filter, &number) || number > HS_FILTER_HAMMING))
        return hs_json_bad_field(err, "resample", "the number of one of Pillow's filters, from 0 to 5",
                                 filter);
    *framing = (hs_frame_rule){.fit = class->fit,
                               .filter = (hs_filter)number,
                               .size = {class->side, class->side},
                               .longest = pads ? DETR_LONGEST : 0,
                               .floors_start = true};
    HS_TRY(hs_json_field_flag(processor, "do_resize", &resizes, err));
    HS_TRY(hs_json_field_flag(processor, "do_center_crop", &crops, err));
    HS_TRY(hs_json_field_flag(processor, "do_pad", &pads, err));
    if (pads && hs_json_field(processor, "pad_size"))
        return hs_fail(err, HS_NOT_FOUND, "\"pad_size\" is not supported");
    if (json_is_true(json_object_get(processor, "use_square_size")))
        return hs_fail(err, HS_NOT_FOUND, "\"use_square_size\" is not supported");
    /* The detectors' classes never crop. */
    if (crops && class->boxes == HS_NO_BOXES)
        HS_TRY(read_crop(framing, processor, err));
    if (!resizes) {
        framing->fit = HS_FIT_AS_IS;
        return HS_OK;
    }
    HS_TRY(read_size(framing, processor, err));
    return strcmp(class->name, "ConvNext") == 0 ? read_crop_share(framing, processor, err) : HS_OK;
}

static hs_status read_samples(hs_image_recipe *recipe, const processor_class *class, const json_t *processor,
                              hs_error *err)
{
    const json_t *factor = hs_json_field(processor, "rescale_factor");
    bool rescales = true, normalizes = strcmp(class->name, "RTDetr") != 0;

    HS_TRY(hs_json_field_flag(processor, "do_rescale", &rescales, err));
    HS_TRY(hs_json_field_flag(processor, "do_normalize", &normalizes, err));
    if (factor && !(json_number_value(factor) > 0))
        return hs_json_bad_field(err, "rescale_factor", "a number above 0", factor);
    if (factor || !rescales)
        recipe->scale = rescales ? json_number_value(factor) : 1;
    if (!normalizes)
        return HS_OK;
    memcpy(recipe->mean, class->statistics->mean, sizeof recipe->mean);
    memcpy(recipe->std, class->statistics->std, sizeof recipe->std);
    HS_TRY(hs_json_field_channels(processor, "image_mean", recipe->mean, err));
    return hs_json_field_channels(processor, "image_std", recipe->std, err);
}

hs_status hs_read_transformers_processor(hs_image_recipe *recipe, const json_t *processor,
                                         const json_t *config, hs_error *err)
{
    const processor_class *class = NULL;

    HS_TRY(find_class(processor, config, &class, err));
    recipe->boxes = class->boxes;
    recipe->most_boxes = class->fit == HS_FIT_SHORTEST ? DETR_MOST_BOXES : 0;
    recipe->whitens_clear_colour = class->statistics == &clip || strcmp(class->name, "Siglip") == 0;
    HS_TRY(hs_json_field_flag(processor, "do_convert_rgb", &recipe->whitens_clear_colour, err));
    HS_TRY(read_framing(&recipe->framing, class, processor, err));
    return read_samples(recipe, class, processor, err);
}

hs_status hs_read_transformers_head(hs_image_recipe *recipe, const json_t *config, hs_error *err)
{
    const char *architecture = hs_json_name(json_array_get(json_object_get(config, "architectures"), 0)),
               *type = hs_json_name(json_object_get(config, "model_type"));

    if (architecture && fnmatch("*ForImageClassification*", architecture, 0) == 0)
        recipe->task = HS_IMAGE_CLASSIFICATION;
    else if (architecture && fnmatch("*ForObjectDetection", architecture, 0) == 0)
        recipe->task = HS_OBJECT_DETECTION;
    else if (architecture && fnmatch("*Model*", architecture, 0) == 0 && !strstr(architecture, "For"))
        recipe->task = HS_IMAGE_FEATURE_EXTRACTION;
    /* Its own pooled output is just that token, and some exports leave it out. */
    if (type && strncmp(type, "dinov2", strlen("dinov2")) == 0)
        recipe->pooling = "cls";
    if (hs_json_field(config, "id2label"))
        HS_TRY(hs_read_class_names(config, &recipe->labels, err));
    return hs_read_score_function(config, json_array_size(recipe->labels), &recipe->score_function, err);
}
