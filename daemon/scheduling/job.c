#include "daemon/scheduling/job.h"

#include <stdlib.h>

#include "daemon/model/execute.h"
#include "daemon/model/state.h"
#include "daemon/scheduling/packer.h"

enum {
    /* The loop tokenizes this much itself, in about the time that a hand-over to another thread takes. */
    QUICK_TEXT_BYTES = 1 << 10,
};

/* The tensors may be large, so they are freed here and not on the loop. */
static void conclude(hs_job *job, hs_status outcome, hs_message answer)
{
    job->outcome = outcome;
    job->answer = answer;
    job->phase = HS_DONE;
    hs_tensor_list_free(&job->inference.outputs);
    if (job->texts)
        hs_text_work_free(&job->texts->work);
    hs_request_free(&job->request);
    hs_buffer_free(&job->inflated);
}

void hs_job_fail(hs_job *job, hs_error *err)
{
    hs_explain_memory(job->config, err);

    hs_message answer = job->codec->encode_error(err->message);

    answer.was_decoded = job->request.text.action != HS_TEXT_NONE;
    conclude(job, err->status, answer);
}

size_t hs_job_trim(hs_job *job)
{
    const bool has_binary_inputs =
        job->body.coding == HS_IDENTITY && job->body.json_length < job->body.length;

    if (job->phase > HS_UNDECODED && !has_binary_inputs && job->request.image.count == 0)
        hs_body_free(&job->body);
    return job->body.length + job->inflated.length + hs_tensor_list_bytes(&job->request.inputs) +
           json_string_length(job->request.id) + job->request.text.bytes + job->request.image.decoded.length;
}

void hs_job_clear(hs_job *job)
{
    hs_inference_free(&job->inference);
    if (job->texts)
        hs_text_work_free(&job->texts->work);
    free(job->texts);
    hs_request_free(&job->request);
    hs_buffer_free(&job->inflated);
    hs_body_free(&job->body);
}

/* Decoding and matching */

uint64_t hs_decoding_ns(const hs_body *body)
{
    return body->coding == HS_IDENTITY ? HS_MIN(body->length, body->json_length) + 1 : 20 * body->length;
}

hs_status hs_open_body(const hs_config *config, const hs_body *body, hs_buffer *inflated,
                       hs_request_body *out, hs_error *err)
{
    *out = hs_body_contents(body);
    out->max_depth = (int)config->max_json_depth;
    if (out->coding == HS_IDENTITY || out->length == 0)
        return HS_OK;

    const size_t padding = hs_body_padding(out->json_length);
    const hs_status status =
        hs_inflate(out->bytes, out->length, out->coding, padding, config->max_inflated_bytes, inflated, err);

    if (status != HS_OK)
        return status == HS_TOO_LARGE ? hs_error_append(err, " (the server's max_inflated_bytes)") : status;
    out->bytes = inflated->data + padding;
    out->length = inflated->length - padding;
    out->coding = HS_IDENTITY;
    return HS_OK;
}

hs_status hs_read_parameters(const hs_config *config, const hs_codec *codec, const hs_body *body,
                             hs_memo *memo, json_t **out, hs_error *err)
{
    hs_buffer inflated = {0};
    hs_request_body contents;
    hs_status status = hs_open_body(config, body, &inflated, &contents, err);

    *out = NULL;
    contents.memo = memo;
    if (status == HS_OK)
        status = codec->read_parameters(contents, out, err);
    hs_buffer_free(&inflated);
    return status;
}

void hs_job_mark(hs_job *job, hs_sequence_mark *out, hs_memo *memo)
{
    json_t *parameters;
    hs_error err;

    job->phase = HS_MARKED;
    if (hs_read_parameters(job->config, job->codec, &job->body, memo, &parameters, &err) != HS_OK ||
        hs_sequence_mark_read(parameters, out, &err) != HS_OK)
        hs_job_fail(job, &err);
    else
        job->request.timeout_us = hs_timeout_us_of(parameters);
    json_decref(parameters);
}

static hs_pipeline_step step_of(hs_job *job)
{
    return (hs_pipeline_step){&job->instance->loaded, job->config, &job->request, &job->inference,
                              &job->cancel};
}

