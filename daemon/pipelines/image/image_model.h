/* image_model.h - what a loaded model needs to take photos: its recipe, matched to the graph's inputs and
 * outputs.
 *
 * Ownership: the loaded model owns its image model.
 * Threads:   any thread, once it is loaded. */
#ifndef HS_DAEMON_IMAGE_MODEL_H
#define HS_DAEMON_IMAGE_MODEL_H

#include "daemon/model/loaded_model.h"
#include "daemon/pipelines/image/recipe.h"

typedef struct hs_image_inputs {
    int pixels, mask;  /* in the signature; the mask may be -1 */
    int channel_axis;  /* 1 or 3 */
    size_t channels;   /* 1 or 3 */
    size_t fixed_rows; /* 0 if the number of photos in a run may vary */
    size_t frame[2];   /* 0 where it may vary */
} hs_image_inputs;

typedef struct hs_image_outputs {
    int main;                  /* the scores, the boxes or the vector; -1 if the model has only `tokens` */
    int other;                 /* DETR's boxes, or an embedding model's tokens; or -1 */
    hs_score_function applied; /* to the scores, by the graph itself; HS_SCORE_LOGITS if nothing is */
} hs_image_outputs;

typedef struct hs_image_model {
    hs_image_recipe recipe;
    hs_image_inputs inputs;
    hs_image_outputs outputs;
    float samples[3][UINT8_MAX + 1]; /* what each byte of each of the model's channels becomes */
    const char **labels;
    char *refusal;
} hs_image_model;

/* Sets the loaded model's `image`, and the task in its metadata, unless there is no sign that it is for
 * photos. `folder` may be NULL. A fault fails the load only if the settings ask for photos. Otherwise the
 * model serves tensors, and the metadata has the reason for refusing photos. */
hs_status hs_image_model_load(hs_loaded_model *loaded, const hs_model_folder *folder,
                              const atomic_bool *cancel, hs_error *err);
void hs_image_model_free(hs_image_model *model); /* or NULL */

/* Gives every input its type and shape, for a run of this many photos. */
hs_status hs_shape_image_inputs(const hs_loaded_model *loaded, size_t photos, const size_t *frame,
                                hs_tensor_list *inputs, hs_error *err);
/* Settles the task, its outputs and its labels by a variant, and describes them. */
hs_status hs_find_image_outputs(hs_loaded_model *loaded, const hs_variant_info *variant,
                                hs_task_metadata *out, hs_error *err);

#endif
