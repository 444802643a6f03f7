#include "daemon/models/trial.h"

#include <stdlib.h>

#include "daemon/system/log.h"

/* Made-up inputs may keep a loop going for ever, and readiness must not wait for that. */
#define LONGEST_LOOP_NS UINT64_C(2000000000)

hs_status hs_trial_init(hs_trial *trial, const hs_model *model, hs_error *err)
{
    const hs_signature *signature = hs_model_signature(model);

    *trial = (hs_trial){0};
    HS_TRY(hs_tensor_list_init(&trial->inputs, signature->input_count, err));
    return hs_tensor_list_init(&trial->outputs, signature->output_count, err);
}

static void fill(const hs_tensor *tensor, unsigned short seed[3])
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
        fill(&inputs->tensors[i], seed);
    }
    return HS_OK;
}

void hs_trial_free(hs_trial *trial)
{
    hs_tensor_list_free(&trial->inputs);
    hs_tensor_list_free(&trial->outputs);
}

static hs_status warm_variant(hs_worker *worker, const hs_model *model, hs_variant *variant,
                              const atomic_bool *cancel, hs_error *err)
{
    hs_trial trial;
    hs_status status = hs_trial_init(&trial, model, err);

    if (status == HS_OK)
        status = hs_trial_make_up(&trial, variant, err);
    if (status == HS_OK) {
        hs_run_args args = hs_run_args_between(&trial.inputs, &trial.outputs);

        args.cancel = cancel;
        args.deadline_ns = hs_now_ns() + LONGEST_LOOP_NS;
        status = hs_run(worker, variant, &args, err);
    }
    hs_trial_free(&trial);
    return status;
}

hs_status hs_warm_up(hs_worker *worker, hs_model *model, const atomic_bool *cancel, hs_error *err)
{
    for (size_t i = 0; i < hs_model_listed_count(model); i++) {
        hs_variant *variant = hs_model_listed(model, i);
        const char *name = hs_variant_describe(variant)->name;
        hs_status status = warm_variant(worker, model, variant, cancel, err);

        if (status == HS_INVALID || status == HS_UNSUPPORTED || status == HS_TOO_LARGE ||
            (status == HS_CANCELLED && !(cancel && *cancel)))
            hs_log(HS_LOG_DEBUG, "variant %s refused the warm-up's inputs: %s", name, err->message);
        else if (status != HS_OK)
            return hs_error_prefix(err, "warming up variant %s", name);
    }
    return HS_OK;
}
