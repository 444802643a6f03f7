#include "daemon/server/inference.h"

#include <stdlib.h>

#include "api/predict.h"

hs_status hs_inference_prepare(hs_inference *inference, hs_error *err)
{
    hs_model *model = inference->entry->model;

    HS_TRY((inference->protocol == HS_V1 ? hs_predict_decode : hs_request_decode)(
        &inference->request, hs_model_signature(model), inference->body, err));
    inference->shapes = hs_tensor_list_shapes(&inference->request.inputs);
    if (!inference->shapes)
        return hs_out_of_memory(err);

    hs_status status = hs_model_find_variant(model, inference->shapes, &inference->variant, err);

    return status == HS_NOT_FOUND ? HS_OK : status;
}

static hs_status run(hs_inference *inference, hs_worker *worker, hs_tensor_list *outputs, hs_error *err)
{
    hs_model *model = inference->entry->model;

    if (inference->cancel)
        return hs_fail(err, HS_CANCELLED, "the request was cancelled");
    if (!inference->shapes)
        HS_TRY(hs_inference_prepare(inference, err));
    if (!inference->variant)
        HS_TRY(hs_model_get_variant(model, inference->shapes, &inference->variant, err));
    HS_TRY(hs_tensor_list_init(outputs, hs_model_signature(model)->output_count, err));

    hs_run_args args = hs_run_args_between(&inference->request.inputs, outputs);
    uint64_t began_ns = hs_now_ns();

    args.cancel = &inference->cancel;

    hs_status status = hs_run(worker, inference->variant, &args, err);

    inference->compute_ns = hs_now_ns() - began_ns;
    inference->ran = true;
    return status;
}

static hs_reply encode(const hs_inference *inference, const hs_tensor_list *outputs)
{
    const hs_response response = {
        .model = inference->entry->id,
        .signature = hs_model_signature(inference->entry->model),
        .request = &inference->request,
        .variant = hs_variant_describe(inference->variant)->name,
        .outputs = outputs->tensors,
        .strict_json = inference->strict_json,
    };

    return inference->protocol == HS_V1 ? hs_predict_encode(&response) : hs_response_encode(&response);
}

hs_reply hs_inference_finish(hs_inference *inference, hs_worker *worker)
{
    hs_tensor_list outputs = {0};
    hs_error err;
    hs_status status = run(inference, worker, &outputs, &err);
    hs_reply reply = status == HS_OK ? encode(inference, &outputs) : hs_reply_error(&err);

    if (reply.status == HS_HTTP_INTERNAL)
        hs_log(HS_LOG_ERROR, "model \"%s\": %s", inference->entry->id.name, err.message);
    hs_tensor_list_free(&outputs);
    /* Here rather than on the loop: the tensors may be large, and the variant may have been evicted. */
    hs_inference_free(inference);
    return reply;
}

void hs_inference_free(hs_inference *inference)
{
    hs_request_free(&inference->request);
    free(inference->shapes);
    hs_variant_release(inference->variant);
    inference->shapes = NULL;
    inference->variant = NULL;
}
