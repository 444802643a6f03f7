/* encode.c - writes a result in Hugging Face's inference API. */
#include "api/base/text.h"
#include "api/huggingface/codec.h"
#include "api/image/photos.h"
#include "api/text/encoder.h"

/* The vectors have unit length, and the source's is the last. */
static float cosine(const hs_result *result, size_t input)
{
    const size_t width = result->text.width;
    const float *row = result->text.values + input * width,
                *source = result->text.values + (result->request->text.count - 1) * width;
    double sum = 0;

    for (size_t i = 0; i < width; i++)
        sum += (double)row[i] * source[i];
    return (float)sum;
}

/* A reranker's score is its own measure of similarity. */
static void write_similarities(hs_buffer *out, const hs_result *result)
{
    const bool embeds = result->request->text.action == HS_TEXT_EMBED;

    hs_buffer_append_text(out, "[");
    for (size_t i = 0; i < result->request->text.count - embeds; i++) {
        hs_buffer_append(out, ",", i > 0);
        hs_write_float(out, result, embeds ? cosine(result, i) : result->text.values[i]);
    }
    hs_buffer_append_text(out, "]");
}

static bool is_ignored(const hs_text_answer_form *form, const char *label)
{
    const size_t length = strlen(label);

    if (!form->ignored_labels)
        return strcmp(label, "O") == 0;
    for (size_t i = 0; i < form->ignored_count; i++)
        if (form->ignored_labels[i].length == length &&
            memcmp(form->ignored_labels[i].bytes, label, length) == 0)
            return true;
    return false;
}

/* A place in a text, in both units. Clients count code points, as Python does. */
struct place {
    const char *text;
    size_t bytes, code_points;
};

/* Entities come nearly in order, so moving from the last place keeps the time linear. */
static size_t move_to(struct place *place, size_t bytes)
{
    if (bytes >= place->bytes)
        place->code_points += hs_utf8_count(place->text + place->bytes, bytes - place->bytes);
    else
        place->code_points -= hs_utf8_count(place->text + bytes, place->bytes - bytes);
    place->bytes = bytes;
    return place->code_points;
}

static void write_entity(hs_buffer *out, const hs_result *result, const hs_text_entity *entity,
                         struct place *place)
{
    if (result->request->text.grouping == HS_GROUP_NONE)
        hs_buffer_printf(out, "{\"index\":%zu,\"entity\":", entity->token);
    else
        hs_buffer_append_text(out, "{\"entity_group\":");
    hs_json_write_text(out, entity->label);
    hs_buffer_append_text(out, ",\"score\":");
    hs_write_float(out, result, entity->score);
    hs_buffer_append_text(out, ",\"word\":");
    hs_write_utf8(out, entity->word);
    hs_buffer_append_text(out, ",\"start\":");
    hs_json_write_size(out, move_to(place, entity->start));
    hs_buffer_append_text(out, ",\"end\":");
    hs_json_write_size(out, move_to(place, entity->end));
    hs_buffer_append_text(out, "}");
}

static void write_entities(hs_buffer *out, const hs_result *result, size_t input)
{
    const hs_text_request *request = &result->request->text;
    struct place place = {.text = request->inputs[input].text.bytes};
    size_t written = 0;

    hs_buffer_append_text(out, "[");
    for (size_t i = result->text.starts[input]; i < result->text.starts[input + 1]; i++) {
        if (is_ignored(&request->form, result->text.entities[i].label))
            continue;
        hs_buffer_append(out, ",", written++ > 0);
        write_entity(out, result, &result->text.entities[i], &place);
    }
    hs_buffer_append_text(out, "]");
}

static hs_status encode(const hs_result *result, hs_message *out, hs_error *err)
{
    const hs_text_request *request = &result->request->text;
    hs_input_writer *write = request->action == HS_TEXT_EMBED ? hs_write_vector : write_entities;

    (void)err;
    *out = hs_answer_begin(result);
    if (result->request->image.count > 0)
        hs_write_photo_answers(&out->body, result);
    else if (request->form.is_similarity)
        write_similarities(&out->body, result);
    else if (request->action == HS_TEXT_RANK)
        hs_write_ranked(&out->body, result, hs_write_passage);
    else if (request->action == HS_TEXT_CLASSIFY) /* it is nested even for one text */
        hs_write_each(&out->body, result, hs_write_labels);
    else if (request->form.is_single)
        write(&out->body, result, 0);
    else
        hs_write_each(&out->body, result, write);
    return HS_OK;
}

const hs_codec hs_huggingface_codec = {
    .decode = hs_huggingface_decode, .encode = encode, .encode_error = hs_message_error};
