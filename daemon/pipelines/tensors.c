/* tensors.c - the pipeline for requests that bring a model's own tensors. */
#include "daemon/model/defaults.h"
#include "daemon/model/state.h"
#include "daemon/pipelines/pipeline.h"

static hs_status prepare(const hs_loaded_model *loaded, const hs_config *config, hs_request *request,
                         hs_inference *inference, hs_error *err)
{
    const hs_served_signature *signature = loaded->metadata.signature;
    hs_tensor_list *inputs = &request->inputs;

    HS_TRY(hs_check_state(loaded, err));
    HS_TRY(hs_check_sequence(loaded, request, err));
    for (int i = 0; i < inputs->count; i++)
        if ((size_t)inputs->tensors[i].shape.rank > config->max_rank)
            return hs_fail(err, HS_INVALID,
                           "input \"%s\" has rank %d, over the limit of %zu (the server's max_rank)",
                           signature->inputs[i].name, inputs->tensors[i].shape.rank, config->max_rank);
    HS_TRY(hs_defaults_shape(&loaded->defaults, signature, inputs, err));
    return hs_inference_start(inference, inputs, err);
}

static hs_result finish(const hs_loaded_model *loaded, const hs_config *config, const hs_request *request,
                        hs_inference *inference)
{
    return (hs_result){
        .model = &loaded->metadata,
        .request = request,
        .variant = hs_variant_describe(inference->ran_on)->name,
        .outputs = inference->outputs.tensors,
        .strict_json = config->strict_json,
        .storage = &inference->outputs,
    };
}

const hs_pipeline hs_tensor_pipeline = {.prepare = prepare, .finish = finish};
