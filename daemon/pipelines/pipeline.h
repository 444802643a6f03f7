/* pipeline.h - the steps between a decoded request and a model's run, and between that run and the result.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_PIPELINE_H
#define HS_DAEMON_PIPELINE_H

#include "api/codec.h"
#include "daemon/config/config.h"
#include "daemon/model/inference.h"
#include "daemon/model/loaded_model.h"

typedef struct hs_pipeline_step {
    const hs_loaded_model *loaded;
    const hs_config *config;
    hs_request *request;
    hs_inference *inference;
    const atomic_bool *cancel; /* or NULL */
} hs_pipeline_step;

typedef struct hs_pipeline {
    /* Checks the request, and starts the inference that will answer it. The inference may borrow from the
     * request. */
    hs_status (*prepare)(const hs_pipeline_step *step, hs_error *err);
    /* Adds what an inference gave to the result, which borrows from all of the step. */
    hs_status (*finish)(const hs_pipeline_step *step, hs_result *out, hs_error *err);
} hs_pipeline;

/* In the first, the request's tensors are the model's inputs, and the model's outputs are the result. */
extern const hs_pipeline hs_tensor_pipeline, hs_image_pipeline;

static inline const hs_pipeline *hs_pipeline_of(const hs_request *request)
{
    return request->image.count > 0 ? &hs_image_pipeline : &hs_tensor_pipeline;
}

/* Whether the result is not yet whole after `finish`. The inference is then freed, and prepared again. */
static inline bool hs_needs_another_round(const hs_request *request)
{
    return request->image.answered < request->image.count;
}

#endif
