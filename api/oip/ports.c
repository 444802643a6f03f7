#include "api/oip/ports.h"

#include <stdlib.h>
#include <strings.h>

#include "api/constant_inputs.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "binary tensors are used as they arrive");

/* Gives 0 if the parameter is absent. */
static hs_status read_count(const json_t *parameters, const char *key, const char *wanted, int64_t *out,
                            hs_error *err)
{
    const json_t *value = hs_json_field(parameters, key);

    *out = 0;
    return !value || hs_json_read_size(value, out) ? HS_OK : hs_json_bad_field(err, key, wanted, value);
}

hs_status hs_oip_check_parameters(const json_t *parameters, hs_error *err)
{
    if (hs_json_field(parameters, "shared_memory_region"))
        return hs_fail(err, HS_UNSUPPORTED,
                       "the parameter \"shared_memory_region\" is not supported; send binary tensors");
    return HS_OK;
}

hs_status hs_oip_read_scheduling(hs_request *request, const json_t *parameters, hs_error *err)
{
    int64_t microseconds;

    HS_TRY(read_count(parameters, "timeout", "a whole number of microseconds", &microseconds, err));
    request->timeout_us = (uint64_t)microseconds;
    request->in_sequence = hs_names_sequence(parameters);
    return HS_OK;
}

/* It outlives the body, and may be nearly as long. */
hs_status hs_oip_keep_id(hs_request *request, json_t *id, hs_error *err)
{
    if (!id || !hs_memory_take(json_string_length(id))) {
        json_decref(id);
        return hs_out_of_memory(err);
    }
    request->id = id;
    return HS_OK;
}

/* Inputs */

void hs_oip_suggest_task(const hs_model_metadata *model, hs_error *err)
{
    if (model->task.kind != HS_NO_TASK)
        hs_error_append(err, "; or send only \"%s\", with the datatype BYTES",
                        model->task.takes_photos ? "image" : "text");
}

hs_status hs_oip_begin_input(hs_request *request, const hs_served_signature *signature, int index,
                             const char *datatype, const hs_shape *shape, hs_error *err)
{
    const hs_served_port *port = &signature->inputs[index];
    hs_tensor *tensor = &request->inputs.tensors[index];
    size_t bytes;

    if (tensor->dtype != HS_NO_DTYPE)
        return hs_fail(err, HS_INVALID, "it is given twice");
    if (strcasecmp(datatype, hs_datatype_of(port)) != 0)
        return hs_fail(err, HS_INVALID, "the datatype is %.40s, but the model takes %s", datatype,
                       hs_datatype_of(port));
    *tensor = (hs_tensor){.dtype = port->dtype, .shape = *shape};
    /* Triton cannot carry a true scalar, so its users write [1]. */
    if (port->shape.rank == 0 && shape->rank == 1 && shape->dims[0] == 1)
        tensor->shape.rank = 0;
    /* MLServer's clients send a column as a vector. */
    if (signature->file->is_tabular && shape->rank == 1 && hs_is_column(&port->shape))
        tensor->shape = (hs_shape){port->shape.rank, {shape->dims[0], 1}};
    return hs_shape_bytes(&tensor->shape, tensor->dtype, &bytes, err);
}

static hs_status check_bools(const unsigned char *bytes, size_t count, hs_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (bytes[i] > 1)
            return hs_fail(err, HS_INVALID, "element %zu is the byte %d, but a BOOL is 0 or 1", i, bytes[i]);
    return HS_OK;
}

hs_status hs_oip_take_numbers(hs_request *request, int index, const char *bytes, hs_error *err)
{
    hs_tensor *tensor = &request->inputs.tensors[index];

    if (tensor->dtype == HS_BOOL)
        HS_TRY(check_bools((const unsigned char *)bytes, hs_tensor_bytes(tensor), err));
    if ((uintptr_t)bytes % hs_dtype_size(tensor->dtype) == 0) {
        tensor->data = (void *)bytes;
        return HS_OK;
    }
    HS_TRY(hs_tensor_list_allocate(&request->inputs, index, err));
    memcpy(tensor->data, bytes, hs_tensor_bytes(tensor));
    return HS_OK;
}

hs_status hs_oip_take_strings(hs_request *request, int index, hs_elements elements, hs_error *err)
{
    const hs_tensor *tensor = &request->inputs.tensors[index];
    const size_t raw_bytes = (size_t)(elements.raw.end - elements.raw.at);

    /* So that a short body cannot make us allocate much. */
    if (!elements.typed.data && hs_shape_count(&tensor->shape) > raw_bytes / sizeof(uint32_t))
        return hs_fail(err, HS_INVALID,
                       "it has %zu bytes, too few for shape %s; each element is its length in 4 bytes, and "
                       "its bytes",
                       raw_bytes, hs_shape_text(&tensor->shape).text);
    HS_TRY(hs_tensor_list_allocate(&request->inputs, index, err));
    return hs_elements_read(elements, tensor, &request->strings, err);
}

hs_status hs_oip_check_inputs(hs_request *request, const hs_served_signature *signature, hs_error *err)
{
    HS_TRY(hs_constant_inputs_settle(&request->inputs, signature, err));
    for (int i = 0; i < signature->input_count; i++)
        if (request->inputs.tensors[i].dtype == HS_NO_DTYPE && !signature->inputs[i].has_default)
            return hs_refuse_missing(&signature->inputs[i], err);
    return HS_OK;
}

/* Outputs */

hs_status hs_oip_want_output(hs_request *request, const hs_served_signature *signature, int index,
                             const json_t *parameters, bool binary, hs_error *err)
{
    const hs_served_port *port = &signature->outputs[index];
    int64_t classes;

    HS_TRY(read_count(parameters, "classification", "a number of classes", &classes, err));
    if (classes > 0 && port->is_text)
        return hs_fail(err, HS_INVALID, "output \"%s\" holds strings, but \"classification\" needs scores",
                       port->name);
    if (!request->wanted)
        request->wanted = reallocarray(NULL, (size_t)signature->output_count, sizeof *request->wanted);
    if (!request->wanted)
        return hs_out_of_memory(err);
    for (int i = 0; i < request->wanted_count; i++)
        if (request->wanted[i].index == index)
            return hs_fail(err, HS_INVALID, "output \"%s\" is asked for twice", port->name);
    request->wanted[request->wanted_count++] =
        (hs_wanted_output){.index = index, .binary = binary, .classes = (size_t)classes};
    return HS_OK;
}
