#include "daemon/pipelines/text/recipe.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "api/base/names.h"
#include "daemon/pipelines/classes.h"

#define LIBRARY_FILE "config_sentence_transformers.json"

struct reading {
    hs_text_recipe *recipe;
    const hs_model_folder *folder;
    const hs_model_settings *settings;
    json_t *modules, *library, *config; /* modules.json, LIBRARY_FILE and config.json; each may be NULL */
    bool is_cross_encoder;
    hs_error *err;
};

/* The result is borrowed from the recipe. */
static hs_status read_file(const struct reading *r, const char *subfolder, const char *file, json_type type,
                           json_t **out)
{
    HS_TRY(hs_model_folder_read(r->folder, hs_model_folder_join(subfolder, file).text, type, out, r->err));
    if (*out && json_array_append_new(r->recipe->files, *out) != 0)
        return hs_out_of_memory(r->err);
    return HS_OK;
}

static hs_status blame(const struct reading *r, const char *file)
{
    return hs_error_prefix(r->err, "%s", hs_model_folder_join(r->recipe->transformer, file).text);
}

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    return name && hs_names_have(HS_NAMES("name", names, count), name, &(int){0});
}

/* modules.json */

static hs_status read_module(const struct reading *r, size_t index, const char **out_class,
                             const char **out_subfolder)
{
    const json_t *module = json_array_get(r->modules, index);
    const char *type = hs_json_name(json_object_get(module, "type")),
               *path = hs_json_name(json_object_get(module, "path"));

    if (!type || !path)
        return hs_fail(r->err, HS_INVALID, "modules.json: stage %zu needs a \"type\" and a \"path\"", index);
    if (*path == '/' || strstr(path, ".."))
        return hs_fail(r->err, HS_INVALID, "modules.json: the path \"%.200s\" leaves the model's folder",
                       path);
    /* A model's own Python may give a class a usual name and other behaviour. */
    if (fnmatch("sentence_transformers.*", type, 0) != 0)
        return hs_fail(
            r->err, HS_UNSUPPORTED,
            "modules.json: the stage %.200s is not one of sentence-transformers', and a model's own "
            "code is never run",
            type);
    *out_class = hs_python_class_name(type);
    *out_subfolder = path;
    return HS_OK;
}

static hs_status find_transformer(const struct reading *r)
{
    const char *name, *subfolder;

    if (!r->modules)
        return HS_OK;
    HS_TRY(read_module(r, 0, &name, &subfolder));
    if (strcmp(name, "Transformer") != 0)
        return hs_fail(r->err, HS_UNSUPPORTED,
                       "modules.json: the stage %.200s is not supported; the first must be a Transformer",
                       name);
    r->recipe->transformer = subfolder;
    return HS_OK;
}

static hs_status read_pooling(const struct reading *r, const char *subfolder)
{
    const hs_path file = hs_model_folder_join(subfolder, "config.json");
    json_t *config;

    HS_TRY(read_file(r, "", file.text, JSON_OBJECT, &config));
    if (config && hs_text_pooling_read(config, &r->recipe->pooling, r->err) != HS_OK)
        return hs_error_prefix(r->err, "%s", file.text);
    return HS_OK;
}

static hs_status read_stages(const struct reading *r)
{
    hs_text_recipe *recipe = r->recipe;
    const char *name, *subfolder;

    for (size_t i = 1; i < json_array_size(r->modules); i++) {
        HS_TRY(read_module(r, i, &name, &subfolder));
        if (recipe->task != HS_FEATURE_EXTRACTION)
            return hs_fail(r->err, HS_UNSUPPORTED, "modules.json: the stage %.200s is not supported for %s",
                           name, hs_model_task_names[recipe->task]);
        if (i == 1 && strcmp(name, "Pooling") != 0)
            return hs_fail(r->err, HS_UNSUPPORTED,
                           "modules.json: the stage %.200s is not supported before the pooling", name);
        HS_TRY(i == 1 ? read_pooling(r, subfolder)
                      : hs_text_stages_add(&recipe->stages, r->folder, name, subfolder, r->err));
    }
    return r->settings->pooling ? hs_text_pooling_choose(&recipe->pooling, r->settings->pooling, r->err)
                                : HS_OK;
}

