#include "daemon/commands/run_text.h"

#include "api/base/text.h"
#include "api/huggingface/codec.h"
#include "daemon/commands/report.h"
#include "daemon/pipelines/text/work.h"

static hs_status write_body(const hs_workbench *bench, hs_buffer *body, hs_error *err)
{
    const hs_arguments *arguments = bench->invocation->arguments;
    const bool ranks = bench->loaded.metadata.task.kind == HS_TEXT_RANKING && arguments->text_count > 1,
               is_list = arguments->text_count > 1;

    hs_buffer_append_text(body, ranks ? "{\"query\":" : "{\"inputs\":");
    for (int i = 0; i < arguments->text_count; i++) {
        for (const char *at = arguments->texts[i]; *at; at += hs_utf8_length(at))
            if (hs_utf8_length(at) == 0)
                return hs_fail(err, HS_INVALID, "--text: text %d is not UTF-8", i + 1);
        if (is_list && i >= ranks)
            hs_buffer_append_text(body, i > ranks ? "," : ranks ? ",\"texts\":[" : "[");
        hs_json_write_text(body, arguments->texts[i]);
    }
    hs_buffer_append_text(body, is_list ? "]}" : "}");
    return body->failed ? hs_out_of_memory(err) : HS_OK;
}

static hs_status answer(hs_workbench *bench, const hs_buffer *body, hs_request *request, hs_text_work *work,
                        hs_error *err)
{
    const hs_config *config = bench->invocation->config;
    const hs_runner runner = hs_workbench_runner(bench);
    hs_result result = {
        .model = &bench->loaded.metadata, .request = request, .strict_json = config->strict_json};
    hs_message message;

    HS_TRY(hs_huggingface_codec.decode(request, result.model,
                                       (hs_request_body){.bytes = body->data,
                                                         .length = body->length,
                                                         .json_length = HS_ALL_JSON,
                                                         .max_depth = (int)config->max_json_depth},
                                       err));
    HS_TRY(hs_text_prepare(work, &bench->loaded, config, &request->text, NULL, err));
    for (size_t i = 0; i < work->sequence_count; i++)
        if (hs_text_run(&(const hs_token_sequence *){&work->sequences[i]}, 1, &runner, &(hs_pack_record){0},
                        err) != HS_OK)
            return hs_workbench_explain(bench, err);
    HS_TRY(hs_text_finish(work, &result.text, err));
    HS_TRY(hs_huggingface_codec.encode(&result, &message, err));
    return hs_print_buffer(&message.body, err);
}

hs_status hs_run_texts(hs_workbench *bench, hs_error *err)
{
    const hs_arguments *arguments = bench->invocation->arguments;
    hs_buffer body = {0};
    hs_request request = {0};
    hs_text_work work = {0};

    if (arguments->binding_count > 0 || arguments->save)
        return hs_fail(err, HS_INVALID, "--text does not go with --input or --save");

    hs_status status = write_body(bench, &body, err);

    if (status == HS_OK)
        status = answer(bench, &body, &request, &work, err);
    hs_text_work_free(&work);
    hs_request_free(&request);
    hs_buffer_free(&body);
    return status;
}
