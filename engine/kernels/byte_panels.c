#include "engine/kernels/byte_panels.h"

#include <stdlib.h>
#include <string.h>

#include "engine/ir/compilation.h"
#include "engine/ops/epilogue.h"

enum {
    STEPS_PER_SPARE = 16,
    MOST_WEIGHT = INT16_MAX / UINT8_MAX, /* of each sign, in a sum of 16 bits */
};

typedef struct panel {
    size_t start, width, columns;
    size_t plain_at, packed_at; /* in bytes; in words */
} panel;

static panel panel_of(const hs_byte_panels *layout, size_t matrix, size_t index)
{
    const size_t start = hs_byte_panel_start(layout, index), end = hs_byte_panel_start(layout, index + 1);

    return (panel){.start = start,
                   .width = end - start,
                   .columns = HS_MIN(end, layout->columns) - start,
                   .plain_at = matrix * layout->columns * layout->segments * layout->length +
                               start * layout->column_stride,
                   .packed_at = (matrix * hs_byte_panel_start(layout, layout->count) + start) *
                                hs_byte_column_words(layout)};
}

static size_t exceptions_at(const hs_byte_panels *layout, const panel *p)
{
    return (hs_byte_panel_steps(layout) + 1) * p->width;
}

/* Exceptions */

typedef struct search {
    hs_exception *list; /* NULL to count them, and change nothing */
    size_t count;
} search;

/* The half of a word at `first`, with that at `second` if it is not NULL. */
static void take_largest(search *found, int8_t *first, int8_t *second, hs_exception place, int sign)
{
    int8_t *const at[] = {first, first + 1, second, second ? second + 1 : NULL};
    int terms[4], sum = 0;

    for (int i = 0; i < 4; i++)
        sum += terms[i] = at[i] ? HS_MAX(*at[i] * sign, 0) : 0;
    for (; sum > MOST_WEIGHT; found->count++) {
        int most = 0;

        for (int i = 1; i < 4; i++)
            most = terms[i] > terms[most] ? i : most;
        if (found->list && at[most]) {
            found->list[found->count] = (hs_exception){.step = (uint16_t)(place.step + most / 2),
                                                       .byte = (uint8_t)(place.byte + most % 2),
                                                       .weight = *at[most]};
            *at[most] = 0;
        }
        sum -= terms[most];
        terms[most] = 0;
    }
}

/* In one vector of a step, and of the next step if `second` is not NULL. */
static void search_step(search *found, int8_t *first, int8_t *second, size_t bytes, size_t step)
{
    for (size_t byte = 0; byte < bytes; byte += 2) {
        const hs_exception place = {.step = (uint16_t)step, .byte = (uint8_t)byte};
        int size = abs(first[byte]) + abs(first[byte + 1]), sum = first[byte] + first[byte + 1];

        if (second) {
            size += abs(second[byte]) + abs(second[byte + 1]);
            sum += second[byte] + second[byte + 1];
        }
        for (int sign = -1; sign <= 1 && size + abs(sum) > 2 * MOST_WEIGHT; sign += 2)
            take_largest(found, first + byte, second ? second + byte : NULL, place, sign);
    }
}

/* It stops early if there are more than `most`. `out` may be NULL. */
static size_t search_panel(const hs_byte_panels *layout, const panel *p, uint32_t *words, size_t safe_terms,
                           size_t most, hs_exceptions *out)
{
    const size_t lanes = layout->loops->lanes, run = hs_words_in(layout->length);
    search found = {.list = out ? out->list : NULL};

    for (size_t column = 0; column < p->width; column += lanes) {
        for (size_t step = 0; step < hs_byte_panel_steps(layout) && found.count <= most; step++) {
            int8_t *first = (int8_t *)(words + step * p->width + column);
            const bool has_second = safe_terms == 4 && step % run + 1 < run;

            search_step(&found, first, has_second ? first + p->width * HS_WORD_BYTES : NULL,
                        lanes * HS_WORD_BYTES, step);
            step += has_second;
        }
        if (out)
            out->ends[column / lanes] = (uint32_t)found.count;
    }
    return found.count;
}

static void take_exceptions(const hs_byte_panels *layout, const panel *p, uint32_t *words)
{
    hs_exceptions *out = (hs_exceptions *)(words + exceptions_at(layout, p));
    const size_t room = layout->spare * p->width - sizeof *out / sizeof *words;
    /* An exception takes about as long as summing in fours saves on six vectors. */
    const size_t worthwhile = hs_byte_panel_steps(layout) * p->width / layout->loops->lanes / 6;

    if (hs_byte_panel_steps(layout) > UINT16_MAX)
        return;

    const size_t for_twos = search_panel(layout, p, words, 2, room, NULL);
    const size_t most = HS_MIN(for_twos + worthwhile, room);

    if (for_twos > room)
        return;
    out->safe_terms = search_panel(layout, p, words, 4, most, NULL) <= most ? 4 : 2;
    search_panel(layout, p, words, out->safe_terms, room, out);
}

/* Packing */

