/* tensors.c - the pipeline for requests that bring a model's own tensors. */
#include "daemon/model/defaults.h"
#include "daemon/model/state.h"
#include "daemon/pipelines/pipeline.h"

static hs_status prepare(const hs_pipeline_step *step, hs_error *err)
{
    const hs_loaded_model *loaded = step->loaded;
    const hs_config *config = step->config;
    const hs_served_signature *signature = loaded->metadata.signature;
    hs_tensor_list *inputs = &step->request->inputs;

    for (int i = 0; i < inputs->count; i++)
        if ((size_t)inputs->tensors[i].shape.rank > config->max_rank)
            return hs_fail(err, HS_INVALID,
                           "input \"%s\" has rank %d, over the limit of %zu (the server's max_rank)",
                           signature->inputs[i].name, inputs->tensors[i].shape.rank, config->max_rank);
    for (int i = 0; loaded->triton.ports && i < inputs->count; i++)
        if (inputs->tensors[i].dtype != HS_NO_DTYPE)
            HS_TRY(hs_triton_take_shape(&loaded->triton, i, &inputs->tensors[i].shape, err));
    HS_TRY(hs_prepare_in_sequence(loaded, step->inference->sequence, step->request, err));
    HS_TRY(hs_defaults_shape(&loaded->defaults, signature, inputs, err));
    return hs_inference_start(step->inference, inputs, err);
}

static hs_status finish(const hs_pipeline_step *step, hs_result *out, hs_error *err)
{
    if (step->loaded->triton.ports)
        HS_TRY(hs_triton_give_outputs(&step->loaded->triton, &step->inference->outputs, err));
    out->variant = hs_variant_describe(step->inference->ran_on)->name;
    out->outputs = step->inference->outputs.tensors;
    out->storage = &step->inference->outputs;
    return HS_OK;
}

const hs_pipeline hs_tensor_pipeline = {.prepare = prepare, .finish = finish};
