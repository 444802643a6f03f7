/* pipeline.h - the steps between a decoded request and a model's run, and between that run and the result.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_PIPELINE_H
#define HS_DAEMON_PIPELINE_H

#include "api/codec.h"
#include "daemon/config/config.h"
#include "daemon/model/inference.h"
#include "daemon/model/loaded_model.h"

typedef struct hs_pipeline {
    /* Checks the request, and starts the inference that will answer it. The inference may borrow from the
     * request. */
    hs_status (*prepare)(const hs_loaded_model *loaded, const hs_config *config, hs_request *request,
                         hs_inference *inference, hs_error *err);
    /* Makes the result of an inference that has run. The result borrows from all the arguments. */
    hs_result (*finish)(const hs_loaded_model *loaded, const hs_config *config, const hs_request *request,
                        hs_inference *inference);
} hs_pipeline;

/* The pipeline in which the request's tensors are the model's inputs, and the model's outputs are the
 * result. */
extern const hs_pipeline hs_tensor_pipeline;

#endif
