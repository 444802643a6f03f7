/* recipe.h - how a model's own library prepares a photo for it, and what its outputs mean.
 *
 * Ownership: a recipe starts as {0}, and needs hs_image_recipe_free even if reading it fails.
 * Threads:   any thread, once it is read. */
#ifndef HS_DAEMON_IMAGE_RECIPE_H
#define HS_DAEMON_IMAGE_RECIPE_H

#include "daemon/config/model_settings.h"
#include "daemon/pipelines/folder.h"
#include "daemon/pipelines/image/framing.h"

typedef struct hs_image_recipe {
    hs_frame_rule framing;
    /* A sample becomes (byte * scale - mean) / std. The channels are in the model's order. */
    double scale, mean[3], std[3];
    bool is_bgr;
    /* transformers drops an alpha channel as it loads a file, but its "do_convert_rgb" still makes a
     * transparent colour white. */
    bool whitens_clear_colour;

    /* What the folder says of the outputs. Each may be 0 or NULL, and the graph has the last word. */
    hs_model_task task;
    hs_box_layout boxes;
    size_t most_boxes; /* of HS_BOXES_RT_DETR; 0 for as many as there are queries */
    hs_score_function score_function;
    const char *pooling;
    json_t *labels;     /* a list of strings */
    size_t class_count; /* timm's: an output of another width is an embedding */
} hs_image_recipe;

/* What a recipe is read from. */
typedef struct hs_recipe_source {
    const hs_model_folder *folder; /* NULL if the files beside the model are not its own */
    const hs_model_settings *settings;
    const hs_signature *file;
    size_t frame[2]; /* of the model's input; 0 where it may vary */
} hs_recipe_source;

/* Finds whether a folder, the file's metadata or the settings speak of images. */
hs_status hs_look_for_image_recipe(const hs_recipe_source *source, bool *out_is_found, hs_error *err);
hs_status hs_image_recipe_read(hs_image_recipe *recipe, const hs_recipe_source *source, hs_error *err);
void hs_image_recipe_free(hs_image_recipe *recipe);

/* The readers of each library's files. `config` is config.json, and may be NULL. An unknown processor is
 * HS_NOT_FOUND. */
hs_status hs_read_transformers_processor(hs_image_recipe *recipe, const json_t *processor,
                                         const json_t *config, hs_error *err);
hs_status hs_read_transformers_head(hs_image_recipe *recipe, const json_t *config, hs_error *err);
hs_status hs_read_timm_recipe(hs_image_recipe *recipe, const json_t *config, const size_t *frame,
                              hs_error *err);
bool hs_is_from_ultralytics(const hs_signature *file);
hs_status hs_read_ultralytics_recipe(hs_image_recipe *recipe, const hs_recipe_source *source, hs_error *err);

/* Frames as Ultralytics does. */
hs_frame_rule hs_letterbox(const size_t *size);

#endif