static hs_status prepare(hs_job *job, hs_error *err)
{
    const hs_pipeline_step step = step_of(job);

    return hs_pipeline_of(&job->request)->prepare(&step, err);
}

static hs_status decode(hs_job *job, hs_memo *memo, hs_error *err)
{
    const hs_loaded_model *loaded = &job->instance->loaded;
    hs_request_body body;

    job->inflated.cancel = &job->cancel;
    HS_TRY(hs_open_body(job->config, &job->body, &job->inflated, &body, err));
    body.memo = memo;
    HS_TRY(job->codec->decode(&job->request, &loaded->served, body, err));
    if (job->request.image.count > 0) {
        job->phase = HS_UNPREPARED;
        return HS_OK;
    }
    if (body.json_length >= body.length)
        hs_buffer_free(&job->inflated);
    if (job->request.text.action == HS_TEXT_NONE)
        return prepare(job, err);
    job->texts = malloc(sizeof *job->texts);
    if (!job->texts)
        return hs_out_of_memory(err);
    *job->texts = (hs_text_job){.job = job};
    job->phase = HS_UNTOKENIZED;
    return HS_OK;
}

void hs_job_tokenize(hs_job *job)
{
    const uint64_t began_ns = hs_now_ns();
    hs_text_work *work = &job->texts->work;
    hs_error err;
    const hs_status status =
        hs_text_prepare(work, &job->instance->loaded, job->config, &job->request.text, &job->cancel, &err);

    job->record.decode_ns += hs_now_ns() - began_ns;
    job->phase = HS_TOKENIZED;
    if (status != HS_OK)
        hs_job_fail(job, &err);
    else if (work->sequence_count == 0)
        hs_job_finish(job);
}

static void match(hs_job *job, bool may_compile)
{
    hs_error err;
    const hs_status status =
        hs_inference_match(&job->inference, &job->instance->loaded.selector, may_compile, &job->cancel, &err);

    if (status == HS_OK) {
        job->phase = HS_MATCHED;
    } else if (status == HS_NOT_FOUND && !may_compile) {
        job->phase = HS_UNCOMPILED;
    } else {
        job->record.was_rejected = status != HS_NO_MEMORY;
        if (may_compile)
            hs_explain_if_full(&job->instance->loaded, &job->inference, NULL, &job->cancel, &err);
        hs_job_fail(job, &err);
    }
}

void hs_job_decode(hs_job *job, hs_memo *memo)
{
    const uint64_t began_ns = hs_now_ns();
    hs_error err;
    const hs_status status = decode(job, memo, &err);

    job->record.unknown_strings = hs_strings_own_count(&job->request.strings);
    if (status != HS_OK)
        hs_job_fail(job, &err);
    else if (job->phase == HS_UNDECODED)
        match(job, false);
    job->record.decode_ns = hs_now_ns() - began_ns;
    if (job->phase == HS_UNTOKENIZED &&
        hs_text_bytes_to_read(&job->instance->loaded, &job->request.text) <= QUICK_TEXT_BYTES)
        hs_job_tokenize(job);
}

void hs_job_prepare(hs_job *job)
{
    const uint64_t began_ns = hs_now_ns();
    hs_error err;

    if (prepare(job, &err) == HS_OK)
        match(job, false);
    else
        hs_job_fail(job, &err);
    job->record.decode_ns += hs_now_ns() - began_ns;
}

void hs_job_compile(hs_job *job)
{
    const uint64_t began_ns = hs_now_ns();

    match(job, true);
    job->record.compile_ns += hs_now_ns() - began_ns;
}

/* Running and encoding */

static hs_status refuse_cancelled(hs_error *err)
{
    return hs_fail(err, HS_CANCELLED, "the request was cancelled");
}

static hs_status finish(hs_job *job, hs_result *out, hs_error *err)
{
    const hs_pipeline_step step = step_of(job);

    *out = (hs_result){
        .model = &step.loaded->served, .request = &job->request, .strict_json = job->config->strict_json};
    return job->texts ? hs_text_finish(&job->texts->work, &out->text, err)
                      : hs_pipeline_of(&job->request)->finish(&step, out, err);
}