/* config_sentence_transformers.json */

hs_status hs_text_recipe_prompt(const hs_text_recipe *recipe, const char *name, const char **out,
                                hs_error *err)
{
    const json_t *prompt = name ? json_object_get(recipe->prompts, name) : NULL;
    const char *key, *separator = "; its prompts are ";
    json_t *each;

    *out = name ? json_string_value(prompt) : recipe->default_prompt;
    *out = *out ? *out : "";
    /* The library gives every embedding model these two, empty unless the folder fills them. */
    if (!name || prompt ||
        (recipe->task == HS_FEATURE_EXTRACTION &&
         (strcmp(name, "query") == 0 || strcmp(name, "document") == 0)))
        return HS_OK;
    hs_error_set(err, HS_INVALID, "the model has no prompt named \"%.200s\"", name);
    json_object_foreach (recipe->prompts, key, each) {
        hs_error_append(err, "%s\"%.100s\"", separator, key);
        separator = ", ";
    }
    return HS_INVALID;
}

static hs_status read_library(struct reading *r)
{
    hs_text_recipe *recipe = r->recipe;
    const char *kind = "SentenceTransformer", *key;
    json_t *prompt;

    HS_TRY(hs_json_field_name(r->library, "model_type", &kind, r->err));
    r->is_cross_encoder = strcmp(kind, "CrossEncoder") == 0;
    if (!r->is_cross_encoder && strcmp(kind, "SentenceTransformer") != 0)
        return hs_fail(r->err, HS_UNSUPPORTED,
                       "a %.200s is not supported, only a SentenceTransformer or a CrossEncoder", kind);
    recipe->prompts = hs_json_field(r->library, "prompts");
    if (recipe->prompts && !json_is_object(recipe->prompts))
        return hs_json_bad_field(r->err, "prompts", "an object of strings", recipe->prompts);
    json_object_foreach (recipe->prompts, key, prompt) {
        if (!json_is_string(prompt) && !json_is_null(prompt))
            return hs_json_bad_field(r->err, "prompts", "a string for each prompt", prompt);
    }
    return hs_json_field_count(r->library, "truncate_dim", INT32_MAX, &recipe->kept_dimensions, r->err);
}

static hs_status read_default_prompt(const struct reading *r)
{
    const char *name = NULL, *text;

    HS_TRY(hs_json_field_name(r->library, "default_prompt_name", &name, r->err));
    if (hs_text_recipe_prompt(r->recipe, name, &text, r->err) != HS_OK)
        return hs_error_prefix(r->err, "\"default_prompt_name\"");
    r->recipe->default_prompt = text;
    return HS_OK;
}

/* config.json */

static hs_status read_labels(const struct reading *r)
{
    hs_text_recipe *recipe = r->recipe;
    json_t *names;
    const hs_status status = hs_read_class_names(r->config, &names, r->err);

    if (names && json_array_append_new(recipe->files, names) != 0)
        return hs_out_of_memory(r->err);
    HS_TRY(status);
    recipe->label_count = json_array_size(names);
    return hs_tabulate_labels(names, &recipe->labels, r->err);
}

static hs_status read_rank_function(const struct reading *r)
{
    const char *path = NULL;

    /* Each release of the library has had its own place for this. The newest wins. */
    HS_TRY(hs_json_field_name(r->config, "sbert_ce_default_activation_function", &path, r->err));
    HS_TRY(hs_json_field_name(json_object_get(r->config, "sentence_transformers"), "activation_fn", &path,
                              r->err));
    HS_TRY(hs_json_field_name(r->library, "activation_fn", &path, r->err));
    if (!path || fnmatch("torch.*.Sigmoid", path, 0) == 0)
        r->recipe->rank_function = HS_SCORE_SIGMOID;
    else if (fnmatch("torch.*.Identity", path, 0) == 0)
        r->recipe->rank_function = HS_SCORE_LOGITS;
    else if (r->recipe->task == HS_TEXT_RANKING)
        return hs_fail(r->err, HS_UNSUPPORTED, "the activation function %.200s is not supported", path);
    return HS_OK;
}

