#include "daemon/pipelines/text/tokenizer/decoder.h"

#include <ctype.h>
#include <stdlib.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* Each step turns one list of strings into another. */
typedef struct strings {
    hs_buffer text, ends;
} strings;

typedef struct hs_decoder_step decoder_step;
typedef hs_status decode_function(const decoder_step *step, const strings *in, strings *out,
                                  hs_token_run *run);

struct hs_decoder_step {
    decode_function *decode;
    hs_utf8 mark; /* a prefix, a suffix, or a character */
    hs_text_step replace;
    bool cleans_up, drops_first_marks;
    size_t from_start, from_end;
};

static size_t count_of(const strings *list)
{
    return list->ends.length / sizeof(size_t);
}

static hs_utf8 string_at(const strings *list, size_t index)
{
    const size_t *ends = (const size_t *)(void *)list->ends.data, start = index > 0 ? ends[index - 1] : 0;

    return (hs_utf8){ends[index] > start ? list->text.data + start : "", ends[index] - start};
}

static void end_string(strings *list)
{
    hs_buffer_append(&list->ends, &list->text.length, sizeof(size_t));
}

static bool starts_with(hs_utf8 text, hs_utf8 start)
{
    return text.length >= start.length && memcmp(text.bytes, start.bytes, start.length) == 0;
}

static hs_utf8 after(hs_utf8 text, size_t count)
{
    return (hs_utf8){text.bytes + count, text.length - count};
}

static void append_replacing(hs_buffer *out, hs_utf8 text, hs_utf8 old, const char *new)
{
    for (const char *found;
         old.length > 0 && (found = memmem(text.bytes, text.length, old.bytes, old.length));) {
        hs_buffer_append(out, text.bytes, (size_t)(found - text.bytes));
        hs_buffer_append_text(out, new);
        text = after(text, (size_t)(found - text.bytes) + old.length);
    }
    hs_buffer_append(out, text.bytes, text.length);
}