static void pack_panel(const hs_byte_panels *layout, const panel *p, const uint8_t *plain, uint32_t *out)
{
    layout->loops->pack(&(hs_plain_panel){.data = plain + p->plain_at,
                                          .columns = p->columns,
                                          .segments = layout->segments,
                                          .length = layout->length,
                                          .depth = layout->depth,
                                          .tap_stride = layout->tap_stride,
                                          .depth_stride = layout->depth_stride,
                                          .column_stride = layout->column_stride,
                                          .flip = (uint8_t)layout->flip},
                        out);
    memset(out + exceptions_at(layout, p), 0, layout->spare * p->width * sizeof *out);
}

/* Where a byte of a step belongs in its plain column. */
static size_t plain_term(const hs_byte_panels *layout, size_t step, size_t byte)
{
    const size_t run = hs_words_in(layout->length);
    const size_t term = step / run * layout->length + step % run * HS_WORD_BYTES + byte;

    return term / layout->depth * layout->tap_stride + term % layout->depth * layout->depth_stride;
}

static void unpack_panel(const hs_byte_panels *layout, const panel *p, const uint32_t *words, uint8_t *plain)
{
    const hs_exceptions *taken = (const hs_exceptions *)(words + exceptions_at(layout, p));
    const size_t run = hs_words_in(layout->length), lanes = layout->loops->lanes;
    const size_t stride = layout->column_stride, columns = p->columns;
    const uint8_t flip = (uint8_t)layout->flip;

    for (size_t step = 0; step < hs_byte_panel_steps(layout); step++) {
        for (size_t byte = 0; byte < HS_MIN(layout->length - step % run * HS_WORD_BYTES, HS_WORD_BYTES);
             byte++) {
            const uint8_t *from = (const uint8_t *)(words + step * p->width) + byte;
            uint8_t *to = plain + plain_term(layout, step, byte);

            for (size_t column = 0; column < columns; column++)
                to[column * stride] = from[column * HS_WORD_BYTES] ^ flip;
        }
    }
    for (size_t vector = 0, i = 0; layout->spare && vector < p->width / lanes; vector++) {
        for (; i < taken->ends[vector]; i++) {
            const hs_exception *each = &taken->list[i];

            plain[plain_term(layout, each->step, each->byte % HS_WORD_BYTES) +
                  (vector * lanes + each->byte / HS_WORD_BYTES) * stride] = (uint8_t)each->weight ^ flip;
        }
    }
}

static hs_status pack(const void *given, const void *plain, void *packed, hs_error *err)
{
    const hs_byte_panels *layout = given;

    for (size_t i = 0; i < layout->matrices * layout->count; i++) {
        const panel p = panel_of(layout, i / layout->count, i % layout->count);

        HS_TRY(hs_compilation_check(err));
        pack_panel(layout, &p, plain, (uint32_t *)packed + p.packed_at);
        if (layout->spare)
            take_exceptions(layout, &p, (uint32_t *)packed + p.packed_at);
    }
    return HS_OK;
}

static hs_status unpack(const void *given, const void *packed, void *plain, hs_error *err)
{
    const hs_byte_panels *layout = given;

    for (size_t i = 0; i < layout->matrices * layout->count; i++) {
        const panel p = panel_of(layout, i / layout->count, i % layout->count);

        HS_TRY(hs_compilation_check(err));
        unpack_panel(layout, &p, (const uint32_t *)packed + p.packed_at, (uint8_t *)plain + p.plain_at);
    }
    return HS_OK;
}

size_t hs_plan_byte_panels(hs_byte_panels *layout, const hs_call *call, unsigned constants,
                           bool has_exceptions, hs_plan *plan)
{
    static const hs_packer packer = {.layout_size = sizeof(hs_byte_panels), .pack = pack, .unpack = unpack};
    const hs_integer_loops *loops = call->isa->integer;
    const size_t widest = loops->lanes * (layout->most_vectors ? layout->most_vectors : loops->panel_vectors);

    layout->loops = loops;
    layout->flip = call->in[HS_WEIGHTS_INPUT].dtype == HS_U8 ? 0x80 : 0;
    layout->count = hs_divide_up(layout->columns, widest);
    layout->spare = has_exceptions ? 1 + hs_byte_panel_steps(layout) / STEPS_PER_SPARE : 0;

    const size_t column_bytes = hs_byte_column_words(layout) * sizeof(uint32_t);

    if (!(constants & HS_BIT(HS_WEIGHTS_INPUT)))
        return hs_round_up(widest * column_bytes, HS_CACHE_LINE);
    plan->forms[plan->form_count++] =
        (hs_form){.input = HS_WEIGHTS_INPUT,
                  .packer = &packer,
                  .layout = layout,
                  .bytes = layout->matrices * hs_byte_panel_start(layout, layout->count) * column_bytes};
    return 0;
}

void hs_find_byte_panel(const hs_byte_panels *layout, const void *weights, size_t matrix, size_t index,
                        void *scratch, hs_panel_part *out)
{
    const panel p = panel_of(layout, matrix, index);

    if (scratch)
        pack_panel(layout, &p, weights, scratch);
    out->b = scratch ? scratch : (const uint32_t *)weights + p.packed_at;
    out->column = p.start;
    out->columns = p.columns;
}
