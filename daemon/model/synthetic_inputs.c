#include "daemon/model/synthetic_inputs.h"

#include <stdlib.h>

#include "daemon/system/log.h"

hs_status hs_run_tensors_init(hs_run_tensors *tensors, const hs_model *model, hs_error *err)
{
    const hs_signature *signature = hs_model_signature(model);

    *tensors = (hs_run_tensors){0};
    HS_TRY(hs_tensor_list_init(&tensors->inputs, signature->input_count, err));
    return hs_tensor_list_init(&tensors->outputs, signature->output_count, err);
}

void hs_fill_synthetic(const hs_tensor *tensor, const hs_port *port, unsigned short seed[3])
{
    bool is_float = hs_dtype_is_float(tensor->dtype);
    size_t count = hs_shape_count(&tensor->shape);

    for (size_t i = 0; i < count; i++) {
        if (port->categories)
            hs_store_int(tensor->dtype, tensor->data, i,
                         port->categories[(size_t)nrand48(seed) % port->category_count]);
        else
            hs_store_real(tensor->dtype, tensor->data, i, is_float ? 2 * erand48(seed) - 1 : 1);
    }
}

hs_status hs_synthesise_inputs(hs_run_tensors *tensors, const hs_model *model, const hs_variant *variant,
                               hs_error *err)
{
    hs_tensor_list *inputs = &tensors->inputs;
    unsigned short seed[3] = {1, 2, 3};

    for (int i = 0; i < inputs->count; i++) {
        if (inputs->tensors[i].data)
            continue;
        inputs->tensors[i] = hs_variant_describe(variant)->inputs[i];
        HS_TRY(hs_tensor_list_allocate(inputs, i, err));
        hs_fill_synthetic(&inputs->tensors[i], &hs_model_signature(model)->inputs[i], seed);
    }
    return HS_OK;
}

void hs_run_tensors_free(hs_run_tensors *tensors)
{
    hs_tensor_list_free(&tensors->inputs);
    hs_tensor_list_free(&tensors->outputs);
}

static hs_status warm_variant(const hs_runner *runner, const hs_model *model, hs_variant *variant,
                              hs_error *err)
{
    hs_run_tensors tensors;
    hs_status status = hs_run_tensors_init(&tensors, model, err);

    if (status == HS_OK)
        status = hs_synthesise_inputs(&tensors, model, variant, err);
    if (status == HS_OK)
        status = hs_runner_run(runner, variant, &tensors.inputs, &tensors.outputs, err);
    hs_run_tensors_free(&tensors);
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
