#include "api/cohere/codec.h"

#include "api/text/decoder.h"
#include "api/text/encoder.h"

static hs_status read_rank_fields(hs_text_decoder *decoder, hs_json_view value)
{
    char name[HS_MAX_NAME + 1];

    if (hs_json_view_kind(value) != HS_JSON_LIST || hs_json_view_count(value) != 1 ||
        !hs_json_view_name(hs_json_view_first(value), name, sizeof name)) {
        hs_json_view_mismatch(value, "a list of one field's name", decoder->err);
        return hs_error_append(decoder->err, "; to rank by several fields, join them into one text");
    }
    /* It is read again for each document. */
    return hs_keep_setting(decoder, hs_json_view_first(value));
}

static hs_status read_max_chunks(hs_text_decoder *decoder, hs_json_view value)
{
    size_t chunks = 1;

    HS_TRY(hs_read_positive(decoder, value, &chunks));
    return chunks == 1
               ? HS_OK
               : hs_fail(decoder->err, HS_UNSUPPORTED,
                         "only 1 is supported; a long document is cut, so send its parts as documents");
}

static hs_status read_max_tokens(hs_text_decoder *decoder, hs_json_view value)
{
    return hs_read_positive(decoder, value, &decoder->request->max_pair_tokens);
}

static const hs_text_field fields[] = {
    {"model", hs_check_model_field},
    {"query", hs_keep_query},
    {"documents", hs_keep_inputs},
    {"top_n", hs_read_top},
    {"return_documents", hs_read_return_text},
    {"rank_fields", read_rank_fields},
    {"max_chunks_per_doc", read_max_chunks},
    {"max_tokens_per_doc", read_max_tokens},
    {"priority", NULL},
    /* Jina's, and then those of text-embeddings-inference. */
    {"truncation", hs_read_truncate},
    {"truncate", hs_read_truncate},
    {"raw_scores", hs_read_raw_scores},
};

static hs_status read_document(hs_text_decoder *decoder, hs_json_view value, hs_text_input *out)
{
    char key[HS_MAX_NAME + 1] = "text";

    if (hs_json_view_kind(value) != HS_JSON_OBJECT)
        return hs_read_text_input(decoder, value, out);
    hs_json_view_name(decoder->setting, key, sizeof key);
    if (hs_read_text_input(decoder, hs_json_view_field(value, key), out) != HS_OK)
        return hs_error_prefix(decoder->err, "\"%s\"", key);
    return HS_OK;
}

static hs_status read_inputs(hs_text_decoder *decoder)
{
    /* A relevance score is between 0 and 1. */
    if (decoder->request->score_function == HS_SCORE_AS_MODEL)
        decoder->request->score_function = HS_SCORE_SIGMOID;
    return hs_read_passages(decoder, "query", "documents", read_document);
}

static hs_status decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                        hs_error *err)
{
    return hs_text_decode(request, model, body, HS_TEXT_RANK, HS_TEXT_FIELDS(fields), read_inputs, err);
}

static void write_result(hs_buffer *out, const hs_result *result, size_t input)
{
    const hs_text_request *request = &result->request->text;

    hs_buffer_append_text(out, "{\"index\":");
    hs_json_write_size(out, input);
    hs_buffer_append_text(out, ",\"relevance_score\":");
    hs_write_float(out, result, result->text.values[input]);
    if (request->form.returns_text) {
        hs_buffer_append_text(out, ",\"document\":{\"text\":");
        hs_write_utf8(out, request->inputs[input].pair);
        hs_buffer_append_text(out, "}");
    }
    hs_buffer_append_text(out, "}");
}

static hs_status encode(const hs_result *result, hs_message *out, hs_error *err)
{
    const size_t tokens = result->text.token_count;

    (void)err;
    *out = hs_answer_begin(result);
    hs_buffer_append_text(&out->body, "{\"results\":");
    hs_write_ranked(&out->body, result, write_result);
    hs_buffer_append_text(&out->body, ",\"model\":");
    hs_json_write_text(&out->body, result->model->id.name);
    hs_buffer_printf(&out->body,
                     ",\"usage\":{\"total_tokens\":%zu},\"meta\":{\"tokens\":{\"input_tokens\":%zu}}}",
                     tokens, tokens);
    return HS_OK;
}

const hs_codec hs_cohere_codec = {.decode = decode, .encode = encode, .encode_error = hs_message_error};

/* Cohere's clients read "message", and Jina's read "detail". */
json_t *hs_cohere_error(hs_error_answer *refusal)
{
    return json_pack("{ss ss}", "message", refusal->text, "detail", refusal->text);
}