/* Closes up punctuation and English contractions in the text from `start` on. */
static void clean_up(hs_buffer *text, size_t start, hs_buffer *spare)
{
    static const char *const rules[][2] = {
        {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},   {" n't", "n't"},
        {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};

    for (size_t i = 0; i < HS_COUNT_OF(rules) && text->data && text->length > start; i++) {
        append_replacing(hs_fresh_buffer(spare), (hs_utf8){text->data + start, text->length - start},
                         (hs_utf8){rules[i][0], strlen(rules[i][0])}, rules[i][1]);
        text->length = start;
        hs_buffer_append(text, spare->data, spare->length);
        text->failed |= spare->failed;
    }
}

static hs_status decode_word_piece(const decoder_step *step, const strings *in, strings *out,
                                   hs_token_run *run)
{
    for (size_t i = 0; i < count_of(in); i++) {
        const size_t start = out->text.length;
        hs_utf8 token = string_at(in, i);

        if (i > 0 && step->mark.bytes && starts_with(token, step->mark))
            token = after(token, step->mark.length);
        else if (i > 0)
            hs_buffer_append_text(&out->text, " ");
        hs_buffer_append(&out->text, token.bytes, token.length);
        if (step->cleans_up)
            clean_up(&out->text, start, &run->work[0]);
        end_string(out);
    }
    return HS_OK;
}

/* How many bytes one replacement character stands for: all that could still have begun a character. */
static size_t length_of_broken(hs_utf8 text)
{
    const uint8_t first = (uint8_t)text.bytes[0], second = text.length > 1 ? (uint8_t)text.bytes[1] : 0;
    const uint8_t least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    const uint8_t most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;

    if (first < 0xe0 || first > 0xf4 || second < least || second > most)
        return 1;
    return first >= 0xf0 && text.length > 2 && hs_char_continues(text.bytes[2]) ? 3 : 2;
}

static hs_status decode_bytes(const decoder_step *step, const strings *in, strings *out, hs_token_run *run)
{
    hs_buffer *bytes = hs_fresh_buffer(&run->work[0]);

    (void)step;
    for (size_t i = 0; i < count_of(in); i++) {
        const hs_utf8 token = string_at(in, i);
        const size_t start = bytes->length;
        int byte = 0;

        for (size_t at = 0;
             at < token.length && (byte = hs_byte_of_char(hs_char_read(token.bytes, &at))) >= 0;)
            hs_buffer_append(bytes, &(char){(char)byte}, 1);
        /* An added token may hold any character, and stands for itself. */
        if (byte < 0) {
            bytes->length = start;
            hs_buffer_append(bytes, token.bytes, token.length);
        }
    }
    for (hs_utf8 left = {bytes->data, bytes->length}; left.bytes && left.length > 0;) {
        const size_t valid = hs_utf8_valid_length(left);

        hs_buffer_append(&out->text, left.bytes, valid);
        left = after(left, valid);
        if (left.length > 0) {
            hs_buffer_append_text(&out->text, REPLACEMENT_CHARACTER);
            left = after(left, length_of_broken(left));
        }
    }
    end_string(out);
    return bytes->failed ? hs_out_of_memory(run->err) : HS_OK;
}

static bool is_byte_token(hs_utf8 token)
{
    return token.length == 6 && memcmp(token.bytes, "<0x", 3) == 0 &&
           isxdigit((unsigned char)token.bytes[3]) && isxdigit((unsigned char)token.bytes[4]) &&
           token.bytes[5] == '>';
}

static hs_status decode_byte_fallback(const decoder_step *step, const strings *in, strings *out,
                                      hs_token_run *run)
{
    (void)step;
    for (size_t i = 0; i < count_of(in);) {
        hs_buffer *bytes = hs_fresh_buffer(&run->work[0]);

        for (; i < count_of(in) && is_byte_token(string_at(in, i)); i++)
            hs_buffer_append(bytes, &(char){(char)strtol(string_at(in, i).bytes + 3, NULL, 16)}, 1);
        if (bytes->failed)
            return hs_out_of_memory(run->err);

        const hs_utf8 text = bytes->length > 0 ? (hs_utf8){bytes->data, bytes->length} : string_at(in, i++);

        if (hs_utf8_valid_length(text) == text.length) {
            hs_buffer_append(&out->text, text.bytes, text.length);
            end_string(out);
            continue;
        }
        for (size_t j = 0; j < text.length; j++) {
            hs_buffer_append_text(&out->text, REPLACEMENT_CHARACTER);
            end_string(out);
        }
    }
    return HS_OK;
}

static hs_status decode_metaspace(const decoder_step *step, const strings *in, strings *out,
                                  hs_token_run *run)
{
    (void)run;
    for (size_t i = 0; i < count_of(in); i++) {
        append_replacing(&out->text, string_at(in, i), step->mark,
                         i == 0 && step->drops_first_marks ? "" : " ");
        end_string(out);
    }
    return HS_OK;
}

static hs_status decode_suffix(const decoder_step *step, const strings *in, strings *out, hs_token_run *run)
{
    (void)run;
    for (size_t i = 0; i < count_of(in); i++) {
        append_replacing(&out->text, string_at(in, i), step->mark, i + 1 == count_of(in) ? "" : " ");
        end_string(out);
    }
    return HS_OK;
}

static hs_status decode_fuse(const decoder_step *step, const strings *in, strings *out, hs_token_run *run)
{
    (void)step, (void)run;
    hs_buffer_append(&out->text, in->text.data, in->text.length);
    end_string(out);
    return HS_OK;
}

static hs_status decode_strip(const decoder_step *step, const strings *in, strings *out, hs_token_run *run)
{
    const size_t size = step->mark.length;

    (void)run;
    for (size_t i = 0; i < count_of(in); i++) {
        hs_utf8 token = string_at(in, i);

        for (size_t j = 0; j < step->from_start && starts_with(token, step->mark); j++)
            token = after(token, size);
        for (size_t j = 0; j < step->from_end && token.length >= size &&
                           starts_with(after(token, token.length - size), step->mark);
             j++)
            token.length -= size;
        hs_buffer_append(&out->text, token.bytes, token.length);
        end_string(out);
    }
    return HS_OK;
}

static hs_status decode_replace(const decoder_step *step, const strings *in, strings *out, hs_token_run *run)
{
    hs_rewrite *rewrite = &run->normalized[0];

    for (size_t i = 0; i < count_of(in); i++) {
        hs_piece piece = {.bytes = string_at(in, i).bytes, .length = string_at(in, i).length};

        hs_token_run_begin_rewrite(run, rewrite);
        if (piece.length > 0)
            HS_TRY(hs_rewrite_matches(&step->replace, &piece, rewrite, run));
        HS_TRY(hs_token_run_end_rewrite(run, rewrite, &piece));
        hs_buffer_append(&out->text, piece.bytes, piece.length);
        end_string(out);
        if (out->text.length > rewrite->limit)
            return hs_fail(run->err, HS_TOO_LARGE, "the decoder makes the text longer than %zu bytes",
                           rewrite->limit);
    }
    return HS_OK;
}

static void read_decoder(hs_tokenizer_builder *builder, const char *type, const json_t *part, void *context)
{
    hs_token_decoder *decoder = context;
    decoder_step step = {0};

    if (hs_part_is(part, "WordPiece"))
        step = (decoder_step){.decode = decode_word_piece,
                              .mark = hs_part_text(builder, part, "prefix", "##"),
                              .cleans_up = hs_part_flag(builder, part, "cleanup", true)};
    else if (hs_part_is(part, "ByteLevel"))
        step.decode = decode_bytes;
    else if (hs_part_is(part, "ByteFallback"))
        step.decode = decode_byte_fallback;
    else if (hs_part_is(part, "Fuse"))
        step.decode = decode_fuse;
    else if (hs_part_is(part, "Metaspace"))
        step = (decoder_step){.decode = decode_metaspace,
                              .mark = hs_part_char(builder, part, "replacement"),
                              .drops_first_marks = hs_prepend_scheme_read(builder, part) != HS_PREPEND_NEVER};
    else if (hs_part_is(part, "BPEDecoder"))
        step = (decoder_step){.decode = decode_suffix, .mark = hs_part_text(builder, part, "suffix", "</w>")};
    else if (hs_part_is(part, "Strip"))
        step = (decoder_step){.decode = decode_strip,
                              .mark = hs_part_char(builder, part, "content"),
                              .from_start = hs_part_number(builder, part, "start", 0, INT32_MAX),
                              .from_end = hs_part_number(builder, part, "stop", 0, INT32_MAX)};
    else if (hs_part_is(part, "Replace"))
        step = (decoder_step){.decode = decode_replace,
                              .replace = {.pattern = hs_pattern_read(builder, part),
                                          .text = hs_part_text(builder, part, "content", NULL)}};
    else
        hs_part_refuse(builder, "decoder", type);
    if (decoder->count == HS_MAX_TOKENIZER_STEPS)
        hs_part_fail(builder, HS_TOO_LARGE, "a Sequence has more than %d steps", HS_MAX_TOKENIZER_STEPS);
    else
        decoder->steps[decoder->count++] = step;
}

void hs_token_decoder_read(hs_tokenizer_builder *builder, const json_t *part, hs_token_decoder *out)
{
    out->steps = hs_part_allocate(builder, HS_MAX_TOKENIZER_STEPS, sizeof *out->steps);
    hs_part_read_all(builder, part, "decoders", read_decoder, out);
    /* With no decoder, the tokens get spaces between them. */
    if (!part && out->steps)
        out->steps[out->count++] = (decoder_step){.decode = decode_word_piece};
}

static strings *emptied(strings *list)
{
    hs_fresh_buffer(&list->text);
    hs_fresh_buffer(&list->ends);
    return list;
}

static hs_status take_steps(const hs_token_decoder *decoder, strings lists[2], hs_buffer *out,
                            hs_token_run *run)
{
    for (size_t i = 0;; i++) {
        const strings *in = &lists[i % 2];

        if (in->text.failed || in->ends.failed)
            return hs_out_of_memory(run->err);
        if (i == decoder->count) {
            hs_buffer_append(out, in->text.data, in->text.length);
            return out->failed ? hs_out_of_memory(run->err) : HS_OK;
        }
        HS_TRY(decoder->steps[i].decode(&decoder->steps[i], in, emptied(&lists[1 - i % 2]), run));
    }
}

hs_status hs_token_decoder_join(const hs_token_decoder *decoder, const hs_utf8 *tokens, size_t count,
                                hs_buffer *out, hs_error *err)
{
    strings lists[2] = {0};
    hs_token_run run = {.err = err};

    for (size_t i = 0; i < count; i++)
        if (hs_utf8_valid_length(tokens[i]) < tokens[i].length)
            return hs_fail(err, HS_INVALID, "token %zu is not valid UTF-8", i);
    emptied(&lists[0]);
    for (size_t i = 0; i < count; i++) {
        hs_buffer_append(&lists[0].text, tokens[i].bytes, tokens[i].length);
        end_string(&lists[0]);
    }
    run.text.length = lists[0].text.length; /* which bounds how far it may grow */

    const hs_status status = take_steps(decoder, lists, out, &run);

    for (size_t i = 0; i < HS_COUNT_OF(lists); i++) {
        hs_buffer_free(&lists[i].text);
        hs_buffer_free(&lists[i].ends);
    }
    hs_token_run_free(&run);
    return status;
}
