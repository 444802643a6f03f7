#include "daemon/pipelines/text/text_model.h"

#include <stdlib.h>

#include "daemon/system/log.h"
#include "hotshape/huggingface.h"

bool hs_settings_ask_for_texts(const hs_model_settings *settings)
{
    return !hs_settings_ask_for_photos(settings) &&
           (settings->task || settings->pooling || settings->max_tokens || settings->accept_token_ids);
}

static bool is_checkpoint(const hs_loaded_model *loaded)
{
    return strcmp(hs_model_signature(loaded->model)->platform, HS_HUGGINGFACE_PLATFORM) == 0;
}

static bool has_sign_of_text(const hs_model_folder *folder)
{
    return hs_model_folder_has(folder, "modules.json") || hs_model_folder_has(folder, "tokenizer.json") ||
           hs_model_folder_has(folder, "vocab.txt") || hs_model_folder_has(folder, "tokenizer_config.json");
}

static void will_read(void *watch, const char *path)
{
    hs_watch_add(watch, path);
}

static hs_status load_tokenizer(hs_text_model *model, const hs_model_folder *folder, hs_error *err)
{
    const hs_text_recipe *recipe = &model->recipe;
    const hs_tokenizer_options options = {.model_path = folder->model_file,
                                          .observer = {.will_read = will_read, .context = folder->watch},
                                          .lowercases = recipe->lowercases};
    const hs_path path = hs_path_of("%s/%s", folder->path, recipe->transformer);
    hs_path real;

    if (*recipe->transformer && hs_resolve_beside(folder->path, NULL, path.text, real.text, err) != HS_OK)
        return hs_error_prefix(err, "%s", recipe->transformer);
    HS_TRY(hs_tokenizer_load(path.text, &options, &model->tokenizer, err));

    const size_t specials =
        hs_tokenizer_describe(model->tokenizer)->special_count[recipe->task == HS_TEXT_RANKING];

    if (recipe->max_tokens <= specials)
        return hs_fail(err, HS_INVALID,
                       "a \"max_tokens\" of %zu leaves no room beside the %zu special tokens",
                       recipe->max_tokens, specials);
    return HS_OK;
}

static hs_status measure_output(hs_text_model *model, hs_error *err)
{
    hs_text_recipe *recipe = &model->recipe;
    const hs_text_backend *backend = model->backend;

    if (recipe->task != HS_FEATURE_EXTRACTION && backend->width != recipe->label_count)
        return hs_fail(err, HS_INVALID, "the model gives %zu scores, but config.json has %zu labels",
                       backend->width, recipe->label_count);
    if (backend->pools_itself && recipe->pooling.excludes_prompt)
        return hs_fail(err, HS_UNSUPPORTED,
                       "the export pools every token, but the folder says to leave the prompt out");
    if (backend->pools_itself)
        hs_text_stages_free(&recipe->stages);
    model->staged_width = backend->width * (backend->pools_itself ? 1 : recipe->pooling.count);
    return hs_text_stages_measure(&recipe->stages, &model->staged_width, &model->widest, err);
}

static hs_status ignore_output(const hs_token_sequence *sequence, const float *rows, hs_error *err)
{
    (void)sequence, (void)rows, (void)err;
    return HS_OK;
}

/* The first compile packs the weights, which takes far longer than any later one. */
static hs_status warm_up(hs_text_model *model, const hs_runner *runner, hs_error *err)
{
    static const char text[] = "A few words to begin with.";
    int32_t ids[16];
    const hs_encode_options options = {.max_tokens = HS_MIN(HS_COUNT_OF(ids), model->recipe.max_tokens)};
    hs_encoding encoding = {0};
    const hs_status status = hs_tokenizer_encode(model->tokenizer, (hs_utf8){text, sizeof text - 1},
                                                 (hs_utf8){0}, &options, &encoding, err);
    const hs_token_sequence sequence = {.ids = ids, .length = encoding.count};

    for (size_t i = 0; status == HS_OK && i < encoding.count; i++)
        ids[i] = encoding.tokens[i].id;
    hs_encoding_free(&encoding);
    if (status != HS_OK || sequence.length == 0)
        return status;
    if (model->backend->run(model->backend, &(const hs_token_sequence *){&sequence}, 1, runner, ignore_output,
                            &(hs_pack_record){0}, err) != HS_OK)
        return hs_error_prefix(err, "warming up with a text");
    return HS_OK;
}

