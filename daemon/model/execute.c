#include "daemon/model/execute.h"

#include "daemon/model/batching.h"
#include "daemon/model/defaults.h"
#include "daemon/model/dims.h"
#include "daemon/model/premises.h"
#include "daemon/model/state.h"

hs_status hs_execute(const hs_loaded_model *loaded, hs_inference *const *inferences, size_t count,
                     hs_variant *variant, const hs_runner *runner, hs_error *err)
{
    hs_runner own = *runner;

    own.state = inferences[0]->sequence ? inferences[0]->sequence->kept : NULL;
    for (size_t i = 0; i < count; i++)
        HS_TRY(hs_defaults_fill(&loaded->defaults, inferences[i]->inputs, err));

    const hs_status status = hs_run_batch(&loaded->selector, variant, inferences, count, &own, err);

    if (status != HS_OK && count > 1)
        return status;
    if (status != HS_OK)
        hs_explain_positions(loaded->metadata.signature, inferences[0]->inputs->tensors, err);
    for (size_t i = 0; i < count; i++)
        hs_variant_retain(inferences[i]->ran_on = variant);
    return status;
}

bool hs_start_over_if_spoiled(const hs_loaded_model *loaded, hs_inference *inference, hs_status status)
{
    if (inference->sequence ? status != HS_NOT_FOUND
                            : !hs_needs_exact_run(&loaded->selector, inference, status))
        return false;
    hs_tensor_list_free(&inference->outputs);
    hs_variant_release(inference->ran_on);
    hs_match_free(&inference->match);
    inference->ran_on = NULL;
    inference->needs_exact_shapes = true;
    return true;
}

hs_status hs_match_and_execute(hs_loaded_model *loaded, hs_inference *inference, const hs_runner *runner,
                               hs_error *err)
{
    hs_status status;

    do {
        HS_TRY(hs_inference_match(inference, &loaded->selector, true, runner->cancel, err));
        status = hs_execute(loaded, &inference, 1, inference->match.variant, runner, err);
    } while (hs_start_over_if_spoiled(loaded, inference, status));
    return status;
}