static hs_status read_classifier(const struct reading *r)
{
    hs_text_recipe *recipe = r->recipe;

    HS_TRY(read_labels(r));
    if (recipe->task == HS_TEXT_CLASSIFICATION && recipe->label_count == 1 && !r->settings->task)
        recipe->task = HS_TEXT_RANKING;
    if (recipe->task == HS_TEXT_RANKING && recipe->label_count != 1)
        return hs_fail(r->err, HS_INVALID, "the task \"text-ranking\" needs one label, but the model has %zu",
                       recipe->label_count);
    HS_TRY(hs_read_score_function(r->config, recipe->label_count, &recipe->classify_function, r->err));
    return read_rank_function(r);
}

static hs_model_task choose_task(const struct reading *r)
{
    const char *architecture = hs_json_name(json_array_get(json_object_get(r->config, "architectures"), 0));

    if (r->settings->task)
        return r->settings->task;
    if (r->settings->pooling || (r->modules && !r->is_cross_encoder))
        return HS_FEATURE_EXTRACTION;
    if (r->is_cross_encoder || (architecture && fnmatch("*ForSequenceClassification", architecture, 0) == 0))
        return HS_TEXT_CLASSIFICATION;
    return architecture && fnmatch("*ForTokenClassification", architecture, 0) == 0 ? HS_TOKEN_CLASSIFICATION
                                                                                    : HS_FEATURE_EXTRACTION;
}

/* A length, or 0. The libraries write "no limit" as -1 or as a huge number. */
static size_t length_at(const json_t *object, const char *key)
{
    const double length = json_number_value(json_object_get(object, key));

    return length >= 1 && length <= HS_MAX_TEXT_TOKENS ? (size_t)length : 0;
}

static hs_status read_config(const struct reading *r)
{
    static const char *const count_from_padding[] = {
        "roberta",    "xlm-roberta",   "xlm-roberta-xl", "camembert", "mpnet",
        "longformer", "data2vec-text", "ibert",          "xmod",      "roberta-prelayernorm"};
    hs_text_recipe *recipe = r->recipe;
    const json_t *pad = json_object_get(r->config, "pad_token_id");
    const size_t positions =
        HS_MAX(length_at(r->config, "max_position_embeddings"), length_at(r->config, "n_positions"));

    if (is_one_of(hs_json_name(json_object_get(r->config, "model_type")), count_from_padding,
                  HS_COUNT_OF(count_from_padding)))
        recipe->first_position = (json_is_number(pad) ? length_at(r->config, "pad_token_id") : 1) + 1;
    recipe->positions = positions - HS_MIN(positions, recipe->first_position);
    HS_TRY(hs_json_field_count(r->config, "vocab_size", INT32_MAX, &recipe->vocabulary, r->err));
    return recipe->task == HS_FEATURE_EXTRACTION ? HS_OK : read_classifier(r);
}

/* The tokenizer's and the Transformer stage's settings */

static bool lists_types(const json_t *input_names)
{
    for (size_t i = 0; i < json_array_size(input_names); i++)
        if (is_one_of(hs_json_name(json_array_get(input_names, i)), &(const char *){"token_type_ids"}, 1))
            return true;
    return !json_is_array(input_names);
}

static hs_status read_tokenizer_config(const struct reading *r)
{
    hs_text_recipe *recipe = r->recipe;
    const char *side = "right";
    json_t *config;

    HS_TRY(read_file(r, recipe->transformer, "tokenizer_config.json", JSON_OBJECT, &config));
    if (hs_json_field_name(config, "truncation_side", &side, r->err) != HS_OK)
        return blame(r, "tokenizer_config.json");
    recipe->omits_types = json_number_value(json_object_get(r->config, "type_vocab_size")) == 1 ||
                          !lists_types(json_object_get(config, "model_input_names"));
    recipe->cuts_left = strcmp(side, "left") == 0;
    recipe->max_tokens =
        length_at(config, hs_json_field(config, "model_max_length") ? "model_max_length" : "max_len");
    return HS_OK;
}

/* Newer releases can save options that change which tokens the model sees, or which of its outputs is used.
 */
