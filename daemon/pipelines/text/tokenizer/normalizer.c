#include "daemon/pipelines/text/tokenizer/steps.h"

enum {
    DROPPED = 0x110000,
    CAPITAL_I_WITH_DOT = 0x130,
    COMBINING_DOT = 0x307,
};

/* Replaces each character with another, or drops it. Those that stay the same are copied in runs. */
static inline hs_status map_chars(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                                  uint32_t (*map)(const hs_text_step *, uint32_t))
{
    size_t copied = 0;

    hs_rewrite_reserve(out, piece->length);
    for (size_t at = 0, next = 0; at < piece->length; at = next) {
        const uint32_t code = hs_char_read(piece->bytes, &next), mapped = map(step, code);

        if (mapped == code)
            continue;
        hs_rewrite_copy(out, piece, copied, at);
        copied = next;
        if (mapped != DROPPED)
            hs_rewrite_put_char(out, mapped, hs_piece_origin(piece, at));
        /* The one character whose lower case is two. */
        if (code == CAPITAL_I_WITH_DOT && mapped == 'i')
            hs_rewrite_put_char(out, COMBINING_DOT, hs_piece_origin(piece, at));
    }
    hs_rewrite_copy(out, piece, copied, piece->length);
    return HS_OK;
}

static uint32_t cleaned(const hs_text_step *step, uint32_t code)
{
    const uint32_t classes = hs_char_classes(code);

    (void)step;
    return classes & HS_CHAR_CONTROL ? DROPPED : classes & HS_CHAR_SPACE ? ' ' : code;
}

static uint32_t lowered(const hs_text_step *step, uint32_t code)
{
    (void)step;
    if (code < 0x80)
        return code >= 'A' && code <= 'Z' ? code + 'a' - 'A' : code;
    return hs_char_classes(code) & HS_CHAR_HAS_LOWERCASE ? hs_char_lowercase(code) : code;
}

static uint32_t filtered(const hs_text_step *step, uint32_t code)
{
    return hs_char_classes(code) & step->dropped_classes ? DROPPED : code;
}

static uint32_t cleaned_for_nmt(const hs_text_step *step, uint32_t code)
{
    (void)step;
    if (code == '\t' || code == '\n' || code == '\f' || code == '\r' || code == 0x1680 ||
        (code >= 0x200b && code <= 0x200f) || code == 0x2028 || code == 0x2029 || code == 0x2581 ||
        code == 0xfeff || code == 0xfffd)
        return ' ';
    return (code > 0 && code < ' ') || code == 0x7f || code == 0x8f || code == 0x9f ? DROPPED : code;
}

static hs_status clean(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out, hs_token_run *run)
{
    (void)run;
    return map_chars(step, piece, out, cleaned);
}

static hs_status lower(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out, hs_token_run *run)
{
    (void)run;
    return map_chars(step, piece, out, lowered);
}

static hs_status filter(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out, hs_token_run *run)
{
    (void)run;
    return map_chars(step, piece, out, filtered);
}

static hs_status clean_for_nmt(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                               hs_token_run *run)
{
    (void)run;
    return map_chars(step, piece, out, cleaned_for_nmt);
}

/* The library leaves out the first 256 characters of extension E. */
static bool is_chinese(uint32_t code)
{
    return (code >= 0x3400 && code <= 0x4dbf) || (code >= 0x4e00 && code <= 0x9fff) ||
           (code >= 0xf900 && code <= 0xfaff) || (code >= 0x20000 && code <= 0x2a6df) ||
           (code >= 0x2a700 && code <= 0x2b81f) || (code >= 0x2b920 && code <= 0x2ceaf) ||
           (code >= 0x2f800 && code <= 0x2fa1f);
}

static hs_status space_chinese(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                               hs_token_run *run)
{
    size_t copied = 0;

    (void)step, (void)run;
    for (size_t at = 0, next = 0; at < piece->length; at = next) {
        if (!is_chinese(hs_char_read(piece->bytes, &next)))
            continue;
        hs_rewrite_copy(out, piece, copied, at);
        hs_rewrite_put_char(out, ' ', hs_piece_origin(piece, at));
        hs_rewrite_copy(out, piece, at, next);
        hs_rewrite_put_char(out, ' ', hs_piece_origin(piece, at));
        copied = next;
    }
    hs_rewrite_copy(out, piece, copied, piece->length);
    return HS_OK;
}

static hs_status strip(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out, hs_token_run *run)
{
    const size_t start = step->strip.left ? hs_skip_spaces(piece->bytes, 0, piece->length) : 0;

    (void)run;
    hs_rewrite_copy(out, piece, start,
                    step->strip.right ? hs_skip_spaces_back(piece->bytes, start, piece->length)
                                      : piece->length);
    return HS_OK;
}

static hs_status prepend(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out, hs_token_run *run)
{
    (void)run;
    hs_rewrite_put(out, step->text, hs_piece_origin(piece, 0));
    hs_rewrite_copy(out, piece, 0, piece->length);
    return HS_OK;
}

hs_status hs_rewrite_matches(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                             hs_token_run *run)
{
    hs_matcher matcher = {.pattern = &step->pattern,
                          .piece = piece,
                          .run = run,
                          .subject = &run->subjects[HS_MAX_TOKENIZER_STEPS]};

    do {
        const size_t copied = matcher.end;

        HS_TRY(hs_matcher_next(&matcher));
        hs_rewrite_copy(out, piece, copied, matcher.start);
        if (matcher.has_match)
            hs_rewrite_put(out, step->text, hs_piece_origin_before(piece, matcher.end));
    } while (matcher.has_match && out->status == HS_OK);
    return HS_OK;
}

