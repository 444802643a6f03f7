#include "daemon/config/image_settings.h"

const char *const hs_filter_names[] = {"nearest", "lanczos", "bilinear", "bicubic",
                                       "box",     "hamming", "opencv"};
const char *const hs_box_layout_names[] = {NULL, "yolo", "yolov5", "end-to-end", "detr", "rt-detr"};

hs_status hs_read_sides(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    hs_sides_setting sides = {.is_one_number = !json_is_array(value)};
    int64_t side = 0;

    (void)setting;
    for (int axis = HS_X; axis <= HS_Y; axis++) {
        if ((!sides.is_one_number && json_array_size(value) != 2) ||
            !hs_json_read_size(sides.is_one_number ? value : json_array_get(value, axis == HS_X), &side) ||
            side == 0 || side > HS_MAX_IMAGE_SIDE)
            return hs_json_mismatch(err, "a number of pixels from 1 to 65535, or [height, width]", value);
        sides.sides[axis] = (size_t)side;
    }
    *(hs_sides_setting *)field = sides;
    return HS_OK;
}

static hs_status read_channels(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    hs_channels_setting *channels = field;
    const size_t count = json_array_size(value);

    (void)setting;
    for (size_t i = 0; i < HS_COUNT_OF(channels->values); i++) {
        const json_t *each = count == 1 || count == 3 ? json_array_get(value, i % count) : value;

        if (!json_is_number(each))
            return hs_json_mismatch(err, "a number, or a list of three", value);
        channels->values[i] = json_number_value(each);
    }
    channels->is_set = true;
    return HS_OK;
}

hs_status hs_json_field_channels(const json_t *object, const char *key, double *out, hs_error *err)
{
    json_t *value = hs_json_field(object, key);
    hs_channels_setting channels;

    if (!value)
        return HS_OK;
    if (read_channels(NULL, value, &channels, err) != HS_OK)
        return hs_error_prefix(err, "\"%s\"", key);
    memcpy(out, channels.values, sizeof channels.values);
    return HS_OK;
}

static hs_status read_filter(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    hs_filter_setting *choice = field;

    (void)setting;
    choice->is_set = true;
    return hs_read_choice(value, "filter", hs_filter_names, HS_COUNT_OF(hs_filter_names), &choice->index,
                          err);
}

static hs_status read_order(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const char *const orders[] = {"rgb", "bgr"};
    int index = 0;

    (void)setting;
    HS_TRY(hs_read_choice(value, "order", orders, HS_COUNT_OF(orders), &index, err));
    *(hs_channel_order *)field = (hs_channel_order)index;
    return HS_OK;
}

static hs_status read_boxes(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    int index = 0;

    (void)setting;
    HS_TRY(hs_read_choice(value, "layout", hs_box_layout_names + 1, HS_BOX_LAYOUT_COUNT - 1, &index, err));
    *(hs_box_layout *)field = (hs_box_layout)(index + 1);
    return HS_OK;
}

#define SETTING(field, reader) HS_SETTING(hs_image_settings, field, reader)

hs_status hs_read_image_settings(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const hs_setting table[] = {
        {SETTING(resize, hs_read_sides)},
        {SETTING(crop, hs_read_sides)},
        {SETTING(letterbox, hs_read_sides)},
        {SETTING(filter, read_filter)},
        {SETTING(scale, hs_read_number), .min = 1e-6, .max = 1e6},
        {SETTING(mean, read_channels)},
        {SETTING(std, read_channels)},
        {SETTING(channels, read_order)},
        {SETTING(boxes, read_boxes)},
    };
    hs_image_settings *image = field;

    (void)setting;
    image->is_set = true;
    HS_TRY(hs_settings_read(table, HS_COUNT_OF(table), value, image, err));
    if (image->letterbox.sides[HS_X] > 0 && (image->resize.sides[HS_X] > 0 || image->crop.sides[HS_X] > 0))
        return hs_fail(err, HS_INVALID,
                       "\"letterbox\" takes the place of \"resize\" and \"crop\"; give it alone");
    return HS_OK;
}