static hs_status check_transformer(const struct reading *r, json_t *config)
{
    static const char *const tasks[] = {"feature-extraction", "sequence-classification"},
                             *const outputs[] = {"last_hidden_state", "logits"};
    const json_t *modalities = hs_json_field(config, "modality_config");
    const char *task = tasks[0], *output = outputs[0];

    HS_TRY(hs_json_field_name(config, "transformer_task", &task, r->err));
    HS_TRY(hs_json_field_name(json_object_get(modalities, "text"), "method_output_name", &output, r->err));
    if (!is_one_of(task, tasks, HS_COUNT_OF(tasks)))
        return hs_fail(r->err, HS_UNSUPPORTED, "the \"transformer_task\" \"%.200s\" is not supported", task);
    if (!is_one_of(output, outputs, HS_COUNT_OF(outputs)))
        return hs_fail(r->err, HS_UNSUPPORTED, "the \"method_output_name\" \"%.200s\" is not supported",
                       output);
    if (json_object_get(modalities, "message"))
        return hs_fail(r->err, HS_UNSUPPORTED,
                       "the model puts texts in a chat template, which is not supported");
    if (json_object_size(hs_json_field(config, "processing_kwargs")) > 0)
        return hs_fail(r->err, HS_UNSUPPORTED, "\"processing_kwargs\" is not supported");
    return hs_json_field_flag(config, "do_lower_case", &r->recipe->lowercases, r->err);
}

static hs_status read_transformer_config(const struct reading *r)
{
    static const char *const families[] = {"bert",   "roberta",     "distilbert", "camembert",
                                           "albert", "xlm-roberta", "xlnet"};
    json_t *config = NULL;

    for (size_t i = 0; r->modules && !config && i < HS_COUNT_OF(families); i++) {
        const hs_path file = hs_path_of("sentence_%s_config.json", families[i]);

        HS_TRY(read_file(r, r->recipe->transformer, file.text, JSON_OBJECT, &config));
        if (check_transformer(r, config) != HS_OK)
            return blame(r, file.text);
    }
    if (length_at(config, "max_seq_length") > 0)
        r->recipe->max_tokens = length_at(config, "max_seq_length");
    return HS_OK;
}

static hs_status read_length(const struct reading *r)
{
    hs_text_recipe *recipe = r->recipe;

    HS_TRY(read_tokenizer_config(r));
    HS_TRY(read_transformer_config(r));
    if (recipe->positions > 0 && (recipe->max_tokens == 0 || recipe->max_tokens > recipe->positions))
        recipe->max_tokens = recipe->positions;
    if (recipe->positions > 0 && r->settings->max_tokens > recipe->positions)
        return hs_fail(r->err, HS_INVALID, "\"max_tokens\" is %zu, but the model has positions for only %zu",
                       r->settings->max_tokens, recipe->positions);
    if (r->settings->max_tokens > 0)
        recipe->max_tokens = r->settings->max_tokens;
    return HS_OK;
}

hs_status hs_text_recipe_read(hs_text_recipe *recipe, const hs_model_folder *folder,
                              const hs_model_settings *settings, hs_error *err)
{
    struct reading r = {.recipe = recipe, .folder = folder, .settings = settings, .err = err};

    *recipe = (hs_text_recipe){.transformer = "", .files = json_array()};
    if (!recipe->files)
        return hs_out_of_memory(err);
    HS_TRY(read_file(&r, "", LIBRARY_FILE, JSON_OBJECT, &r.library));
    if (read_library(&r) != HS_OK)
        return hs_error_prefix(err, LIBRARY_FILE);
    HS_TRY(read_file(&r, "", "modules.json", JSON_ARRAY, &r.modules));
    HS_TRY(find_transformer(&r));
    HS_TRY(read_file(&r, recipe->transformer, "config.json", JSON_OBJECT, &r.config));
    recipe->task = choose_task(&r);
    if (read_config(&r) != HS_OK)
        return blame(&r, "config.json");
    if (read_default_prompt(&r) != HS_OK)
        return hs_error_prefix(err, LIBRARY_FILE);
    HS_TRY(read_stages(&r));
    return read_length(&r);
}

void hs_text_recipe_free(hs_text_recipe *recipe)
{
    hs_text_stages_free(&recipe->stages);
    free(recipe->labels);
    json_decref(recipe->files);
    *recipe = (hs_text_recipe){0};
}
