/* normal_forms.c - NFC, NFD, NFKC and NFKD.
 *
 * utf8proc's own function keeps no offsets, and sorts a run of marks in quadratic time. So it is asked only
 * about one character, or one pair, at a time. */
#include <utf8proc.h>

#include "daemon/pipelines/text/tokenizer/steps.h"

enum {
    LONGEST_DECOMPOSITION = 18,
    SHORT_RUN = 16,
};

typedef struct unit {
    uint32_t code;
    int16_t replaced; /* for hs_rewrite_replace */
    uint8_t combining_class;
    bool composes;
} unit;

typedef struct former {
    const hs_piece *piece;
    size_t replaced_to;
    hs_rewrite *out;
    bool composes;
    hs_buffer *units; /* a starter, except at the text's start, and the marks after it */
    hs_buffer *spare;
} former;

static void sort_marks(former *f, unit *marks, size_t count)
{
    if (count <= SHORT_RUN) {
        for (size_t i = 1; i < count; i++) {
            const unit moved = marks[i];
            size_t to = i;

            for (; to > 0 && marks[to - 1].combining_class > moved.combining_class; to--)
                marks[to] = marks[to - 1];
            marks[to] = moved;
        }
        return;
    }

    unit *sorted = (unit *)(void *)hs_buffer_reserve(f->spare, count * sizeof *sorted);
    size_t places[257] = {0};

    if (!sorted)
        return;
    for (size_t i = 0; i < count; i++)
        places[marks[i].combining_class + 1]++;
    for (size_t i = 1; i < HS_COUNT_OF(places); i++)
        places[i] += places[i - 1];
    for (size_t i = 0; i < count; i++)
        sorted[places[marks[i].combining_class]++] = marks[i];
    memcpy(marks, sorted, count * sizeof *sorted);
}

static bool compose(unit *starter, unit next)
{
    int32_t pair[] = {(int32_t)starter->code, (int32_t)next.code};

    /* utf8proc may know a composite that is newer than the library. */
    if (!next.composes || utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE | UTF8PROC_STABLE) != 1 ||
        !(hs_char_classes((uint32_t)pair[0]) & HS_CHAR_DECOMPOSES))
        return false;
    starter->code = (uint32_t)pair[0];
    starter->replaced = (int16_t)(starter->replaced + next.replaced);
    return true;
}

/* Sorts and composes the units that wait, and returns how many are left. */
static size_t settle(former *f)
{
    unit *units = (unit *)(void *)f->units->data;
    const size_t count = f->units->length / sizeof *units;
    size_t kept = 1;

    if (count < 2)
        return count;
    sort_marks(f, units, count);
    if (!f->composes || units[0].combining_class != 0)
        return count;
    for (size_t i = 1; i < count; i++)
        if (units[kept - 1].combining_class == units[i].combining_class || !compose(&units[0], units[i]))
            units[kept++] = units[i];
    return kept;
}

static void write_units(former *f, size_t count)
{
    const unit *units = (const unit *)(void *)f->units->data;

    for (size_t i = 0; i < count; i++)
        hs_rewrite_replace(f->out, units[i].code, f->piece, &f->replaced_to, units[i].replaced);
    f->units->length = 0;
}

static void add(former *f, uint32_t code, uint32_t classes, bool is_first)
{
    const unit next = {.code = code,
                       .replaced = is_first,
                       .combining_class = classes & HS_CHAR_REORDERS
                                              ? (uint8_t)utf8proc_get_property((int32_t)code)->combining_class
                                              : 0,
                       .composes = f->composes && (classes & HS_CHAR_COMPOSES)};

    if (next.combining_class == 0) {
        const size_t count = settle(f);
        unit *first = (unit *)(void *)f->units->data;

        /* A starter can join only a starter right before it. */
        if (count == 1 && first->combining_class == 0 && compose(first, next)) {
            f->units->length = sizeof next;
            return;
        }
        write_units(f, count);
    }
    hs_buffer_append(f->units, &next, sizeof next);
}

hs_status hs_rewrite_normal_form(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                                 hs_token_run *run)
{
    const uint32_t decomposing = step->form.is_loose ? HS_CHAR_DECOMPOSES_LOOSELY : HS_CHAR_DECOMPOSES;
    const utf8proc_option_t options = UTF8PROC_DECOMPOSE | (step->form.is_loose ? UTF8PROC_COMPAT : 0);
    former f = {.piece = piece,
                .out = out,
                .composes = step->form.composes,
                .units = hs_fresh_buffer(&run->work[0]),
                .spare = hs_fresh_buffer(&run->work[1])};

    for (size_t at = 0; at < piece->length && out->status == HS_OK;) {
        const uint32_t code = hs_char_read(piece->bytes, &at), classes = hs_char_classes(code);
        int32_t parts[LONGEST_DECOMPOSITION];

        if (!(classes & decomposing)) {
            add(&f, code, classes, true);
            continue;
        }

        const utf8proc_ssize_t count =
            utf8proc_decompose_char((int32_t)code, parts, HS_COUNT_OF(parts), options, NULL);

        for (utf8proc_ssize_t i = 0; i < HS_MIN(count, LONGEST_DECOMPOSITION); i++)
            add(&f, (uint32_t)parts[i], hs_char_classes((uint32_t)parts[i]), i == 0);
    }
    if (!piece->is_open)
        write_units(&f, settle(&f));
    return f.units->failed || f.spare->failed ? hs_out_of_memory(run->err) : HS_OK;
}
