#include "engine/import/huggingface/config.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/import/readers/json.h"
#include "hotshape/huggingface.h"

enum {
    MOST_BYTES = 4 << 20, /* enough for tens of thousands of labels */
    MOST_SIZE = 1 << 24,  /* of any axis */
    MOST_POSITIONS = 1 << 16,
    RELATIVE_BUCKETS = 32 /* MPNet uses this many, however many its table has */
};

static const char export_advice[] =
    "export the model to ONNX, as with \"optimum-cli export onnx --model FOLDER "
    "FOLDER/onnx\", and serve that";

/* NULL if it is absent or null. */
static const hs_embedded_json *setting(const hs_embedded_json *root, const char *key)
{
    const hs_embedded_json *value = hs_embedded_json_member(root, key);

    return value && value->kind == HS_EMBEDDED_JSON_WORD && strcmp(value->text, "null") == 0 ? NULL : value;
}

/* As Python judges it. */
static bool is_set(const hs_embedded_json *value)
{
    if (value && value->kind == HS_EMBEDDED_JSON_WORD)
        return strcmp(value->text, "false") != 0 && strcmp(value->text, "0") != 0;
    return value && (value->count > 0 || value->text[0] != '\0');
}

/* Leaves *value as it is if the key is absent. */
static hs_status read_count(const hs_embedded_json *root, const char *key, int64_t least, int64_t most,
                            int64_t *value, hs_error *err)
{
    const hs_embedded_json *given = setting(root, key);

    if (given && (!hs_embedded_json_count(given, value) || *value < least || *value > most))
        return hs_fail(err, HS_INVALID, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, key,
                       least, most);
    return HS_OK;
}

static hs_status find_family(const hs_embedded_json *root, const hs_hf_family **out, hs_error *err)
{
    const hs_embedded_json *type = setting(root, "model_type");

    if (!type || type->kind != HS_EMBEDDED_JSON_STRING)
        return hs_fail(err, HS_UNSUPPORTED, "it has no \"model_type\", such as \"bert\": add that, or %s",
                       export_advice);
    for (*out = hs_hf_families; (*out)->model_type; ++*out)
        if (strcmp((*out)->model_type, type->text) == 0)
            return HS_OK;
    hs_error_set(err, HS_UNSUPPORTED,
                 "the model type \"%.80s\" is not built from safetensors; these are:", type->text);
    for (const hs_hf_family *each = hs_hf_families; each->model_type; each++)
        hs_error_append(err, "%s %s", each > hs_hf_families ? "," : "", each->model_type);
    hs_error_append(err, ". For any other, %s", export_advice);
    return HS_UNSUPPORTED;
}

/* Custom code for the tokenizer alone does not change the model. */
static bool names_model_code(const hs_embedded_json *auto_map)
{
    if (!auto_map || auto_map->kind != HS_EMBEDDED_JSON_OBJECT)
        return false;
    for (const hs_embedded_json *each = auto_map->first; each; each = each->next)
        if (strcmp(each->key, "AutoTokenizer") != 0)
            return true;
    return false;
}

static hs_status refuse_variations(const hs_embedded_json *root, hs_error *err)
{
    static const struct {
        const char *key, *meaning;
    } switches[] = {
        {"quantization_config", "quantised weights"},
        {"is_decoder", "a decoder"},
        {"is_causal", "causal attention"},
        {"add_cross_attention", "cross-attention"},
        {"pruned_heads", "pruned heads"},
    };
    const hs_embedded_json *positions = setting(root, "position_embedding_type");

    if (names_model_code(setting(root, "auto_map")))
        return hs_fail(err, HS_UNSUPPORTED,
                       "\"auto_map\" names the model's own Python code, which is never run: %s",
                       export_advice);
    for (size_t i = 0; i < HS_COUNT_OF(switches); i++)
        if (is_set(setting(root, switches[i].key)))
            return hs_fail(err, HS_UNSUPPORTED, "\"%s\" asks for %s, which is not built from safetensors: %s",
                           switches[i].key, switches[i].meaning, export_advice);
    if (positions && strcmp(positions->text, "absolute") != 0)
        return hs_fail(
            err, HS_UNSUPPORTED,
            "\"position_embedding_type\" is \"%.80s\", and only \"absolute\" is built from safetensors: %s",
            positions->text, export_advice);
    return HS_OK;
}