/* `out_is_unsaid` is set if nothing is wrong, and the folder only lacks a recipe. */
static hs_status open_model(hs_text_model *model, hs_loaded_model *loaded, const hs_text_setup *setup,
                            bool *out_is_unsaid, hs_error *err)
{
    const hs_text_recipe *recipe = &model->recipe;

    HS_TRY(hs_text_recipe_read(&model->recipe, &setup->folder, &loaded->settings, err));
    *out_is_unsaid = recipe->task == HS_FEATURE_EXTRACTION && recipe->pooling.count == 0 &&
                     !hs_export_pools_itself(loaded);
    if (*out_is_unsaid)
        return hs_fail(
            err, HS_UNSUPPORTED,
            "its folder does not say how to pool the tokens' vectors; add \"pooling\" to its settings, "
            "as \"mean\", \"cls\", \"max\" or \"last\", whichever the model was trained with");
    if (recipe->max_tokens == 0)
        return hs_fail(err, HS_UNSUPPORTED,
                       "its folder does not say how long a text may be; add \"max_tokens\" to its settings");
    HS_TRY(load_tokenizer(model, &setup->folder, err));
    /* No delegate takes the attention of a packed method. */
    HS_TRY(
        is_checkpoint(loaded) && !setup->options->forbids_fallback
            ? hs_packed_backend_open(recipe, setup->folder.model_file, setup->options, &model->backend, err)
            : hs_padded_backend_open(recipe, loaded, &model->backend, err));
    HS_TRY(measure_output(model, err));
    return setup->warmer ? warm_up(model, setup->warmer, err) : HS_OK;
}

static hs_task_metadata describe(const hs_text_model *model)
{
    const hs_text_recipe *recipe = &model->recipe;
    hs_task_metadata task = {.kind = recipe->task,
                             .max_tokens = recipe->max_tokens,
                             .labels = recipe->labels,
                             .label_count = recipe->label_count};

    if (recipe->task == HS_FEATURE_EXTRACTION) {
        task.dimensions =
            HS_MIN(model->staged_width, recipe->kept_dimensions ? recipe->kept_dimensions : SIZE_MAX);
        task.pooling = model->backend->pools_itself ? "model" : recipe->pooling.name;
    }
    return task;
}

static void close_model(hs_text_model *model)
{
    if (model->backend)
        model->backend->close(model->backend);
    hs_tokenizer_free(model->tokenizer);
    hs_text_recipe_free(&model->recipe);
    free(model->refusal);
    *model = (hs_text_model){0};
}

static bool fails_load(const hs_loaded_model *loaded, const hs_text_setup *setup, hs_status status)
{
    const bool is_cancelled = setup->warmer && setup->warmer->cancel && *setup->warmer->cancel;

    if (status == HS_NO_MEMORY || is_cancelled || hs_settings_ask_for_texts(&loaded->settings))
        return true;
    /* A reload that meets a damaged file then leaves the old model serving. */
    return is_checkpoint(loaded) && status != HS_UNSUPPORTED && status != HS_NOT_FOUND;
}

hs_status hs_text_model_load(hs_loaded_model *loaded, const hs_text_setup *setup, hs_error *err)
{
    if (!is_checkpoint(loaded) && !hs_settings_ask_for_texts(&loaded->settings) &&
        !has_sign_of_text(&setup->folder))
        return HS_OK;

    hs_text_model *model = loaded->text = calloc(1, sizeof *model);
    bool is_unsaid = false;

    if (!model)
        return hs_out_of_memory(err);

    const hs_status status = open_model(model, loaded, setup, &is_unsaid, err);

    if (status == HS_OK) {
        loaded->packed_model = model->backend->own_model;
        loaded->metadata.task = describe(model);
        return HS_OK;
    }
    if (fails_load(loaded, setup, status))
        return status;
    close_model(model);
    loaded->metadata.task.refusal = model->refusal = strdup(err->message);
    hs_log(is_unsaid && !is_checkpoint(loaded) ? HS_LOG_INFO : HS_LOG_WARNING,
           "model \"%s\" takes tensors, but no texts: %s", loaded->metadata.id.name, err->message);
    return model->refusal ? HS_OK : hs_out_of_memory(err);
}

void hs_text_model_free(hs_text_model *model)
{
    if (model)
        close_model(model);
    free(model);
}

size_t hs_text_model_bytes(const hs_text_model *model)
{
    if (!model || !model->backend)
        return 0;

    const hs_text_stages *stages = &model->recipe.stages;
    size_t bytes = hs_tokenizer_describe(model->tokenizer)->bytes;

    for (size_t i = 0; i < stages->count; i++)
        bytes += hs_tensor_list_bytes(&stages->at[i].weights);
    return bytes + (model->backend->own_model ? hs_model_graph_bytes(model->backend->own_model) : 0);
}
