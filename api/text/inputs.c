/* inputs.c - reads texts, pairs and token ids. */
#include "api/text/decoder.h"

hs_status hs_read_utf8(hs_text_decoder *decoder, hs_json_view value, hs_utf8 *out)
{
    if (hs_json_view_kind(value) != HS_JSON_STRING)
        return hs_json_view_mismatch(value, "a string", decoder->err);

    char *bytes = hs_text_request_allocate(decoder->request, (size_t)(value.end - value.at), 1);

    if (!bytes)
        return hs_out_of_memory(decoder->err);
    out->bytes = bytes;
    return hs_json_view_string(value, bytes, &out->length, decoder->err);
}

/* One input */

hs_status hs_read_text_input(hs_text_decoder *decoder, hs_json_view value, hs_text_input *out)
{
    return hs_read_utf8(decoder, value, &out->text);
}

hs_status hs_read_pair_input(hs_text_decoder *decoder, hs_json_view value, hs_text_input *out)
{
    if (hs_json_view_kind(value) != HS_JSON_LIST)
        return hs_read_text_input(decoder, value, out);

    hs_cursor items = hs_json_view_enter(value);
    hs_json_view first, second, third;

    if (!hs_json_view_next(&items, &first))
        return hs_fail(decoder->err, HS_INVALID, HS_EMPTY_LIST);
    HS_TRY(hs_read_utf8(decoder, first, &out->text));
    if (!hs_json_view_next(&items, &second))
        return HS_OK;
    if (hs_json_view_next(&items, &third))
        return hs_fail(decoder->err, HS_INVALID,
                       "a list of strings is one text or one pair, and this has %zu; for several inputs, put "
                       "each in a list of its own, as in [[\"a\"], [\"b\"], [\"c\"]]",
                       hs_json_view_count(value));
    return hs_read_utf8(decoder, second, &out->pair) == HS_OK
               ? HS_OK
               : hs_error_prefix(decoder->err, "its second text");
}

static hs_status read_ids(hs_text_decoder *decoder, hs_json_view list, hs_text_input *out)
{
    const size_t count = hs_json_view_count(list);
    hs_cursor items = hs_json_view_enter(list);

    if (count == 0)
        return hs_fail(decoder->err, HS_INVALID, HS_EMPTY_LIST);

    int32_t *ids = hs_text_request_allocate(decoder->request, count, sizeof *ids);

    if (!ids)
        return hs_out_of_memory(decoder->err);
    out->ids = ids;
    for (hs_json_view each; hs_json_view_next(&items, &each);) {
        int64_t id;

        if (!hs_json_view_size(each, &id) || id > INT32_MAX) {
            hs_json_view_mismatch(each, "a token's id", decoder->err);
            return hs_error_prefix(decoder->err, "item %zu", out->id_count);
        }
        ids[out->id_count++] = (int32_t)id;
    }
    return HS_OK;
}

static hs_status read_text_or_ids(hs_text_decoder *decoder, hs_json_view value, hs_text_input *out)
{
    return hs_json_view_kind(value) == HS_JSON_LIST ? read_ids(decoder, value, out)
                                                    : hs_read_text_input(decoder, value, out);
}

/* All of them */

hs_status hs_begin_inputs(hs_text_decoder *decoder, const char *key, size_t count)
{
    hs_text_request *request = decoder->request;

    request->inputs_key = key;
    if (count == 0)
        return hs_fail(decoder->err, HS_INVALID, "%s: " HS_EMPTY_LIST, key);
    if (count > HS_MAX_TEXTS)
        return hs_fail(decoder->err, HS_INVALID,
                       "%s[%d]: a request may have %d inputs, and this has %zu; send the rest in another",
                       key, HS_MAX_TEXTS, HS_MAX_TEXTS, count);
    request->inputs = hs_text_request_allocate(request, count, sizeof *request->inputs);
    if (!request->inputs)
        return hs_out_of_memory(decoder->err);
    memset(request->inputs, 0, count * sizeof *request->inputs);
    request->count = count;
    return HS_OK;
}

hs_status hs_read_one_input(hs_text_decoder *decoder, const char *key, hs_input_reader *read)
{
    hs_text_request *request = decoder->request;

    request->form.is_single = true;
    HS_TRY(hs_begin_inputs(decoder, key, 1));
    return read(decoder, decoder->inputs, request->inputs) == HS_OK ? HS_OK
                                                                    : hs_text_blame(request, 0, decoder->err);
}

hs_status hs_read_inputs(hs_text_decoder *decoder, const char *key, hs_input_reader *read)
{
    if (hs_json_view_kind(decoder->inputs) != HS_JSON_LIST)
        return hs_read_one_input(decoder, key, read);

    hs_cursor items = hs_json_view_enter(decoder->inputs);
    hs_json_view each;

    HS_TRY(hs_begin_inputs(decoder, key, hs_json_view_count(decoder->inputs)));
    for (size_t i = 0; hs_json_view_next(&items, &each); i++)
        if (read(decoder, each, &decoder->request->inputs[i]) != HS_OK)
            return hs_text_blame(decoder->request, i, decoder->err);
    return HS_OK;
}

hs_status hs_read_texts_or_ids(hs_text_decoder *decoder, const char *key)
{
    if (hs_json_view_kind(decoder->inputs) == HS_JSON_LIST &&
        hs_json_view_kind(hs_json_view_first(decoder->inputs)) == HS_JSON_NUMBER)
        return hs_read_one_input(decoder, key, read_ids);
    return hs_read_inputs(decoder, key, read_text_or_ids);
}

hs_status hs_read_passages(hs_text_decoder *decoder, const char *query_key, const char *key,
                           hs_input_reader *read)
{
    hs_text_request *request = decoder->request;
    hs_utf8 query = {0};

    if (hs_read_utf8(decoder, decoder->query, &query) != HS_OK)
        return hs_error_prefix(decoder->err, "%s", query_key);
    if (hs_json_view_kind(decoder->inputs) != HS_JSON_LIST) {
        hs_json_view_mismatch(decoder->inputs, "a list of texts", decoder->err);
        return hs_error_prefix(decoder->err, "%s", key);
    }
    HS_TRY(hs_read_inputs(decoder, key, read));
    for (size_t i = 0; i < request->count; i++)
        request->inputs[i] = (hs_text_input){.text = query, .pair = request->inputs[i].text};
    return HS_OK;
}