hs_status hs_rewrite_as_bytes(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                              hs_token_run *run)
{
    (void)step, (void)run;
    for (size_t at = 0; at < piece->length; at++)
        hs_rewrite_put_char(out, hs_char_of_byte((uint8_t)piece->bytes[at]), hs_piece_origin(piece, at));
    return HS_OK;
}

static bool is_ascii(const hs_piece *piece)
{
    for (size_t at = 0; at < piece->length; at++)
        if (piece->bytes[at] & 0x80)
            return false;
    return true;
}

hs_status hs_normalize(const hs_text_steps *steps, hs_piece *piece, hs_token_run *run)
{
    for (size_t i = 0, turn = 0; i < steps->count && piece->length > 0; i++) {
        const hs_text_step *step = &steps->list[i];

        /* The last letter of an open piece may yet get an accent. */
        if (step->keeps_ascii && !piece->is_open && is_ascii(piece))
            continue;

        hs_rewrite *out = &run->normalized[turn++ % 2];

        HS_TRY(hs_token_run_poll(run));
        hs_token_run_begin_rewrite(run, out);
        HS_TRY(step->rewrite(step, piece, out, run));
        HS_TRY(hs_token_run_end_rewrite(run, out, piece));
    }
    return HS_OK;
}

void hs_text_steps_add(hs_tokenizer_builder *builder, hs_text_steps *steps, hs_text_step step)
{
    if (steps->count == HS_MAX_TOKENIZER_STEPS)
        hs_part_fail(builder, HS_TOO_LARGE, "a Sequence has more than %d steps", HS_MAX_TOKENIZER_STEPS);
    else
        steps->list[steps->count++] = step;
}

static hs_text_step normal_form(bool is_loose, bool composes)
{
    return (hs_text_step){
        .rewrite = hs_rewrite_normal_form, .keeps_ascii = true, .form = {is_loose, composes}};
}

static hs_text_step without(uint32_t classes)
{
    return (hs_text_step){.rewrite = filter, .keeps_ascii = true, .dropped_classes = classes};
}

static void read_bert(hs_tokenizer_builder *builder, const json_t *part, hs_text_steps *steps)
{
    const bool lowercases = hs_part_flag(builder, part, "lowercase", true);

    if (hs_part_flag(builder, part, "clean_text", true))
        hs_text_steps_add(builder, steps, (hs_text_step){.rewrite = clean});
    if (hs_part_flag(builder, part, "handle_chinese_chars", true))
        hs_text_steps_add(builder, steps, (hs_text_step){.rewrite = space_chinese, .keeps_ascii = true});
    if (hs_part_flag(builder, part, "strip_accents", lowercases)) {
        hs_text_steps_add(builder, steps, normal_form(false, false));
        hs_text_steps_add(builder, steps, without(HS_CHAR_NONSPACING));
    }
    if (lowercases)
        hs_text_steps_add(builder, steps, (hs_text_step){.rewrite = lower});
}

static void read_normalizer(hs_tokenizer_builder *builder, const char *type, const json_t *part, void *steps)
{
    hs_text_step step = {0};

    if (hs_part_is(part, "BertNormalizer")) {
        read_bert(builder, part, steps);
        return;
    }
    if (hs_part_is(part, "NFC") || hs_part_is(part, "NFD") || hs_part_is(part, "NFKC") ||
        hs_part_is(part, "NFKD"))
        step = normal_form(strchr(type, 'K'), strchr(type, 'C'));
    else if (hs_part_is(part, "Lowercase"))
        step.rewrite = lower;
    else if (hs_part_is(part, "StripAccents"))
        step = without(HS_CHAR_MARK);
    else if (hs_part_is(part, "Nmt"))
        step.rewrite = clean_for_nmt;
    else if (hs_part_is(part, "ByteLevel"))
        step.rewrite = hs_rewrite_as_bytes;
    else if (hs_part_is(part, "Prepend"))
        step = (hs_text_step){.rewrite = prepend, .text = hs_part_text(builder, part, "prepend", NULL)};
    else if (hs_part_is(part, "Strip"))
        step = (hs_text_step){.rewrite = strip,
                              .strip = {hs_part_flag(builder, part, "strip_left", true),
                                        hs_part_flag(builder, part, "strip_right", true)}};
    else if (hs_part_is(part, "Replace"))
        step = (hs_text_step){.rewrite = hs_rewrite_matches,
                              .pattern = hs_pattern_read(builder, part),
                              .text = hs_part_text(builder, part, "content", NULL)};
    else if (hs_part_is(part, "Precompiled"))
        step = (hs_text_step){.rewrite = hs_rewrite_precompiled, .charsmap = hs_charsmap_read(builder, part)};
    else
        hs_part_refuse(builder, "normalizer", type);
    hs_text_steps_add(builder, steps, step);
}

static bool has_lowercase(const json_t *part)
{
    const json_t *members = json_object_get(part, "normalizers");

    for (size_t i = 0; i < json_array_size(members); i++)
        if (hs_part_is(json_array_get(members, i), "Lowercase"))
            return true;
    return hs_part_is(part, "Lowercase");
}

void hs_normalizer_read(hs_tokenizer_builder *builder, const json_t *part, bool lowercases,
                        hs_text_steps *out)
{
    if (lowercases && !has_lowercase(part))
        hs_text_steps_add(builder, out, (hs_text_step){.rewrite = lower});
    hs_part_read_all(builder, part, "normalizers", read_normalizer, out);
}
