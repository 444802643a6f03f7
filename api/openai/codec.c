#include "api/openai/codec.h"

#include "api/text/decoder.h"
#include "api/text/encoder.h"

static hs_status read_encoding_format(hs_text_decoder *decoder, hs_json_view value)
{
    static const char *const formats[] = {"float", "base64"};
    int format = 0;

    HS_TRY(hs_read_keyword(decoder, value, formats, HS_COUNT_OF(formats), &format));
    decoder->request->form.in_base64 = format == 1;
    return HS_OK;
}

static const hs_text_field fields[] = {
    {"model", hs_check_model_field},
    {"input", hs_keep_inputs},
    {"encoding_format", read_encoding_format},
    {"dimensions", hs_read_dimensions},
    {"user", NULL},
    /* OpenAI has none of these. Its clients send them as "extra_body". */
    {"normalize", hs_read_normalize},
    {"prompt_name", hs_read_prompt_name},
    {"truncate", hs_read_truncate},
    {"truncation_direction", hs_read_truncation_direction},
};

static hs_status read_inputs(hs_text_decoder *decoder)
{
    /* OpenAI's shortened vectors have unit length. */
    if (decoder->request->dimensions > 0 && decoder->request->norm == HS_NORM_AS_MODEL)
        decoder->request->norm = HS_NORM_ALWAYS;
    return hs_read_texts_or_ids(decoder, "input");
}

static hs_status decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                        hs_error *err)
{
    return hs_text_decode(request, model, body, HS_TEXT_EMBED, HS_TEXT_FIELDS(fields), read_inputs, err);
}

static void write_embedding(hs_buffer *out, const hs_result *result, size_t input)
{
    hs_buffer_append_text(out, "{\"object\":\"embedding\",\"index\":");
    hs_json_write_size(out, input);
    hs_buffer_append_text(out, ",\"embedding\":");
    hs_write_vector(out, result, input);
    hs_buffer_append_text(out, "}");
}

static hs_status encode(const hs_result *result, hs_message *out, hs_error *err)
{
    const size_t tokens = result->text.token_count;

    (void)err;
    *out = hs_answer_begin(result);
    hs_buffer_append_text(&out->body, "{\"object\":\"list\",\"data\":");
    hs_write_each(&out->body, result, write_embedding);
    hs_buffer_append_text(&out->body, ",\"model\":");
    hs_json_write_text(&out->body, result->model->id.name);
    hs_buffer_printf(&out->body, ",\"usage\":{\"prompt_tokens\":%zu,\"total_tokens\":%zu}}", tokens, tokens);
    return HS_OK;
}

const hs_codec hs_openai_codec = {.decode = decode, .encode = encode, .encode_error = hs_message_error};

/* A message about a field begins with the field's name. */
static const char *blamed_field(const char *text)
{
    text += *text == '"';
    for (size_t i = 0; i < HS_COUNT_OF(fields); i++) {
        const size_t length = strlen(fields[i].name);

        if (strncmp(text, fields[i].name, length) == 0 && text[length] && strchr("\":[", text[length]))
            return fields[i].name;
    }
    return NULL;
}

json_t *hs_openai_error(hs_error_answer *refusal)
{
    const int code = refusal->code;

    return json_pack("{s{ss ss ss? ss?}}", "error", "message", refusal->text, "type",
                     code >= 500 ? "server_error" : "invalid_request_error", "param",
                     code == 404 ? "model" : blamed_field(refusal->text), "code",
                     code == 401   ? "invalid_api_key"
                     : code == 404 ? "model_not_found"
                                   : NULL);
}

json_t *hs_openai_model(const char *name, double created_seconds)
{
    return json_pack("{so ss sI ss}", "id", hs_json_text(name), "object", "model", "created",
                     (json_int_t)created_seconds, "owned_by", "hotshape");
}
