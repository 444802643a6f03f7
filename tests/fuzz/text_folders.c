/* text_folders.c - the files that say how a Hugging Face model takes texts. A model that loads answers some.
 */
#include "api/huggingface/codec.h"
#include "daemon/pipelines/text/work.h"
#include "tests/fuzz/fuzz.h"

static hs_status answer(const hs_loaded_model *loaded, hs_request *request, hs_text_work *work, hs_error *err)
{
    static const char body[] = "{\"inputs\": [\"the cat\", \"\", \"New York \xF0\x9F\x90\x88 purring\"]}";
    const hs_loader *loader = hs_fuzz_loader();
    const hs_token_sequence *sequences[HS_PACK_TEXTS];
    hs_result result = {.model = &loaded->metadata, .request = request, .strict_json = true};
    hs_reply reply = {.status = HS_HTTP_OK};

    HS_TRY(hs_huggingface_codec.decode(
        request, result.model,
        (hs_request_body){
            .bytes = body, .length = sizeof body - 1, .json_length = HS_ALL_JSON, .max_depth = 8},
        err));
    HS_TRY(hs_text_prepare(work, loaded, loader->config, &request->text, NULL, err));
    for (size_t i = 0; i < work->sequence_count; i++)
        sequences[i] = &work->sequences[i];
    HS_TRY(hs_text_run(sequences, work->sequence_count, &loader->runner, &(hs_pack_record){0}, err));
    HS_TRY(hs_text_finish(work, &result.text, err));
    HS_TRY(hs_huggingface_codec.encode(&result, &reply.message, err));
    hs_check_reply(reply);
    return HS_OK;
}

/* The first byte picks one of the files that text_folders/files.txt lists. The rest stands in for that file.
 */
void hs_fuzz_text_folders(hs_bytes input)
{
    static hs_buffer list;
    static const char *files[64];
    static size_t count;
    hs_source source;
    hs_loaded_model loaded;
    hs_request request = {0};
    hs_text_work work = {0};
    hs_error err;

    if (count == 0) {
        char *rest;

        HS_DEMAND(hs_read_whole_file("text_folders/files.txt", 1 << 16, &list, &err) == HS_OK &&
                  hs_lines_begin(&list, &rest, &err) == HS_OK);
        for (const char *line; count < HS_COUNT_OF(files) && (line = hs_lines_next(&rest)) && *line;)
            files[count++] = line;
        HS_DEMAND(count > 0);
    }

    const char *file = files[hs_take_byte(&input) % count];
    const hs_path path = hs_path_of("text_folders/%s", file);

    HS_DEMAND(rename(path.text, "text_folders/original") == 0);
    hs_fuzz_write(path.text, input);
    if (hs_fuzz_load(hs_path_of("text_folders/%.*s", (int)strcspn(file, "/"), file).text, &source, &loaded))
        hs_accepted(answer(&loaded, &request, &work, &err), &err);
    hs_text_work_free(&work);
    hs_request_free(&request);
    hs_loaded_model_free(&loaded);
    HS_DEMAND(rename("text_folders/original", path.text) == 0);
}
