#include "daemon/server/inference.h"

#include <stdlib.h>

#include "api/attachments.h"
#include "api/predict.h"
#include "daemon/models/defaults.h"
#include "daemon/models/dims.h"
#include "daemon/models/premises.h"
#include "daemon/models/state.h"
#include "daemon/server/pool.h"

/* Here rather than on the loop, since the tensors may be large. */
static void free_tensors(hs_inference *inference)
{
    hs_tensor_list_free(&inference->part.outputs);
    hs_request_free(&inference->request);
    hs_buffer_free(&inference->inflated);
}

static void conclude(hs_inference *inference, hs_reply reply)
{
    inference->reply = reply;
    inference->stage = HS_REPLIED;
    free_tensors(inference);
}

void hs_inference_fail(hs_inference *inference, hs_error *err)
{
    inference->lacked_memory = hs_explain_memory(inference->config, err) == HS_NO_MEMORY;
    conclude(inference, hs_reply_error(err));
}

void hs_inference_free(hs_inference *inference)
{
    free_tensors(inference);
    hs_match_free(&inference->match);
    hs_variant_release(inference->ran_on);
    free(inference->shapes);
}

bool hs_inference_needs_body(const hs_inference *inference)
{
    return inference->body.coding == HS_IDENTITY && inference->body.json_length < inference->body.length;
}

size_t hs_inference_bytes(const hs_inference *inference)
{
    return inference->inflated.length + hs_tensor_list_bytes(&inference->request.inputs) +
           json_string_length(inference->request.id);
}

size_t hs_inference_output_bytes(const hs_inference *inference)
{
    const hs_tensor *outputs = hs_variant_describe(inference->match.variant)->outputs;
    size_t bytes = 0;

    for (int i = 0; i < inference->served->face.signature->output_count; i++)
        bytes += hs_tensor_bytes(&outputs[i]);
    return bytes;
}

/* Decoding and matching */

static hs_status inflate_body(hs_inference *inference, hs_request_body *body, hs_error *err)
{
    const size_t padding = hs_body_padding(body->json_length);
    const hs_status status = hs_inflate(body->bytes, body->length, body->coding, padding,
                                        inference->config->max_inflated_bytes, &inference->inflated, err);

    if (status != HS_OK)
        return status == HS_TOO_LARGE ? hs_error_append(err, " (the server's max_inflated_bytes)") : status;
    body->bytes = inference->inflated.data + padding;
    body->length = inference->inflated.length - padding;
    body->coding = HS_IDENTITY;
    return HS_OK;
}

static hs_status decode(hs_inference *inference, hs_memo *memo, hs_error *err)
{
    const hs_served *served = inference->served;
    const hs_served_signature *signature = served->face.signature;
    hs_tensor_list *inputs = &inference->request.inputs;
    hs_request_body body = inference->body;

    HS_TRY(hs_check_state(served, err));
    body.max_depth = (int)inference->config->max_json_depth;
    body.memo = memo;
    if (body.coding != HS_IDENTITY && body.length > 0)
        HS_TRY(inflate_body(inference, &body, err));
    HS_TRY((inference->protocol == HS_V1 ? hs_predict_decode : hs_request_decode)(&inference->request,
                                                                                  &served->face, body, err));
    HS_TRY(hs_check_sequence(served, &inference->request, err));
    if (body.json_length >= body.length)
        hs_buffer_free(&inference->inflated);
    for (int i = 0; i < inputs->count; i++)
        if ((size_t)inputs->tensors[i].shape.rank > inference->config->max_rank)
            return hs_fail(
                err, HS_INVALID, "input \"%s\" has rank %d, over the limit of %zu (the server's max_rank)",
                signature->inputs[i].name, inputs->tensors[i].shape.rank, inference->config->max_rank);
    HS_TRY(hs_defaults_shape(&served->defaults, signature, inputs, err));
    inference->shapes = hs_shapes_of(inputs->tensors, inputs->count);
    return inference->shapes ? HS_OK : hs_out_of_memory(err);
}

static void match(hs_inference *inference, bool may_compile)
{
    hs_fitting *fitting = &inference->served->fitting;
    hs_error err;
    const hs_status status = (inference->needs_exact_shapes ? hs_match_exactly : hs_match_request)(
        fitting, inference->shapes, may_compile, &inference->match, &err);

    if (status == HS_OK) {
        inference->stage = HS_MATCHED;
        inference->part = (hs_part){.inputs = &inference->request.inputs, .match = &inference->match};
        inference->rows =
            fitting->max_rows > 0 ? hs_batch_rows(fitting, inference->request.inputs.tensors) : 1;
    } else if (status == HS_NOT_FOUND && !may_compile) {
        inference->stage = HS_UNCOMPILED;
    } else {
        inference->was_rejected = status != HS_NO_MEMORY;
        hs_inference_fail(inference, &err);
    }
}

