/* options.c - the fields that several protocols have. */
#include <strings.h>

#include "api/text/decoder.h"

hs_status hs_read_boolean(hs_text_decoder *decoder, hs_json_view value, bool *out)
{
    if (hs_json_view_kind(value) != HS_JSON_BOOLEAN)
        return hs_json_view_mismatch(value, "true or false", decoder->err);
    *out = *value.at == 't';
    return HS_OK;
}

hs_status hs_read_positive(hs_text_decoder *decoder, hs_json_view value, size_t *out)
{
    int64_t number;

    if (!hs_json_view_size(value, &number) || number == 0)
        return hs_json_view_mismatch(value, "a whole number above 0", decoder->err);
    *out = (size_t)number;
    return HS_OK;
}

hs_status hs_read_keyword(hs_text_decoder *decoder, hs_json_view value, const char *const *choices,
                          size_t count, int *out_index)
{
    char name[32];
    const bool is_name = hs_json_view_name(value, name, sizeof name);
    hs_error wanted = {0};

    for (size_t i = 0; i < count; i++) {
        if (!choices[i])
            continue;
        if (is_name && strcasecmp(name, choices[i]) == 0) {
            *out_index = (int)i;
            return HS_OK;
        }
        hs_error_append(&wanted, "%s\"%s\"",
                        !*wanted.message ? ""
                        : i + 1 < count  ? ", "
                                         : " or ",
                        choices[i]);
    }
    return hs_json_view_mismatch(value, wanted.message, decoder->err);
}

static hs_status keep(hs_text_decoder *decoder, hs_json_view value, hs_json_view *out)
{
    if (out->at)
        return hs_fail(decoder->err, HS_INVALID, "another field already gives the same thing");
    *out = value;
    return HS_OK;
}

hs_status hs_keep_inputs(hs_text_decoder *decoder, hs_json_view value)
{
    return keep(decoder, value, &decoder->inputs);
}

hs_status hs_keep_query(hs_text_decoder *decoder, hs_json_view value)
{
    return keep(decoder, value, &decoder->query);
}

hs_status hs_keep_setting(hs_text_decoder *decoder, hs_json_view value)
{
    return keep(decoder, value, &decoder->setting);
}

hs_status hs_read_truncate(hs_text_decoder *decoder, hs_json_view value)
{
    bool may_cut = true;

    HS_TRY(hs_read_boolean(decoder, value, &may_cut));
    if (!may_cut)
        decoder->request->cut = HS_CUT_NEVER;
    return HS_OK;
}

hs_status hs_read_truncation_direction(hs_text_decoder *decoder, hs_json_view value)
{
    static const char *const sides[] = {[HS_CUT_RIGHT] = "right", [HS_CUT_LEFT] = "left"};
    int side = 0;

    HS_TRY(hs_read_keyword(decoder, value, sides, HS_COUNT_OF(sides), &side));
    if (decoder->request->cut != HS_CUT_NEVER)
        decoder->request->cut = (hs_text_cut)side;
    return HS_OK;
}

hs_status hs_read_normalize(hs_text_decoder *decoder, hs_json_view value)
{
    bool normalizes = true;

    HS_TRY(hs_read_boolean(decoder, value, &normalizes));
    decoder->request->norm = normalizes ? HS_NORM_ALWAYS : HS_NORM_NEVER;
    return HS_OK;
}

hs_status hs_read_dimensions(hs_text_decoder *decoder, hs_json_view value)
{
    return hs_read_positive(decoder, value, &decoder->request->dimensions);
}

hs_status hs_read_prompt_name(hs_text_decoder *decoder, hs_json_view value)
{
    char *name = hs_text_request_allocate(decoder->request, HS_MAX_NAME + 1, 1);

    if (!name)
        return hs_out_of_memory(decoder->err);
    if (!hs_json_view_name(value, name, HS_MAX_NAME + 1))
        return hs_json_view_mismatch(value, "a prompt's name", decoder->err);
    decoder->request->prompt_name = name;
    return HS_OK;
}

hs_status hs_read_top(hs_text_decoder *decoder, hs_json_view value)
{
    return hs_read_positive(decoder, value, &decoder->request->form.top);
}

hs_status hs_read_raw_scores(hs_text_decoder *decoder, hs_json_view value)
{
    bool is_raw = false;

    HS_TRY(hs_read_boolean(decoder, value, &is_raw));
    if (is_raw)
        decoder->request->score_function = HS_SCORE_LOGITS;
    return HS_OK;
}

hs_status hs_read_return_text(hs_text_decoder *decoder, hs_json_view value)
{
    return hs_read_boolean(decoder, value, &decoder->request->form.returns_text);
}
