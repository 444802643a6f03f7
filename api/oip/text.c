/* text.c - reads the texts of a BYTES input. */
#include "api/base/text.h"
#include "api/oip/task.h"
#include "api/text/decoder.h"

/* The input's elements, which are one text or two for each of the request's inputs. */
struct elements {
    hs_text_decoder *decoder;
    size_t columns, taken;
};

static hs_status next_element(struct elements *elements, hs_utf8 **out)
{
    const hs_text_request *request = elements->decoder->request;
    const size_t row = elements->taken / elements->columns;

    if (row == request->count)
        return hs_fail(elements->decoder->err, HS_INVALID,
                       "input \"" HS_TEXT_INPUT "\": it has more than the %zu elements of its shape",
                       elements->taken);
    *out = elements->taken++ % elements->columns ? &request->inputs[row].pair : &request->inputs[row].text;
    return HS_OK;
}

static hs_status blame_last(const struct elements *elements)
{
    return hs_text_blame(elements->decoder->request, (elements->taken - 1) / elements->columns,
                         elements->decoder->err);
}

static hs_status read_json(struct elements *elements, hs_json_view value, int axes_left)
{
    hs_utf8 *text = NULL;

    if (hs_json_view_kind(value) == HS_JSON_LIST && axes_left > 0) {
        hs_cursor items = hs_json_view_enter(value);

        for (hs_json_view each; hs_json_view_next(&items, &each);)
            HS_TRY(read_json(elements, each, axes_left - 1));
        return HS_OK;
    }
    HS_TRY(next_element(elements, &text));
    return hs_read_utf8(elements->decoder, value, text) == HS_OK ? HS_OK : blame_last(elements);
}

static hs_status take_binary(hs_text_decoder *decoder, hs_elements *rest, hs_utf8 *out)
{
    hs_string element;

    HS_TRY(hs_elements_take(rest, &element, decoder->err));

    char *bytes = hs_text_request_allocate(decoder->request, element.length + 1, 1);

    if (!bytes)
        return hs_out_of_memory(decoder->err);
    *(char *)mempcpy(bytes, element.bytes, element.length) = '\0';
    *out = (hs_utf8){.bytes = bytes, .length = element.length};
    return hs_utf8_check(bytes, element.length, decoder->err);
}

static hs_status read_binary(struct elements *elements, hs_elements rest)
{
    while (hs_elements_remain(rest)) {
        hs_utf8 *text = NULL;

        HS_TRY(next_element(elements, &text));
        if (take_binary(elements->decoder, &rest, text) != HS_OK)
            return blame_last(elements);
    }
    return HS_OK;
}

/* The protocol lets a request have parameters that the server does not know. */
static hs_status read_parameters(hs_text_decoder *decoder, json_t *parameters)
{
    static const hs_text_field embedding[] = {
        {"truncate", hs_read_truncate},       {"truncation_direction", hs_read_truncation_direction},
        {"normalize", hs_read_normalize},     {"dimensions", hs_read_dimensions},
        {"prompt_name", hs_read_prompt_name},
    };
    static const hs_text_field scoring[] = {
        {"truncate", hs_read_truncate},
        {"truncation_direction", hs_read_truncation_direction},
        {"raw_scores", hs_read_raw_scores},
    };
    hs_buffer text = {.is_budgeted = true};

    decoder->skips_unknown = true;
    decoder->fields = decoder->model->task.kind == HS_FEATURE_EXTRACTION ? HS_TEXT_FIELDS(embedding)
                                                                         : HS_TEXT_FIELDS(scoring);
    hs_json_write(&text, json_incref(parameters), 0);

    const hs_status status =
        text.failed ? hs_out_of_memory(decoder->err)
                    : hs_read_fields(decoder, (hs_json_view){text.data, text.data + text.length});

    hs_buffer_free(&text);
    return status;
}

hs_status hs_oip_read_text(hs_text_request *request, const hs_model_metadata *model,
                           const hs_task_input *input, hs_error *err)
{
    const hs_text_action action =
        model->task.kind == HS_FEATURE_EXTRACTION ? HS_TEXT_EMBED : HS_TEXT_CLASSIFY;
    hs_text_decoder decoder = {.request = request, .model = model, .err = err};
    struct elements elements = {.decoder = &decoder, .columns = 1};
    size_t rows = 0;

    HS_TRY(hs_check_action(model, action, err));
    if (input->parameters)
        HS_TRY(read_parameters(&decoder, input->parameters));
    if (hs_oip_read_rows(&input->shape, "texts", action != HS_TEXT_EMBED, &rows, &elements.columns, err) !=
        HS_OK)
        return hs_error_prefix(err, "input \"" HS_TEXT_INPUT "\"");
    HS_TRY(hs_begin_inputs(&decoder, HS_TEXT_INPUT, rows));
    HS_TRY(input->data.at ? read_json(&elements, input->data, 2) : read_binary(&elements, input->binary));
    if (elements.taken < rows * elements.columns)
        return hs_fail(err, HS_INVALID,
                       "input \"" HS_TEXT_INPUT "\": its shape needs %zu elements, but it has %zu",
                       rows * elements.columns, elements.taken);
    /* A reranker's scores are then those of its own library. */
    request->action = model->task.kind == HS_TEXT_RANKING && elements.columns == 2 ? HS_TEXT_RANK : action;
    return HS_OK;
}
