#include "api/text/encoder.h"

#include <math.h>
#include <stdlib.h>

#include "api/base/text.h"
#include "api/json/number/print.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "base64 holds little-endian floats");

/* Values */

/* hs_utf8_length would read past a text that ends within a character. */
static size_t character_length(const char *at, size_t left)
{
    char copy[5] = {0};

    memcpy(copy, at, HS_MIN(left, sizeof copy - 1));
    return hs_utf8_length(copy);
}

static void write_escape(hs_buffer *out, unsigned char byte)
{
    if (byte >= 0x80)
        hs_buffer_append_text(out, "\xef\xbf\xbd");
    else if (byte >= ' ' || byte == '\n')
        hs_buffer_append(out, (const char[]){'\\', (char)(byte == '\n' ? 'n' : byte)}, 2);
    else
        hs_buffer_append(
            out, (const char[]){'\\', 'u', '0', '0', (char)('0' + byte / 16), "0123456789abcdef"[byte % 16]},
            6);
}

void hs_write_utf8(hs_buffer *out, hs_utf8 text)
{
    size_t written = 0;

    hs_buffer_append_text(out, "\"");
    for (size_t at = 0; at < text.length;) {
        const unsigned char byte = (unsigned char)text.bytes[at];
        const size_t plain = byte >= 0x80 ? character_length(text.bytes + at, text.length - at)
                                          : byte >= ' ' && byte != '"' && byte != '\\';

        at += plain;
        if (plain == 0) {
            hs_buffer_append(out, text.bytes + written, at - written);
            write_escape(out, byte);
            written = ++at;
        }
    }
    if (written < text.length)
        hs_buffer_append(out, text.bytes + written, text.length - written);
    hs_buffer_append_text(out, "\"");
}

void hs_write_float(hs_buffer *out, const hs_result *result, float value)
{
    char text[32 + HS_PRINT_OVERRUN];
    const char *comma = hs_print_floats(&value, HS_F32, 1, result->strict_json, text) - 1;

    hs_buffer_append(out, text, (size_t)(comma - text));
}

static void write_base64(hs_buffer *out, const unsigned char *bytes, size_t length)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *end = hs_buffer_reserve(out, (length + 2) / 3 * 4 + 2);

    if (!end)
        return;
    *end++ = '"';
    for (size_t at = 0; at < length; at += 3) {
        const size_t left = length - at;
        const uint32_t bits = (uint32_t)bytes[at] << 16 | (left > 1 ? (uint32_t)bytes[at + 1] << 8 : 0) |
                              (left > 2 ? bytes[at + 2] : 0);

        for (size_t i = 0; i < 4; i++)
            *end++ = (char)(i <= left ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
    *end++ = '"';
    out->length = (size_t)(end - out->data);
}

void hs_write_vector(hs_buffer *out, const hs_result *result, size_t input)
{
    const size_t width = result->text.width;
    const float *row = result->text.values + input * width;

    if (result->request->text.form.in_base64)
        write_base64(out, (const unsigned char *)row, width * sizeof *row);
    else
        hs_write_elements(out,
                          &(hs_tensor){.dtype = HS_F32, .shape = {1, {(int64_t)width}}, .data = (void *)row},
                          result->strict_json);
}

/* Lists */

void hs_write_each(hs_buffer *out, const hs_result *result, hs_input_writer *write)
{
    hs_buffer_append_text(out, "[");
    for (size_t i = 0; i < result->request->text.count && !out->failed; i++) {
        hs_buffer_append(out, ",", i > 0);
        write(out, result, i);
    }
    hs_buffer_append_text(out, "]");
}

/* Equal scores keep their order, and NaN comes last. */
static int compare_scores(const void *left, const void *right)
{
    const float *a = *(const float *const *)left, *b = *(const float *const *)right;

    if (!isnan(*a) != !isnan(*b))
        return isnan(*a) ? 1 : -1;
    return *a > *b ? -1 : *a < *b ? 1 : (a > b) - (a < b);
}

/* `write` is given the position of a score in the result's values. */
static void write_best(hs_buffer *out, const hs_result *result, const float *scores, size_t count,
                       hs_input_writer *write)
{
    const size_t top = result->request->text.form.top, shown = top > 0 ? HS_MIN(top, count) : count;
    const float **order = (const float **)calloc(count, sizeof *order);

    if (!order) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++)
        order[i] = &scores[i];
    qsort((void *)order, count, sizeof *order, compare_scores);
    hs_buffer_append_text(out, "[");
    for (size_t i = 0; i < shown && !out->failed; i++) {
        hs_buffer_append(out, ",", i > 0);
        write(out, result, (size_t)(order[i] - result->text.values));
    }
    hs_buffer_append_text(out, "]");
    free((void *)order);
}

void hs_write_ranked(hs_buffer *out, const hs_result *result, hs_input_writer *write)
{
    write_best(out, result, result->text.values, result->request->text.count, write);
}

static void write_label(hs_buffer *out, const hs_result *result, size_t position)
{
    hs_buffer_append_text(out, "{\"label\":");
    hs_json_write_text(out, result->model->task.labels[position % result->text.width]);
    hs_buffer_append_text(out, ",\"score\":");
    hs_write_float(out, result, result->text.values[position]);
    hs_buffer_append_text(out, "}");
}

void hs_write_labels(hs_buffer *out, const hs_result *result, size_t input)
{
    write_best(out, result, result->text.values + input * result->text.width, result->text.width,
               write_label);
}

void hs_write_passage(hs_buffer *out, const hs_result *result, size_t input)
{
    const hs_text_request *request = &result->request->text;

    hs_buffer_append_text(out, "{\"index\":");
    hs_json_write_size(out, input);
    hs_buffer_append_text(out, ",\"score\":");
    hs_write_float(out, result, result->text.values[input]);
    if (request->form.returns_text) {
        hs_buffer_append_text(out, ",\"text\":");
        hs_write_utf8(out, request->inputs[input].pair);
    }
    hs_buffer_append_text(out, "}");
}
