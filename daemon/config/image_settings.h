/* image_settings.h - a model's "image" setting, which says how to prepare a photo where its folder does not.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_IMAGE_SETTINGS_H
#define HS_DAEMON_IMAGE_SETTINGS_H

#include "daemon/config/setting.h"
#include "hotshape/image.h"

/* How a detector's outputs are laid out. */
typedef enum hs_box_layout {
    HS_NO_BOXES,
    HS_BOXES_YOLO,       /* [4 + classes, anchors] */
    HS_BOXES_YOLOV5,     /* [anchors, 5 + classes] */
    HS_BOXES_END_TO_END, /* [boxes, 6] */
    HS_BOXES_DETR,       /* logits [queries, classes + 1] and pred_boxes [queries, 4] */
    HS_BOXES_RT_DETR,    /* the same with no class for "nothing" */
    HS_BOX_LAYOUT_COUNT,
} hs_box_layout;

typedef enum hs_channel_order {
    HS_CHANNELS_RGB,
    HS_CHANNELS_BGR,
} hs_channel_order;

extern const char *const hs_filter_names[HS_FILTER_OPENCV + 1],
    *const hs_box_layout_names[HS_BOX_LAYOUT_COUNT];

/* One number, or [height, width]. */
typedef struct hs_sides_setting {
    size_t sides[2]; /* by HS_X and HS_Y; 0 if it is absent */
    bool is_one_number;
} hs_sides_setting;

/* One number, or one for each channel. */
typedef struct hs_channels_setting {
    bool is_set;
    double values[3];
} hs_channels_setting;

typedef struct hs_filter_setting {
    bool is_set;
    int index; /* an hs_filter */
} hs_filter_setting;

typedef struct hs_image_settings {
    bool is_set;
    hs_sides_setting resize, crop, letterbox;
    hs_filter_setting filter;
    hs_channel_order channels;
    double scale; /* 0 if it is absent */
    hs_channels_setting mean, std;
    hs_box_layout boxes;
} hs_image_settings;

hs_setting_reader hs_read_image_settings; /* hs_image_settings */
hs_setting_reader hs_read_sides;          /* hs_sides_setting; it needs no `setting` */

/* Reads three values as "mean" is read. It leaves them as they are if the key is absent or null. */
hs_status hs_json_field_channels(const json_t *object, const char *key, double *out, hs_error *err);

#endif
