/* regex.c - searches with PCRE2.
 *
 * PCRE2's own limit starts again at each position, and does not count the characters that a repeat runs over.
 * So it would let "\s+$" take quadratic time. Instead the expression has a callout after each repeat and each
 * group, and a whole search has a budget that is linear in its text. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "daemon/pipelines/text/tokenizer/pattern.h"

enum {
    STEPS_FOR_A_BYTE = 256,
    STEPS_FOR_ANY_TEXT = 4096,
    HEAP_KIB = 32 << 10,
    LIBRARY_UNICODE_VERSION = 16, /* of the library's regular expressions */
};

typedef struct hs_regex {
    pcre2_code *code;
    uint32_t disguised; /* the classes of the characters that PCRE2 would see otherwise than the library */
} hs_regex;

typedef struct hs_regex_work {
    pcre2_match_data *data;
    pcre2_match_context *context;
    hs_matcher *matcher;
    size_t position; /* at the last callout */
} hs_regex_work;

typedef union header {
    size_t bytes;
    max_align_t alignment;
} header;

static void release_code(void *code)
{
    pcre2_code_free(code);
}

static pcre2_code *compile(hs_tokenizer_builder *builder, hs_utf8 source, const hs_buffer *translated,
                           uint32_t options)
{
    int error = 0;
    PCRE2_SIZE offset;
    PCRE2_UCHAR message[128];
    size_t size = 0, jit_size = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)translated->data, translated->length, options, &error, &offset, NULL);

    if (!code) {
        pcre2_get_error_message(error, message, sizeof message);
        hs_part_fail(builder, error == PCRE2_ERROR_HEAP_FAILED ? HS_NO_MEMORY : HS_UNSUPPORTED,
                     "a regular expression is not supported (%s): %s", message, source.bytes);
        return NULL;
    }
    /* Where no machine code may be made, PCRE2 interprets the expression. */
    (void)pcre2_jit_compile(code, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
    pcre2_pattern_info(code, PCRE2_INFO_SIZE, &size);
    pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &jit_size);
    hs_part_adopt(builder, code, size + jit_size, release_code);
    return code;
}

const hs_regex *hs_regex_compile(hs_tokenizer_builder *builder, hs_utf8 source, bool is_oniguruma)
{
    const uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_NO_AUTO_CAPTURE | PCRE2_NO_START_OPTIMIZE |
                             (is_oniguruma ? PCRE2_MULTILINE : PCRE2_DOLLAR_ENDONLY);
    hs_regex *regex = hs_part_allocate(builder, 1, sizeof *regex);
    hs_buffer translated = {.is_budgeted = true};
    char version[32] = "";

    if (!regex)
        return NULL;
    hs_regex_translate(builder, source, is_oniguruma, &translated);
    if (builder->status == HS_OK)
        regex->code = compile(builder, source, &translated, options);
    /* Only a Unicode property can tell a new character from an unassigned one. */
    if (builder->status == HS_OK && strcasestr(translated.data, "\\p{")) {
        pcre2_config(PCRE2_CONFIG_UNICODE_VERSION, version);
        regex->disguised = HS_CHAR_REGEX_RECENT;
        if (strtol(version, NULL, 10) > LIBRARY_UNICODE_VERSION)
            regex->disguised |= HS_CHAR_REGEX_UNASSIGNED;
    }
    hs_buffer_free(&translated);
    return regex;
}

/* PCRE2's working memory comes through these two, so that it counts against the memory budget. */
static void *allocate(size_t bytes, void *unused)
{
    (void)unused;
    if (!hs_memory_take(bytes))
        return NULL;

    header *block = malloc(sizeof *block + bytes);

    if (!block) {
        hs_memory_give(bytes);
        return NULL;
    }
    block->bytes = bytes;
    return block + 1;
}

static void release(void *data, void *unused)
{
    (void)unused;
    if (!data)
        return;

    header *block = (header *)data - 1;

    hs_memory_give(block->bytes);
    free(block);
}

void hs_regex_work_free(hs_regex_work *work)
{
    if (!work)
        return;
    pcre2_match_data_free(work->data);
    pcre2_match_context_free(work->context);
    release(work, NULL);
}