static hs_status encode(hs_job *job, hs_result result, hs_message *out, hs_error *err)
{
    /* Compression needs all the bytes in one buffer. */
    if (job->answer_coding != HS_IDENTITY)
        result.storage = NULL;
    result.cancel = &job->cancel;
    HS_TRY(job->codec->encode(&result, out, err));
    hs_message_compress(out, job->answer_coding);
    out->body.cancel = NULL;
    if (!out->body.failed)
        return HS_OK;
    hs_message_free(out);
    return job->cancel ? refuse_cancelled(err) : hs_fail(err, HS_NO_MEMORY, "out of memory for the answer");
}

void hs_job_finish(hs_job *job)
{
    const uint64_t began_ns = hs_now_ns();
    hs_message answer;
    hs_result result;
    hs_error err;
    const hs_status status = finish(job, &result, &err);

    if (status == HS_OK && hs_needs_another_round(&job->request)) {
        hs_inference_free(&job->inference);
        job->phase = HS_UNPREPARED;
        return;
    }
    for (size_t i = 0; i < job->request.image.answered; i++) {
        job->record.photos++;
        job->record.pixels += job->request.image.photos[i].size[0] * job->request.image.photos[i].size[1];
    }
    if (status == HS_OK && encode(job, result, &answer, &err) == HS_OK)
        conclude(job, HS_OK, answer);
    else
        hs_job_fail(job, &err);
    job->record.encode_ns = hs_now_ns() - began_ns;
}

static hs_run_record record_run(const hs_variant_selector *selector, hs_inference *const *inferences,
                                size_t count, const hs_variant *variant)
{
    hs_run_record record = {.is_first = true};

    for (size_t each = 0; each < count; each++)
        record.rows += inferences[each]->rows;
    for (int i = 0; i < selector->signature->input_count; i++) {
        const size_t sharers = selector->inputs && selector->inputs[i].batch_axis >= 0 ? count : 1;
        size_t real = 0;

        for (size_t each = 0; each < sharers; each++)
            real += hs_shape_count(&inferences[each]->shapes[i]);
        record.real_elements += real;
        /* A mask is as long as its caches' capacity, but is not read there. */
        if (!inferences[0]->sequence)
            record.padding_elements += hs_shape_count(&hs_variant_describe(variant)->inputs[i].shape) - real;
    }
    return record;
}

static hs_status run(hs_inference *const *inferences, size_t count, hs_variant *variant,
                     const hs_runner *runner, hs_error *err)
{
    hs_job *first = hs_job_of(inferences[0]);
    const hs_loaded_model *loaded = &first->instance->loaded;
    const uint64_t began_ns = hs_now_ns();

    if (*runner->cancel)
        return refuse_cancelled(err);

    const hs_status status = hs_execute(loaded, inferences, count, variant, runner, err);
    const uint64_t compute_ns = hs_now_ns() - began_ns;

    if (!inferences[0]->ran_on)
        return status;
    first->record.run = record_run(&loaded->selector, inferences, count, variant);
    for (size_t i = 0; i < count; i++) {
        hs_job_record *record = &hs_job_of(inferences[i])->record;

        /* A job that runs again counts as if its runs had followed each other. */
        record->run_began_ns = began_ns - record->compute_ns;
        record->compute_ns += compute_ns;
    }
    return status;
}

void hs_jobs_run(hs_inference *const *inferences, size_t count, hs_variant *variant, hs_runner runner)
{
    hs_error err;
    const bool have_run = count > 1 && variant && run(inferences, count, variant, &runner, &err) == HS_OK;

    for (size_t i = 0; i < count; i++) {
        hs_job *job = hs_job_of(inferences[i]);

        runner.cancel = &job->cancel;

        const hs_status status =
            have_run ? HS_OK : run(&inferences[i], 1, job->inference.match.variant, &runner, &err);

        if (hs_start_over_if_spoiled(&job->instance->loaded, &job->inference, status)) {
            job->phase = HS_UNCOMPILED;
        } else if (status == HS_OK) {
            hs_job_finish(job);
        } else {
            hs_explain_if_full(&job->instance->loaded, &job->inference, &runner, &job->cancel, &err);
            hs_job_fail(job, &err);
        }
    }
}