void hs_inference_decode(hs_inference *inference, hs_memo *memo)
{
    const uint64_t began_ns = hs_now_ns();
    hs_error err;

    if (decode(inference, memo, &err) == HS_OK)
        match(inference, false);
    else
        hs_inference_fail(inference, &err);
    inference->decode_ns = hs_now_ns() - began_ns;
}

void hs_inference_compile(hs_inference *inference)
{
    const uint64_t began_ns = hs_now_ns();

    match(inference, true);
    inference->compile_ns = hs_now_ns() - began_ns;
}

/* Running and encoding */

static hs_inference *owner_of(hs_part *part)
{
    return HS_CONTAINER_OF(part, hs_inference, part);
}

static void encode(hs_inference *inference)
{
    const uint64_t began_ns = hs_now_ns();
    const hs_response response = {
        .model = &inference->served->face,
        .request = &inference->request,
        .variant = hs_variant_describe(inference->ran_on)->name,
        .outputs = inference->part.outputs.tensors,
        .strict_json = inference->config->strict_json,
        .storage = inference->answer_coding == HS_IDENTITY ? &inference->part.outputs : NULL,
    };
    hs_reply reply =
        inference->protocol == HS_V1 ? hs_predict_encode(&response) : hs_response_encode(&response);

    /* Clients inflate only what they take for a result. */
    if (reply.status == HS_HTTP_OK)
        hs_reply_compress(&reply, inference->answer_coding);
    if (reply.body.failed) {
        hs_error err;

        hs_reply_free(&reply);
        hs_error_set(&err, HS_NO_MEMORY, "out of memory for the answer");
        hs_inference_fail(inference, &err);
    } else {
        conclude(inference, reply);
    }
    inference->encode_ns = hs_now_ns() - began_ns;
}

static hs_run_record record_run(hs_part *const *parts, size_t count, const hs_variant *variant)
{
    const hs_fitting *fitting = &owner_of(parts[0])->served->fitting;
    hs_run_record record = {.is_first = true};

    for (size_t p = 0; p < count; p++)
        record.rows += owner_of(parts[p])->rows;
    for (int i = 0; i < fitting->signature->input_count; i++) {
        const size_t sharers = fitting->inputs && fitting->inputs[i].batch_axis >= 0 ? count : 1;
        size_t real = 0;

        for (size_t p = 0; p < sharers; p++)
            real += hs_shape_count(&parts[p]->inputs->tensors[i].shape);
        record.real_elements += real;
        record.padding_elements += hs_shape_count(&hs_variant_describe(variant)->inputs[i].shape) - real;
    }
    return record;
}

static hs_status run(hs_part *const *parts, size_t count, hs_variant *variant, const hs_runner *runner,
                     hs_error *err)
{
    const hs_served *served = owner_of(parts[0])->served;
    const uint64_t began_ns = hs_now_ns();

    if (*runner->cancel)
        return hs_fail(err, HS_CANCELLED, "the request was cancelled");
    for (size_t i = 0; i < count; i++)
        HS_TRY(hs_defaults_fill(&served->defaults, &owner_of(parts[i])->request.inputs, err));

    const hs_status status = hs_run_parts(&served->fitting, variant, parts, count, runner, err);
    const uint64_t compute_ns = hs_now_ns() - began_ns;

    if (status != HS_OK && count > 1)
        return status;
    if (status != HS_OK)
        hs_explain_positions(served->face.signature, parts[0]->inputs->tensors, err);
    owner_of(parts[0])->run = record_run(parts, count, variant);
    for (size_t i = 0; i < count; i++) {
        hs_inference *inference = owner_of(parts[i]);

        hs_variant_release(inference->ran_on);
        hs_variant_retain(inference->ran_on = variant);
        inference->run_began_ns = began_ns;
        inference->compute_ns = compute_ns;
    }
    return status;
}

static void start_over(hs_inference *inference)
{
    hs_tensor_list_free(&inference->part.outputs);
    hs_match_free(&inference->match);
    inference->needs_exact_shapes = true;
    inference->stage = HS_UNCOMPILED;
}

void hs_inferences_run(hs_part *const *parts, size_t count, hs_variant *variant, hs_runner runner)
{
    hs_error err;
    const bool have_run = count > 1 && variant && run(parts, count, variant, &runner, &err) == HS_OK;

    for (size_t i = 0; i < count; i++) {
        hs_inference *inference = owner_of(parts[i]);

        runner.cancel = &inference->cancel;

        const hs_status status =
            have_run ? HS_OK : run(&parts[i], 1, inference->match.variant, &runner, &err);

        if (hs_needs_exact_run(&inference->served->fitting, parts[i], status))
            start_over(inference);
        else if (status == HS_OK)
            encode(inference);
        else
            hs_inference_fail(inference, &err);
    }
}
