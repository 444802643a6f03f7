/* decode.c - reads a request of Hugging Face's inference API. An option may be in "parameters" or beside
 * "inputs", since the clients differ from task to task. */
#include "api/huggingface/codec.h"
#include "api/text/decoder.h"

enum {
    MAX_IGNORED_LABELS = 256,
};

static hs_status read_max_length(hs_text_decoder *decoder, hs_json_view value)
{
    return hs_read_positive(decoder, value, &decoder->request->max_tokens);
}

/* "options" asks for a cache or to wait for the model. */
/* clang-format off */
#define COMMON_FIELDS                                       \
    {"inputs", hs_keep_inputs},                             \
    {"parameters", hs_read_fields},                         \
    {"options", NULL},                                      \
    {"model", hs_check_model_field},                        \
    {"truncate", hs_read_truncate},                         \
    {"truncation", hs_read_truncate},                       \
    {"truncation_direction", hs_read_truncation_direction}, \
    {"max_length", read_max_length}
/* clang-format on */

/* Reads an object that holds inputs. Its parts become the `query` and the `inputs` of *out. */
static hs_status read_parts(const hs_text_decoder *decoder, hs_json_view object, hs_names fields,
                            hs_text_decoder *out)
{
    *out = (hs_text_decoder){
        .request = decoder->request, .model = decoder->model, .err = decoder->err, .fields = fields};
    return hs_read_fields(out, object);
}

static const hs_text_field similarity_fields[] = {{"source_sentence", hs_keep_query},
                                                  {"sentences", hs_keep_inputs}};

/* Gives a pair for each of the sentences. */
static hs_status read_sentences(hs_text_decoder *decoder)
{
    hs_text_decoder parts;

    if (read_parts(decoder, decoder->inputs, HS_TEXT_FIELDS(similarity_fields), &parts) != HS_OK)
        return hs_error_prefix(decoder->err, "inputs");
    decoder->request->form.is_similarity = true;
    return hs_read_passages(&parts, "source_sentence", "sentences", hs_read_text_input);
}

/* feature-extraction, and sentence-similarity */

static hs_status check_encoding_format(hs_text_decoder *decoder, hs_json_view value)
{
    return hs_read_keyword(decoder, value, (const char *const[]){"float"}, 1, &(int){0});
}

static const hs_text_field embedding_fields[] = {
    COMMON_FIELDS,
    {"normalize", hs_read_normalize},
    {"dimensions", hs_read_dimensions},
    {"prompt_name", hs_read_prompt_name},
    {"encoding_format", check_encoding_format},
};

/* The source is embedded once, after the sentences, so that each of those keeps its index. */
static hs_status read_similarity(hs_text_decoder *decoder)
{
    hs_text_request *request = decoder->request;

    HS_TRY(read_sentences(decoder));

    const hs_text_input *pairs = request->inputs;
    const size_t count = request->count;

    HS_TRY(hs_begin_inputs(decoder, "sentences", count + 1));
    for (size_t i = 0; i < count; i++)
        request->inputs[i].text = pairs[i].pair;
    request->inputs[count].text = pairs->text;
    request->norm = HS_NORM_ALWAYS;
    return HS_OK;
}

static hs_status read_embedding_inputs(hs_text_decoder *decoder)
{
    return hs_json_view_kind(decoder->inputs) == HS_JSON_OBJECT
               ? read_similarity(decoder)
               : hs_read_inputs(decoder, "inputs", hs_read_text_input);
}

/* text-classification and text-ranking */

static hs_status read_function(hs_text_decoder *decoder, hs_json_view value)
{
    int function = 0;

    HS_TRY(hs_read_keyword(decoder, value, hs_score_function_names, HS_SCORE_FUNCTION_COUNT, &function));
    decoder->request->score_function = (hs_score_function)function;
    return HS_OK;
}

#define SCORE_FIELDS                                                                                         \
    COMMON_FIELDS, {"top_k", hs_read_top}, {"function_to_apply", read_function},                             \
    {                                                                                                        \
        "raw_scores", hs_read_raw_scores                                                                     \
    }

static const hs_text_field classification_fields[] = {SCORE_FIELDS};
static const hs_text_field ranking_fields[] = {
    SCORE_FIELDS,
    {"query", hs_keep_query},
    {"texts", hs_keep_inputs},
    {"return_text", hs_read_return_text},
};

static hs_status read_classified(hs_text_decoder *decoder, hs_json_view value, hs_text_input *out)
{
    static const hs_text_field fields[] = {{"text", hs_keep_query}, {"text_pair", hs_keep_inputs}};
    hs_text_decoder parts;

    if (hs_json_view_kind(value) != HS_JSON_OBJECT)
        return hs_read_pair_input(decoder, value, out);
    HS_TRY(read_parts(decoder, value, HS_TEXT_FIELDS(fields), &parts));
    if (hs_read_utf8(decoder, parts.query, &out->text) != HS_OK)
        return hs_error_prefix(decoder->err, "\"text\"");
    if (parts.inputs.at && hs_read_utf8(decoder, parts.inputs, &out->pair) != HS_OK)
        return hs_error_prefix(decoder->err, "\"text_pair\"");
    return HS_OK;
}

