#include "api/oip/text.h"

#include <strings.h>

#include "api/base/text.h"
#include "api/oip/bytes.h"
#include "api/oip/codec.h"
#include "api/text/decoder.h"

#define INPUT_NAME "text"

static const json_t *only_input(const json_t *root)
{
    const json_t *inputs = json_object_get(root, "inputs");

    return json_array_size(inputs) == 1 ? json_array_get(inputs, 0) : NULL;
}

static bool is_bytes(const json_t *input)
{
    const char *datatype = hs_json_name(json_object_get(input, "datatype"));

    return datatype && strcasecmp(datatype, "BYTES") == 0;
}

bool hs_oip_brings_text(const json_t *root, const hs_model_metadata *model)
{
    const json_t *input = only_input(root);
    const char *name = hs_json_name(json_object_get(input, "name"));

    return name && strcmp(name, INPUT_NAME) == 0 && is_bytes(input) &&
           (model->task.kind != HS_NO_TASK || model->task.refusal);
}

const hs_served_signature *hs_oip_text_signature(const hs_model_metadata *model)
{
    static const hs_served_port outputs[] = {{.name = "scores", .dtype = HS_F32},
                                             {.name = "embedding", .dtype = HS_F32}};
    static const hs_served_signature signatures[] = {{.output_count = 1, .outputs = &outputs[0]},
                                                     {.output_count = 1, .outputs = &outputs[1]}};

    return &signatures[model->task.kind == HS_FEATURE_EXTRACTION];
}

/* Decoding */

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
                       "input \"" INPUT_NAME "\": it has more than the %zu elements of its shape",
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

static hs_status take_binary(hs_text_decoder *decoder, hs_cursor *rest, hs_utf8 *out)
{
    hs_string element;

    HS_TRY(hs_bytes_take(rest, &element, decoder->err));

    char *bytes = hs_text_request_allocate(decoder->request, element.length + 1, 1);

    if (!bytes)
        return hs_out_of_memory(decoder->err);
    *(char *)mempcpy(bytes, element.bytes, element.length) = '\0';
    *out = (hs_utf8){.bytes = bytes, .length = element.length};
    return hs_utf8_check(bytes, element.length, decoder->err);
}

static hs_status read_binary(struct elements *elements, hs_cursor rest)
{
    while (rest.at < rest.end) {
        hs_utf8 *text = NULL;

        HS_TRY(next_element(elements, &text));
        if (take_binary(elements->decoder, &rest, text) != HS_OK)
            return blame_last(elements);
    }
    return HS_OK;
}

static hs_status read_shape(const json_t *input, bool takes_pairs, size_t *out_rows, size_t *out_columns,
                            hs_error *err)
{
    hs_shape shape;

    if (hs_json_read_shape(json_object_get(input, "shape"), &shape, err) != HS_OK)
        return hs_error_prefix(err, "\"shape\"");
    *out_rows = shape.rank > 0 ? (size_t)shape.dims[0] : 1;
    *out_columns = shape.rank > 1 ? (size_t)shape.dims[1] : 1;
    if (shape.rank > 2 || *out_columns < 1 || *out_columns > 1u + takes_pairs)
        return hs_fail(err, HS_INVALID, "the shape is %s, but N texts are [N] or [N,1]%s",
                       hs_shape_text(&shape).text, takes_pairs ? ", and N pairs are [N,2]" : "");
    return HS_OK;
}

/* Leaves *out absent if the elements are binary. */
static hs_status find_data(const hs_envelope *envelope, size_t binary_length, hs_json_view *out,
                           hs_error *err)
{
    const hs_data_span *span = hs_envelope_data(envelope, 0);
    const json_t *size =
        hs_json_field(hs_json_field(only_input(envelope->root), "parameters"), "binary_data_size");
    int64_t declared = 0;

    if (span && hs_json_view_open(envelope->text + span->offset, span->length, HS_USUAL_JSON_DEPTH, out,
                                  err) != HS_OK)
        return hs_error_prefix(err, "\"data\" is not valid JSON");
    if (size && !hs_json_read_size(size, &declared))
        return hs_json_bad_field(err, "binary_data_size", "a number of bytes", size);
    if (!size == (hs_json_view_kind(*out) == HS_JSON_NOTHING))
        return hs_fail(err, HS_INVALID, "it needs either \"data\" or the parameter \"binary_data_size\"");
    if ((uint64_t)declared != binary_length)
        return hs_fail(err, HS_INVALID, "binary_data_size is %zu, but %zu bytes follow the JSON",
                       (size_t)declared, binary_length);
    if (size)
        *out = (hs_json_view){0};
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
                           const hs_envelope *envelope, const char *binary, size_t binary_length,
                           hs_error *err)
{
    const hs_text_action action =
        model->task.kind == HS_FEATURE_EXTRACTION ? HS_TEXT_EMBED : HS_TEXT_CLASSIFY;
    json_t *parameters = hs_json_field(envelope->root, "parameters");
    hs_text_decoder decoder = {.request = request, .model = model, .err = err};
    struct elements elements = {.decoder = &decoder, .columns = 1};
    hs_json_view data = {0};
    size_t rows = 0;

    HS_TRY(hs_check_action(model, action, err));
    if (parameters)
        HS_TRY(read_parameters(&decoder, parameters));
    if (read_shape(only_input(envelope->root), action != HS_TEXT_EMBED, &rows, &elements.columns, err) !=
            HS_OK ||
        find_data(envelope, binary_length, &data, err) != HS_OK)
        return hs_error_prefix(err, "input \"" INPUT_NAME "\"");
    HS_TRY(hs_begin_inputs(&decoder, INPUT_NAME, rows));
    HS_TRY(data.at ? read_json(&elements, data, 2)
                   : read_binary(&elements, (hs_cursor){.at = binary, .end = binary + binary_length}));
    if (elements.taken < rows * elements.columns)
        return hs_fail(err, HS_INVALID,
                       "input \"" INPUT_NAME "\": its shape needs %zu elements, but it has %zu",
                       rows * elements.columns, elements.taken);
    /* A reranker's scores are then those of its own library. */
    request->action = model->task.kind == HS_TEXT_RANKING && elements.columns == 2 ? HS_TEXT_RANK : action;
    return HS_OK;
}

/* Encoding */

hs_status hs_oip_encode_text(const hs_result *result, hs_message *out, hs_error *err)
{
    const hs_task_metadata *task = &result->model->task;
    const hs_tensor output = {
        .dtype = HS_F32,
        .shape = {2, {(int64_t)result->request->text.count, (int64_t)result->text.width}},
        .data = (void *)result->text.values};
    const bool wants_labels = result->request->wanted_count > 0 && result->request->wanted->classes > 0;
    hs_labels labels = {.names = wants_labels ? json_array() : NULL};

    for (size_t i = 0; wants_labels && i < task->label_count; i++)
        hs_json_push(&labels.names, hs_json_text(task->labels[i]));
    if (wants_labels && !labels.names)
        return hs_out_of_memory(err);

    const hs_model_metadata model = {.id = result->model->id,
                                     .signature = hs_oip_text_signature(result->model),
                                     .labels = &labels,
                                     .max_batch_size = HS_MAX_TEXTS};
    hs_result of_tensors = *result;

    of_tensors.model = &model;
    of_tensors.outputs = &output;

    const hs_status status = hs_oip_encode(&of_tensors, out, err);

    json_decref(labels.names);
    return status;
}
