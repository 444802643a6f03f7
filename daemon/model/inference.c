#include "daemon/model/inference.h"

#include <stdlib.h>

#include "daemon/model/state.h"

hs_status hs_inference_start(hs_inference *inference, hs_tensor_list *inputs, hs_error *err)
{
    inference->inputs = inputs;
    inference->shapes = hs_shapes_of(inputs->tensors, inputs->count);
    return inference->shapes ? HS_OK : hs_out_of_memory(err);
}

hs_status hs_inference_match(hs_inference *inference, hs_variant_selector *selector, bool may_compile,
                             const atomic_bool *cancel, hs_error *err)
{
    hs_state *state = inference->sequence ? inference->sequence->kept : NULL;

    if (state)
        HS_TRY(
            hs_match_state(selector, state, inference->shapes, may_compile, cancel, &inference->match, err));
    else
        HS_TRY((inference->needs_exact_shapes ? hs_match_exactly : hs_match_request)(
            selector, inference->shapes, may_compile, cancel, &inference->match, err));
    inference->rows = selector->max_rows > 0 ? hs_batch_rows(selector, inference->inputs->tensors) : 1;
    return HS_OK;
}

size_t hs_inference_output_bytes(const hs_inference *inference, const hs_variant_selector *selector)
{
    const hs_tensor *outputs = hs_variant_describe(inference->match.variant)->outputs;
    size_t bytes = 0;

    for (int i = 0; i < selector->signature->output_count; i++)
        bytes += hs_tensor_bytes(&outputs[i]);
    return bytes;
}

void hs_inference_free(hs_inference *inference)
{
    hs_tensor_list_free(&inference->outputs);
    hs_variant_release(inference->ran_on);
    hs_match_free(&inference->match);
    free(inference->shapes);
    *inference = (hs_inference){0};
}