static hs_status read_classification_inputs(hs_text_decoder *decoder)
{
    return hs_read_inputs(decoder, "inputs", read_classified);
}

static bool inputs_have(const hs_text_decoder *decoder, const char *key)
{
    return hs_json_view_kind(decoder->inputs) == HS_JSON_OBJECT &&
           hs_json_view_field(decoder->inputs, key).at;
}

/* A query and its texts may be in "inputs" or in place of it. Pairs are answered as a classifier's are. */
static hs_status read_ranking_inputs(hs_text_decoder *decoder)
{
    static const hs_text_field fields[] = {{"query", hs_keep_query}, {"texts", hs_keep_inputs}};
    hs_text_decoder parts = *decoder;

    if (inputs_have(decoder, "source_sentence"))
        return read_sentences(decoder);
    if (!decoder->query.at && !inputs_have(decoder, "query"))
        return read_classification_inputs(decoder);
    if (!decoder->query.at && read_parts(decoder, decoder->inputs, HS_TEXT_FIELDS(fields), &parts) != HS_OK)
        return hs_error_prefix(decoder->err, "inputs");
    HS_TRY(hs_read_passages(&parts, "query", "texts", hs_read_text_input));
    decoder->request->action = HS_TEXT_RANK;
    return HS_OK;
}

/* token-classification */

static hs_status read_strategy(hs_text_decoder *decoder, hs_json_view value)
{
    static const char *const strategies[] = {[HS_GROUP_SIMPLE] = "simple",
                                             [HS_GROUP_NONE] = "none",
                                             [HS_GROUP_FIRST] = "first",
                                             [HS_GROUP_AVERAGE] = "average",
                                             [HS_GROUP_MAX] = "max"};
    int strategy = 0;

    HS_TRY(hs_read_keyword(decoder, value, strategies, HS_COUNT_OF(strategies), &strategy));
    decoder->request->grouping = (hs_entity_grouping)strategy;
    return HS_OK;
}

static hs_status read_ignored_labels(hs_text_decoder *decoder, hs_json_view value)
{
    hs_text_answer_form *form = &decoder->request->form;

    if (hs_json_view_kind(value) != HS_JSON_LIST)
        return hs_json_view_mismatch(value, "a list of labels", decoder->err);

    const size_t count = hs_json_view_count(value);
    hs_cursor items = hs_json_view_enter(value);

    if (count > MAX_IGNORED_LABELS)
        return hs_fail(decoder->err, HS_INVALID, "it has %zu labels, over the limit of %d", count,
                       MAX_IGNORED_LABELS);
    form->ignored_labels = hs_text_request_allocate(decoder->request, count, sizeof *form->ignored_labels);
    if (!form->ignored_labels)
        return hs_out_of_memory(decoder->err);
    for (hs_json_view each; hs_json_view_next(&items, &each);)
        HS_TRY(hs_read_utf8(decoder, each, &form->ignored_labels[form->ignored_count++]));
    return HS_OK;
}

static const hs_text_field tagging_fields[] = {
    COMMON_FIELDS,
    {"aggregation_strategy", read_strategy},
    {"ignore_labels", read_ignored_labels},
};

static hs_status read_tagging_inputs(hs_text_decoder *decoder)
{
    return hs_read_inputs(decoder, "inputs", hs_read_text_input);
}

static bool is_media(hs_request_body body)
{
    const hs_format *format = hs_find_format(body.bytes, HS_MIN(body.length, HS_FORMAT_HEAD_BYTES));

    return format && format->kind == HS_FORMAT_MEDIA;
}

hs_status hs_huggingface_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                                hs_error *err)
{
    /* A model with no task then says what it lacks for photos, and not for texts. */
    if (model->task.takes_photos || (!model->task.kind && is_media(body)))
        return hs_huggingface_decode_photos(request, model, body, err);
    switch (model->task.kind) {
    case HS_TEXT_RANKING:
        return hs_text_decode(request, model, body, HS_TEXT_CLASSIFY, HS_TEXT_FIELDS(ranking_fields),
                              read_ranking_inputs, err);
    case HS_TEXT_CLASSIFICATION:
        return hs_text_decode(request, model, body, HS_TEXT_CLASSIFY, HS_TEXT_FIELDS(classification_fields),
                              read_classification_inputs, err);
    case HS_TOKEN_CLASSIFICATION:
        return hs_text_decode(request, model, body, HS_TEXT_TAG, HS_TEXT_FIELDS(tagging_fields),
                              read_tagging_inputs, err);
    default: /* a model with no task is refused there */
        return hs_text_decode(request, model, body, HS_TEXT_EMBED, HS_TEXT_FIELDS(embedding_fields),
                              read_embedding_inputs, err);
    }
}