/* Any other class holds the bare encoder, which is what AutoModel and sentence-transformers load from it. */
static hs_status read_head(const hs_embedded_json *root, hs_hf_head *out, hs_error *err)
{
    static const struct {
        const char *pattern;
        hs_hf_head head; /* HS_HF_UNNAMED_HEAD if it is not built */
    } classes[] = {
        {"*ForSequenceClassification", HS_HF_SEQUENCE_CLASSIFIER},
        {"*ForTokenClassification", HS_HF_TOKEN_CLASSIFIER},
        {"*ForQuestionAnswering", HS_HF_QUESTION_ANSWERING},
        {"*Classification", HS_HF_UNNAMED_HEAD},
        {"*ForMultipleChoice", HS_HF_UNNAMED_HEAD},
        {"*ForNextSentencePrediction", HS_HF_UNNAMED_HEAD},
        {"*ForCausalLM", HS_HF_UNNAMED_HEAD},
        {"*LMHeadModel", HS_HF_UNNAMED_HEAD},
        {"*", HS_HF_NO_HEAD},
    };
    const hs_embedded_json *list = setting(root, "architectures");
    size_t i = 0;

    *out = HS_HF_UNNAMED_HEAD;
    if (!is_set(list))
        return HS_OK;
    if (list->kind != HS_EMBEDDED_JSON_ARRAY || list->first->kind != HS_EMBEDDED_JSON_STRING)
        return hs_fail(err, HS_INVALID, "\"architectures\" must be a list of class names");
    while (i + 1 < HS_COUNT_OF(classes) && fnmatch(classes[i].pattern, list->first->text, 0) != 0)
        i++;
    *out = classes[i].head;
    if (*out == HS_HF_UNNAMED_HEAD)
        return hs_fail(err, HS_UNSUPPORTED, "the head of \"%.80s\" is not built from safetensors: %s",
                       list->first->text, export_advice);
    return HS_OK;
}

static hs_status read_activation(const hs_embedded_json *root, hs_hf_config *config, hs_error *err)
{
    static const struct {
        const char *name;
        hs_unary kind;
    } activations[] = {
        {"gelu", HS_GELU},
        {"gelu_python", HS_GELU},
        {"gelu_new", HS_GELU_TANH},
        {"gelu_fast", HS_GELU_TANH},
        {"gelu_accurate", HS_GELU_TANH},
        {"gelu_pytorch_tanh", HS_GELU_TANH},
        {"relu", HS_RELU},
        {"silu", HS_SILU},
        {"swish", HS_SILU},
        {"mish", HS_MISH},
        {"tanh", HS_TANH},
    };
    const char *key = config->family->keys->activation;
    const hs_embedded_json *given = setting(root, key);

    for (size_t i = 0; i < HS_COUNT_OF(activations); i++) {
        config->activation = activations[i].kind;
        if (!given || strcmp(given->text, activations[i].name) == 0)
            return HS_OK;
    }
    return hs_fail(err, HS_UNSUPPORTED, "\"%s\" is \"%.80s\", which is not built from safetensors: %s", key,
                   given->text, export_advice);
}

static hs_status read_epsilon(const hs_embedded_json *root, hs_hf_config *config, hs_error *err)
{
    const char *key = config->family->keys->epsilon;
    const hs_embedded_json *given = key ? setting(root, key) : NULL;
    char *end;

    if (!given)
        return HS_OK;
    config->epsilon = strtof(given->text, &end);
    if (given->kind != HS_EMBEDDED_JSON_WORD || *end || !isfinite(config->epsilon) || config->epsilon < 0)
        return hs_fail(err, HS_INVALID, "\"%s\" must be a number that is not negative", key);
    return HS_OK;
}

static hs_status read_sizes(const hs_embedded_json *root, hs_hf_config *config, hs_error *err)
{
    const hs_hf_keys *keys = config->family->keys;
    /* The common names come last, because they also override DistilBERT's own. */
    const struct {
        const char *key;
        int64_t *value;
    } sizes[] = {
        {keys->hidden, &config->hidden},         {keys->layers, &config->layers},
        {keys->heads, &config->heads},           {keys->intermediate, &config->intermediate},
        {"hidden_size", &config->hidden},        {"num_hidden_layers", &config->layers},
        {"num_attention_heads", &config->heads}, {"vocab_size", &config->vocabulary},
    };

    for (size_t i = 0; i < HS_COUNT_OF(sizes); i++)
        HS_TRY(read_count(root, sizes[i].key, 1, MOST_SIZE, sizes[i].value, err));
    if (config->hidden % config->heads != 0)
        return hs_fail(err, HS_INVALID, "\"%s\" must be a multiple of \"%s\"", keys->hidden, keys->heads);
    return HS_OK;
}

