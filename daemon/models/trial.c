#include "daemon/models/trial.h"

#include <stdlib.h>

#include "daemon/system/log.h"

hs_status hs_trial_init(hs_trial *trial, const hs_model *model, hs_error *err)
{
    const hs_signature *signature = hs_model_signature(model);

    *trial = (hs_trial){0};
    HS_TRY(hs_tensor_list_init(&trial->inputs, signature->input_count, err));
    return hs_tensor_list_init(&trial->outputs, signature->output_count, err);
}

void hs_make_up(const hs_tensor *tensor, unsigned short seed[3])
{
    bool is_float = hs_dtype_is_float(tensor->dtype);
    size_t count = hs_shape_count(&tensor->shape);

    for (size_t i = 0; i < count; i++)
        hs_store_real(tensor->dtype, tensor->data, i, is_float ? 2 * erand48(seed) - 1 : 1);
}

hs_status hs_trial_make_up(hs_trial *trial, const hs_variant *variant, hs_error *err)
{
    hs_tensor_list *inputs = &trial->inputs;
    unsigned short seed[3] = {1, 2, 3};

    for (int i = 0; i < inputs->count; i++) {
        if (inputs->tensors[i].data)
            continue;
        inputs->tensors[i] = hs_variant_describe(variant)->inputs[i];
        HS_TRY(hs_tensor_list_allocate(inputs, i, err));
        hs_make_up(&inputs->tensors[i], seed);
    }
    return HS_OK;
}

void hs_trial_free(hs_trial *trial)
{
    hs_tensor_list_free(&trial->inputs);
    hs_tensor_list_free(&trial->outputs);
}

static hs_status warm_variant(const hs_runner *runner, const hs_model *model, hs_variant *variant,
                              hs_error *err)
{
    hs_trial trial;
    hs_status status = hs_trial_init(&trial, model, err);

    if (status == HS_OK)
        status = hs_trial_make_up(&trial, variant, err);
    if (status == HS_OK)
        status = hs_runner_run(runner, variant, &trial.inputs, &trial.outputs, err);
    hs_trial_free(&trial);
    return status;
}

hs_status hs_warm_up(const hs_runner *runner, hs_model *model, hs_error *err)
{
    for (size_t i = 0; i < hs_model_listed_count(model); i++) {
        hs_variant *variant = hs_model_listed(model, i);
        const char *name = hs_variant_describe(variant)->name;
        hs_status status = warm_variant(runner, model, variant, err);

        if (status == HS_INVALID || status == HS_UNSUPPORTED || status == HS_TOO_LARGE ||
            (status == HS_CANCELLED && !(runner->cancel && *runner->cancel)))
            hs_log(HS_LOG_DEBUG, "variant %s refused the warm-up's inputs: %s", name, err->message);
        else if (status != HS_OK)
            return hs_error_prefix(err, "warming up variant %s", name);
    }
    return HS_OK;
}
