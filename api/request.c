#include "api/request.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

size_t hs_body_padding(size_t json_length)
{
    return json_length == HS_ALL_JSON ? 0 : -json_length % alignof(max_align_t);
}

hs_status hs_refuse_missing(const hs_served_port *input, hs_error *err)
{
    return hs_fail(err, HS_INVALID, "input \"%s\" is missing; the model takes it as %s %s", input->name,
                   hs_datatype_of(input), hs_shape_text(&input->shape).text);
}

uint64_t hs_timeout_us_of(const json_t *parameters)
{
    int64_t microseconds;

    return hs_json_read_size(json_object_get(parameters, "timeout"), &microseconds) ? (uint64_t)microseconds
                                                                                    : 0;
}

hs_status hs_check_signature_name(const json_t *body, const hs_served_signature *signature, hs_error *err)
{
    const json_t *value = hs_json_field(body, "signature_name");
    const char *name = hs_json_name(value), *method = signature->file->method;

    if (value && !name)
        return hs_json_bad_field(err, "signature_name", "a string", value);
    if (!value || !*name || strcmp(name, "serving_default") == 0 || (method && strcmp(name, method) == 0))
        return HS_OK;
    hs_error_set(err, HS_INVALID,
                 "\"signature_name\" is \"%.200s\", but the model serves only \"serving_default\"", name);
    if (method)
        hs_error_append(err,
                        ", which is its method \"%s\"; another is served as a model of its own, with the "
                        "\"method\" setting",
                        method);
    return HS_INVALID;
}

void hs_request_free(hs_request *request)
{
    if (request->id)
        hs_memory_give(json_string_length(request->id));
    json_decref(request->id);
    hs_tensor_list_free(&request->inputs);
    hs_strings_free(&request->strings);
    hs_text_request_free(&request->text);
    hs_image_request_free(&request->image);
    free(request->wanted);
    *request = (hs_request){0};
}
