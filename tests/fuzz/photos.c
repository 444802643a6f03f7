/* photos.c - image files, requests that bring them, and the files that say how a model takes them. */
#include "api/huggingface/codec.h"
#include "api/oip/codec.h"
#include "api/v1/codec.h"
#include "daemon/model/execute.h"
#include "daemon/pipelines/pipeline.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_PIXELS = 1 << 18,
};

static hs_status run_round(hs_loaded_model *loaded, const hs_pipeline_step *step, hs_result *result,
                           hs_error *err)
{
    const hs_pipeline *pipeline = hs_pipeline_of(step->request);

    hs_inference_free(step->inference);
    HS_TRY(pipeline->prepare(step, err));
    HS_TRY(hs_match_and_execute(loaded, step->inference, &hs_fuzz_loader()->runner, err));
    return pipeline->finish(step, result, err);
}

static void answer(hs_loaded_model *loaded, const hs_codec *codec, hs_bytes body, size_t json_length)
{
    hs_config config = *hs_fuzz_loader()->config;
    hs_request request = {0};
    hs_inference inference = {0};
    const hs_pipeline_step step = {loaded, &config, &request, &inference, NULL};
    hs_result result = {.model = &loaded->metadata, .request = &request, .strict_json = true};
    hs_reply reply = {.status = HS_HTTP_OK};
    hs_error err;
    hs_status status = codec->decode(
        &request, result.model,
        (hs_request_body){
            .bytes = body.data, .length = body.size, .json_length = json_length, .max_depth = 8},
        &err);

    config.max_image_pixels = MOST_PIXELS;
    for (bool goes_on = true; status == HS_OK && goes_on; goes_on = hs_needs_another_round(&request))
        status = run_round(loaded, &step, &result, &err);
    result.storage = NULL;
    if (hs_accepted(status, &err) && hs_accepted(codec->encode(&result, &reply.message, &err), &err) &&
        request.image.count > 0)
        hs_check_reply(reply);
    else
        hs_message_free(&reply.message);
    hs_inference_free(&inference);
    hs_request_free(&request);
}

static hs_loaded_model *pick_model(hs_bytes *input)
{
    static const char *const paths[] = {"photos/timm", "photos/encoder", "photos/yolo", "photos/detr"};
    static hs_source sources[HS_COUNT_OF(paths)];
    static hs_loaded_model models[HS_COUNT_OF(paths)];
    const size_t index = hs_take_byte(input) % HS_COUNT_OF(paths);

    if (!models[index].model)
        HS_DEMAND(hs_fuzz_load(paths[index], &sources[index], &models[index]));
    return &models[index];
}

/* A byte picks the model, and the rest is a file. */
void hs_fuzz_photo_files(hs_bytes input)
{
    hs_loaded_model *loaded = pick_model(&input);

    answer(loaded, &hs_huggingface_codec, input, HS_ALL_JSON);
}

/* A byte picks the model, one picks the codec, and one says how many bytes are not JSON. */
void hs_fuzz_photo_requests(hs_bytes input)
{
    static const hs_codec *const codecs[] = {&hs_huggingface_codec, &hs_v1_codec, &hs_oip_codec};
    hs_loaded_model *loaded = pick_model(&input);
    const hs_codec *codec = codecs[hs_take_byte(&input) % HS_COUNT_OF(codecs)];
    const size_t binary = hs_take_byte(&input);

    answer(loaded, codec, input,
           codec == &hs_oip_codec && binary > 0 && binary < input.size ? input.size - binary : HS_ALL_JSON);
}

/* A byte picks a file, for which the rest stands in. */
void hs_fuzz_photo_recipes(hs_bytes input)
{
    static const char *const files[] = {"timm/config.json",   "encoder/preprocessor_config.json",
                                        "encoder/model.json", "detr/preprocessor_config.json",
                                        "detr/config.json",   "yolo/model.onnx"};
    static hs_buffer photo;
    const char *file = files[hs_take_byte(&input) % HS_COUNT_OF(files)];
    const hs_path path = hs_path_of("photos/%s", file);
    hs_source source;
    hs_loaded_model loaded;

    HS_DEMAND(photo.data || hs_read_whole_file("photos/photo.png", 1 << 16, &photo, &(hs_error){0}) == HS_OK);
    HS_DEMAND(rename(path.text, "photos/original") == 0);
    hs_fuzz_write(path.text, input);
    if (hs_fuzz_load(hs_path_folder(path.text).text, &source, &loaded))
        answer(&loaded, &hs_huggingface_codec, (hs_bytes){photo.data, photo.length}, HS_ALL_JSON);
    hs_loaded_model_free(&loaded);
    HS_DEMAND(rename("photos/original", path.text) == 0);
}