static hs_status read_tables(const hs_embedded_json *root, hs_hf_config *config, hs_error *err)
{
    const hs_hf_family *family = config->family;

    HS_TRY(read_count(root, "max_position_embeddings", 1, MOST_POSITIONS, &config->positions, err));
    if (family->types != HS_HF_NO_TYPES)
        HS_TRY(read_count(root, "type_vocab_size", 1, MOST_SIZE, &config->types, err));
    if (family->has_relative_bias)
        HS_TRY(read_count(root, "relative_attention_num_buckets", RELATIVE_BUCKETS, MOST_SIZE,
                          &config->buckets, err));
    if (family->counts_from_pad && !family->has_fixed_pad)
        HS_TRY(read_count(root, "pad_token_id", 0, config->vocabulary - 1, &config->pad_id, err));
    /* Elsewhere it changes no answer, and some files have -1 for none. */
    if (!family->counts_from_pad && hs_embedded_json_count(setting(root, "pad_token_id"), &config->pad_id) &&
        config->pad_id >= config->vocabulary)
        config->pad_id = family->default_pad_id;
    config->takes_types = family->types == HS_HF_TYPES || config->types > 1;
    config->max_tokens = config->positions - (family->counts_from_pad ? config->pad_id + 1 : 0);
    if (config->max_tokens < 1)
        return hs_fail(err, HS_INVALID, "\"max_position_embeddings\" leaves no position after the pad id");
    return HS_OK;
}

static hs_status interpret(const hs_embedded_json *root, hs_hf_config *out, hs_error *err)
{
    const hs_embedded_json *labels = setting(root, "id2label"), *tie = setting(root, "tie_word_embeddings");
    const hs_hf_family *family;

    HS_TRY(find_family(root, &family, err));
    HS_TRY(refuse_variations(root, err));
    *out = (hs_hf_config){.family = family,
                          .hidden = 768,
                          .layers = family->default_layers,
                          .heads = 12,
                          .intermediate = 3072,
                          .vocabulary = family->default_vocabulary,
                          .positions = 512,
                          .types = family->types == HS_HF_NO_TYPES ? 0 : 2,
                          .buckets = RELATIVE_BUCKETS,
                          .labels = labels ? labels->count : 0,
                          .pad_id = family->default_pad_id,
                          .epsilon = 1e-12f,
                          .ties_embeddings = !tie || is_set(tie)};
    HS_TRY(read_head(root, &out->head, err));
    HS_TRY(read_activation(root, out, err));
    HS_TRY(read_epsilon(root, out, err));
    HS_TRY(read_sizes(root, out, err));
    return read_tables(root, out, err);
}

static hs_status check_size(size_t size, hs_error *err)
{
    return size > MOST_BYTES
               ? hs_fail(err, HS_TOO_LARGE, "it has more than the limit of %d bytes", MOST_BYTES)
               : HS_OK;
}

hs_status hs_huggingface_check_config(const char *text, size_t size, hs_error *err)
{
    hs_zone zone = {0};
    const hs_embedded_json *root;
    hs_status status = check_size(size, err);

    if (status == HS_OK)
        status = hs_embedded_json_parse_object(text, size, &zone, &root, err);
    if (status == HS_OK)
        status = interpret(root, &(hs_hf_config){0}, err);
    hs_zone_free(&zone);
    return status;
}

hs_status hs_hf_config_read(const hs_file *model, hs_hf_config *out, hs_error *err)
{
    hs_file file;
    hs_status status = hs_file_open_beside(model, "config.json", &file, err);

    if (status == HS_NOT_FOUND)
        return hs_fail(
            err, HS_INVALID,
            "a safetensors file holds weights and no graph: put the model's config.json beside it, or "
            "export the model to ONNX or ExecuTorch");
    if (status != HS_OK)
        return hs_error_prefix(err, "config.json");

    hs_zone zone = {0};
    const hs_embedded_json *root;

    status = check_size(file.size, err);
    if (status == HS_OK)
        status = hs_embedded_json_read_object(&file, 0, file.size, &zone, &root, err);
    if (status == HS_OK)
        status = interpret(root, out, err);
    hs_zone_free(&zone);
    hs_file_close(&file);
    return status == HS_OK ? HS_OK : hs_error_prefix(err, "config.json");
}