static int charge(pcre2_callout_block *block, void *context)
{
    hs_regex_work *work = context;
    hs_matcher *matcher = work->matcher;
    const size_t now = block->current_position;
    const size_t steps = 1 + (now > work->position ? now - work->position : 0);

    if (steps > matcher->steps_left || hs_token_run_poll(matcher->run) != HS_OK)
        return PCRE2_ERROR_CALLOUT;
    matcher->steps_left -= steps;
    work->position = now;
    return 0;
}

static hs_regex_work *make_work(void)
{
    pcre2_general_context *memory = pcre2_general_context_create(allocate, release, NULL);
    hs_regex_work *work = memory ? allocate(sizeof *work, NULL) : NULL;

    if (work)
        *work = (hs_regex_work){.data = pcre2_match_data_create(1, memory),
                                .context = pcre2_match_context_create(memory)};
    pcre2_general_context_free(memory);
    if (!work || !work->data || !work->context) {
        hs_regex_work_free(work);
        return NULL;
    }
    pcre2_set_callout(work->context, charge, work);
    pcre2_set_match_limit(work->context, UINT32_MAX);
    pcre2_set_heap_limit(work->context, HEAP_KIB);
    return work;
}

/* Returns the text with stand-ins for the characters that need them, or NULL if there is no memory. */
static const char *disguise(const hs_piece *piece, uint32_t disguised, hs_buffer *copy)
{
    /* By their length in UTF-8. Unicode will never assign the last two. */
    static const uint32_t unassigned[] = {[2] = 0x378, [3] = 0xffff, [4] = 0x1ffff};

    hs_fresh_buffer(copy);
    for (size_t at = 0, next = 0; disguised && at < piece->length; at = next) {
        const uint32_t code = hs_char_read(piece->bytes, &next), classes = hs_char_classes(code) & disguised;

        if (!classes)
            continue;
        if (copy->length == 0)
            hs_buffer_append(copy, piece->bytes, piece->length);
        if (copy->failed)
            return NULL;
        utf8proc_encode_char(
            (int32_t)(classes & HS_CHAR_REGEX_RECENT ? hs_char_stand_in(code) : unassigned[next - at]),
            (uint8_t *)copy->data + at);
    }
    return copy->length > 0 ? copy->data : piece->bytes;
}

static int search(hs_matcher *matcher, size_t from)
{
    hs_regex_work *work = matcher->run->regex_work;
    uint32_t options = PCRE2_NO_UTF_CHECK | (matcher->piece->is_open ? PCRE2_PARTIAL_HARD : 0);

    for (;; options |= PCRE2_NO_JIT) {
        work->matcher = matcher;
        work->position = from;

        const int result = pcre2_match(matcher->pattern->regex->code, (PCRE2_SPTR)matcher->searched,
                                       matcher->piece->length, from, options, work->data, work->context);

        /* The interpreter can backtrack further than machine code, whose stack is small. */
        if (result != PCRE2_ERROR_JIT_STACKLIMIT)
            return result;
    }
}

hs_status hs_regex_next(hs_matcher *matcher)
{
    hs_token_run *run = matcher->run;
    const hs_piece *piece = matcher->piece;

    if (!run->regex_work)
        run->regex_work = make_work();
    if (!matcher->searched) {
        matcher->searched = disguise(piece, matcher->pattern->regex->disguised, matcher->subject);
        matcher->steps_left = (uint64_t)piece->length * STEPS_FOR_A_BYTE + STEPS_FOR_ANY_TEXT;
    }
    if (!run->regex_work || !matcher->searched)
        return hs_out_of_memory(run->err);

    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(run->regex_work->data);
    int result = search(matcher, matcher->end);

    /* An empty match may not touch the match before it. */
    if (result >= 0 && matcher->has_match && found[1] == matcher->end)
        result = matcher->end < piece->length
                     ? search(matcher, matcher->end + hs_char_size(piece->bytes[matcher->end]))
                     : PCRE2_ERROR_NOMATCH;
    HS_TRY(hs_token_run_poll(run));
    if (result == PCRE2_ERROR_NOMEMORY)
        return hs_out_of_memory(run->err);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH && result != PCRE2_ERROR_PARTIAL)
        return hs_fail(run->err, HS_TOO_LARGE,
                       "the tokenizer's regular expression needs too many steps for this text");
    matcher->has_match = result >= 0 && (!piece->is_open || found[1] < piece->length);
    matcher->start = result == PCRE2_ERROR_NOMATCH ? piece->length : found[0];
    matcher->end = matcher->has_match ? found[1] : matcher->start;
    return HS_OK;
}
