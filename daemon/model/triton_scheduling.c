#include "daemon/model/triton_scheduling.h"

#include <stdlib.h>

#include "daemon/model/defaults.h"
#include "daemon/model/dims.h"
#include "daemon/model/state.h"

/* Batching */

/* When Triton completes a file from the model, it also turns batching on. */
static bool asks_for_batching(const json_t *config)
{
    return json_object_get(config, "dynamic_batching") ||
           (!json_object_get(config, "sequence_batching") &&
            (!json_object_get(config, "input") || !json_object_get(config, "output")));
}

/* Whether this dim is the first axis of every input that has rows, and no other axis. */
static bool is_batch_dim(const hs_loaded_model *loaded, const char *dim)
{
    for (int i = 0; i < loaded->signature.signature.input_count; i++)
        if (hs_dim_axes(&loaded->signature.inputs[i], dim) != loaded->triton.ports[i].has_rows)
            return false;
    return true;
}

/* Triton batches along the first axis, whatever the model calls it. */
static const char *name_first_axes(hs_loaded_model *loaded)
{
    static const char dim[] = "triton_batch";
    const hs_model_settings *settings = &loaded->settings;
    hs_served_port *inputs = loaded->signature.inputs;
    const int count = loaded->signature.signature.input_count;

    for (int i = 0; i < count; i++)
        if (inputs[i].shape.rank > 0 && inputs[i].dim_names[0] &&
            is_batch_dim(loaded, inputs[i].dim_names[0]))
            return inputs[i].dim_names[0];
    /* These go by the names that there are. */
    if (settings->dims || settings->pad.dims || settings->defaults)
        return NULL;
    for (int i = 0; i < count; i++)
        if (loaded->triton.ports[i].has_rows && inputs[i].shape.rank > 0)
            inputs[i].dim_names[0] = dim;
    return count > 0 && is_batch_dim(loaded, dim) ? dim : NULL;
}

bool hs_triton_add_batching(hs_loaded_model *loaded)
{
    hs_model_settings *settings = &loaded->settings;
    const json_t *delay = json_object_get(json_object_get(settings->triton, "dynamic_batching"),
                                          "max_queue_delay_microseconds");

    if (loaded->triton.max_batch_size < 2 || settings->batching.dim || hs_has_sequences(loaded) ||
        !asks_for_batching(settings->triton))
        return false;
    settings->batching = (hs_batching_settings){
        .dim = name_first_axes(loaded),
        .max_size = HS_MIN(loaded->triton.max_batch_size, HS_MAX_BATCH),
        .max_delay_us = json_is_string(delay) ? HS_MAX_DELAY_US
                                              : (size_t)HS_MIN(json_integer_value(delay), HS_MAX_DELAY_US)};
    if (settings->batching.dim)
        return true;
    settings->batching = (hs_batching_settings){0};
    hs_triton_ports_complain(
        &loaded->triton,
        &(hs_error){.message = "dynamic_batching needs one dynamic dim as the first axis of every input"});
    return false;
}

/* Warm-ups */

static hs_status read_warmup(const hs_loaded_model *loaded, const json_t *warmup, hs_tensor_list *out,
                             hs_error *err)
{
    const hs_served_signature *signature = loaded->metadata.signature;
    const json_int_t rows = json_integer_value(json_object_get(warmup, "batch_size"));

    HS_TRY(hs_tensor_list_init(out, signature->input_count, err));
    for (int i = 0; i < out->count; i++) {
        const hs_served_port *port = &signature->inputs[i];
        const json_t *dims =
            json_object_get(json_object_get(json_object_get(warmup, "inputs"), port->name), "dims");
        const bool has_rows = loaded->triton.ports[i].has_rows;
        hs_shape *shape = &out->tensors[i].shape;

        if (!dims && port->has_default)
            continue;
        if (hs_json_read_shape(dims, shape, err) != HS_OK || shape->rank + has_rows > HS_MAX_RANK)
            return hs_fail(err, HS_INVALID, "input \"%s\" needs the dims of a shape", port->name);
        memmove(shape->dims + has_rows, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
        shape->rank += has_rows;
        shape->dims[0] = has_rows ? HS_MAX(rows, 1) : shape->dims[0];
        out->tensors[i].dtype = port->dtype;
        HS_TRY(hs_triton_take_shape(&loaded->triton, i, shape, err));
    }
    return hs_defaults_shape(&loaded->defaults, signature, out, err);
}

static hs_status compile_warmup(hs_loaded_model *loaded, const json_t *warmup, const atomic_bool *cancel,
                                hs_error *err)
{
    hs_tensor_list inputs;
    hs_match match = {0};
    hs_status status = read_warmup(loaded, warmup, &inputs, err);
    hs_shape *shapes = status == HS_OK ? hs_shapes_of(inputs.tensors, inputs.count) : NULL;

    if (status == HS_OK)
        status = shapes ? hs_match_request(&loaded->selector, shapes, true, cancel, &match, err)
                        : hs_out_of_memory(err);
    hs_match_free(&match);
    free(shapes);
    hs_tensor_list_free(&inputs);
    return status;
}

hs_status hs_triton_compile_warmups(hs_loaded_model *loaded, const atomic_bool *cancel, hs_error *err)
{
    const json_t *warmups = json_object_get(loaded->settings.triton, "model_warmup");

    for (size_t i = 0; i < HS_MIN(json_array_size(warmups), HS_MAX_LISTED); i++) {
        const hs_status status = compile_warmup(loaded, json_array_get(warmups, i), cancel, err);

        if (status == HS_CANCELLED || status == HS_NO_MEMORY)
            return status;
        if (status == HS_OK)
            continue;
        hs_error_prefix(err, "model_warmup[%zu]", i);
        hs_triton_ports_complain(&loaded->triton, err);
    }
    return HS_OK;
}
