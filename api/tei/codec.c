#include "api/tei/codec.h"

#include "api/text/decoder.h"
#include "api/text/encoder.h"

/* /embed */

static hs_status read_embed_inputs(hs_text_decoder *decoder)
{
    if (decoder->request->norm == HS_NORM_AS_MODEL)
        decoder->request->norm = HS_NORM_ALWAYS;
    return hs_read_texts_or_ids(decoder, "inputs");
}

static hs_status decode_embed(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                              hs_error *err)
{
    static const hs_text_field fields[] = {
        {"inputs", hs_keep_inputs},         {"normalize", hs_read_normalize},
        {"dimensions", hs_read_dimensions}, {"prompt_name", hs_read_prompt_name},
        {"truncate", hs_read_truncate},     {"truncation_direction", hs_read_truncation_direction},
        {"model", hs_check_model_field},
    };

    return hs_text_decode(request, model, body, HS_TEXT_EMBED, HS_TEXT_FIELDS(fields), read_embed_inputs,
                          err);
}

/* /rerank and /predict */

/* A reranker's score is between 0 and 1 here, even where its own library gives logits. */
static void choose_score_function(hs_text_decoder *decoder)
{
    if (decoder->request->score_function == HS_SCORE_AS_MODEL && decoder->model->task.kind == HS_TEXT_RANKING)
        decoder->request->score_function = HS_SCORE_SIGMOID;
}

static hs_status read_rerank_inputs(hs_text_decoder *decoder)
{
    choose_score_function(decoder);
    return hs_read_passages(decoder, "query", "texts", hs_read_text_input);
}

static hs_status decode_rerank(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                               hs_error *err)
{
    static const hs_text_field fields[] = {
        {"query", hs_keep_query},           {"texts", hs_keep_inputs},
        {"raw_scores", hs_read_raw_scores}, {"return_text", hs_read_return_text},
        {"truncate", hs_read_truncate},     {"truncation_direction", hs_read_truncation_direction},
        {"model", hs_check_model_field},
    };

    return hs_text_decode(request, model, body, HS_TEXT_RANK, HS_TEXT_FIELDS(fields), read_rerank_inputs,
                          err);
}

/* ["a", "b"] is one pair, and [["a"], ["b"]] is two texts. */
static hs_status read_predict_inputs(hs_text_decoder *decoder)
{
    choose_score_function(decoder);
    if (hs_json_view_kind(decoder->inputs) == HS_JSON_LIST &&
        hs_json_view_kind(hs_json_view_first(decoder->inputs)) == HS_JSON_STRING)
        return hs_read_one_input(decoder, "inputs", hs_read_pair_input);
    return hs_read_inputs(decoder, "inputs", hs_read_pair_input);
}

static hs_status decode_predict(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                                hs_error *err)
{
    static const hs_text_field fields[] = {
        {"inputs", hs_keep_inputs},      {"raw_scores", hs_read_raw_scores},
        {"truncate", hs_read_truncate},  {"truncation_direction", hs_read_truncation_direction},
        {"model", hs_check_model_field},
    };

    return hs_text_decode(request, model, body, HS_TEXT_CLASSIFY, HS_TEXT_FIELDS(fields), read_predict_inputs,
                          err);
}

/* /tokenize */

static hs_status read_add_special_tokens(hs_text_decoder *decoder, hs_json_view value)
{
    bool adds = true;

    HS_TRY(hs_read_boolean(decoder, value, &adds));
    decoder->request->omits_special_tokens = !adds;
    return HS_OK;
}

static hs_status read_tokenize_inputs(hs_text_decoder *decoder)
{
    return hs_read_inputs(decoder, "inputs", hs_read_text_input);
}

static hs_status decode_tokenize(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                                 hs_error *err)
{
    static const hs_text_field fields[] = {
        {"inputs", hs_keep_inputs},
        {"add_special_tokens", read_add_special_tokens},
        {"prompt_name", hs_read_prompt_name},
        {"model", hs_check_model_field},
    };

    return hs_text_decode(request, model, body, HS_TEXT_TOKENIZE, HS_TEXT_FIELDS(fields),
                          read_tokenize_inputs, err);
}

static void write_token(hs_buffer *out, const hs_text_token *token)
{
    hs_buffer_append_text(out, "{\"id\":");
    hs_json_write_size(out, (uint64_t)token->id);
    hs_buffer_append_text(out, ",\"text\":");
    hs_write_utf8(out, token->text);
    if (token->is_special) {
        hs_buffer_append_text(out, ",\"special\":true,\"start\":null,\"stop\":null}");
        return;
    }
    hs_buffer_append_text(out, ",\"special\":false,\"start\":");
    hs_json_write_size(out, token->start);
    hs_buffer_append_text(out, ",\"stop\":");
    hs_json_write_size(out, token->end);
    hs_buffer_append_text(out, "}");
}

static void write_tokens(hs_buffer *out, const hs_result *result, size_t input)
{
    const size_t first = result->text.starts[input], end = result->text.starts[input + 1];

    hs_buffer_append_text(out, "[");
    for (size_t i = first; i < end && !out->failed; i++) {
        hs_buffer_append(out, ",", i > first);
        write_token(out, &result->text.tokens[i]);
    }
    hs_buffer_append_text(out, "]");
}

/* All four */

static hs_status encode(const hs_result *result, hs_message *out, hs_error *err)
{
    const hs_text_request *request = &result->request->text;

    (void)err;
    *out = hs_answer_begin(result);
    if (request->action == HS_TEXT_EMBED)
        hs_write_each(&out->body, result, hs_write_vector);
    else if (request->action == HS_TEXT_RANK)
        hs_write_ranked(&out->body, result, hs_write_passage);
    else if (request->action == HS_TEXT_TOKENIZE)
        hs_write_each(&out->body, result, write_tokens);
    else if (request->form.is_single)
        hs_write_labels(&out->body, result, 0);
    else
        hs_write_each(&out->body, result, hs_write_labels);
    return HS_OK;
}

const hs_codec hs_tei_embed_codec = {
    .decode = decode_embed, .encode = encode, .encode_error = hs_message_error};
const hs_codec hs_tei_rerank_codec = {
    .decode = decode_rerank, .encode = encode, .encode_error = hs_message_error};
const hs_codec hs_tei_predict_codec = {
    .decode = decode_predict, .encode = encode, .encode_error = hs_message_error};
const hs_codec hs_tei_tokenize_codec = {
    .decode = decode_tokenize, .encode = encode, .encode_error = hs_message_error};

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) >= strlen(ending) && strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

json_t *hs_tei_error(hs_error_answer *refusal)
{
    const char *type = "Validation";

    if (refusal->code == 400 && refusal->was_decoded) {
        refusal->code = 422;
    } else if (refusal->code == 400 && ends_with(refusal->text, HS_EMPTY_LIST)) {
        type = "Empty";
    } else if (refusal->code == 500) {
        type = "Backend";
        refusal->code = 424;
    } else if (refusal->code == 503 && ends_with(refusal->text, HS_TRY_AGAIN)) {
        type = "Overloaded";
        refusal->code = 429;
    } else if (refusal->code > 500) {
        type = refusal->code == 503 ? "Unhealthy" : "Overloaded";
    }
    return json_pack("{ss ss}", "error", refusal->text, "error_type", type);
}
