/* steps.h - the parts of the image pipeline.
 *
 * A request's photos run in rounds, each of as many as the model batches. So a list needs no variant of its
 * own, a model with a fixed batch of 1 takes one, and no photo's answer depends on those beside it.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_IMAGE_STEPS_H
#define HS_DAEMON_IMAGE_STEPS_H

#include "daemon/pipelines/image/image_model.h"
#include "daemon/pipelines/pipeline.h"

/* Makes the inputs of the next round. */
hs_status hs_prepare_photos(const hs_pipeline_step *step, hs_error *err);

/* One photo's rows of the outputs, as FP32. */
typedef struct hs_photo_outputs {
    hs_tensor main, other;
} hs_photo_outputs;

/* Appends the objects in a photo to the request's findings. It may write to the outputs. */
hs_status hs_detect_objects(const hs_loaded_model *loaded, hs_image_request *request, const hs_photo *photo,
                            const hs_photo_outputs *outputs, hs_error *err);
/* Sorts the findings from `first` on, best first, and keeps at most `most`. */
void hs_keep_best_findings(hs_buffer *findings, size_t first, size_t most);

static inline size_t hs_count_findings(const hs_buffer *findings)
{
    return findings->length / sizeof(hs_finding);
}

#endif
