/* byte_panels.h - 8-bit weights rearranged for the integer products.
 *
 * A matrix is cut into panels of nearly equal width, each a whole number of vectors. A panel is rows of
 * words, with a word for each column:
 *
 *     steps     four terms each. Each segment of the terms starts a new word, and is padded with zeros.
 *     one       the sum of the column
 *     spare     an hs_exceptions, if the loops want one
 *
 * Without VNNI, x86 multiplies bytes quickly only into 16 bits, which a few large weights can overflow. Those
 * weights are the exceptions: they are taken out of the panel, and multiplied one at a time. */
#ifndef HS_KERNELS_BYTE_PANELS_H
#define HS_KERNELS_BYTE_PANELS_H

#include "engine/base/block.h"
#include "engine/kernels/integer_isa.h"
#include "engine/kernels/kernel.h"

/* Every field is as wide as a size_t, so the struct has no padding and memcmp can compare it. */
typedef struct hs_byte_panels {
    /* Set by the caller; as in hs_plain_panel. */
    size_t matrices, columns, segments, length;
    size_t depth, tap_stride, depth_stride, column_stride;
    size_t most_vectors; /* in a panel; 0 for as many as the loops take */

    const hs_integer_loops *loops;
    size_t flip, count, spare;
} hs_byte_panels;

typedef struct hs_exception {
    uint16_t step;
    uint8_t byte; /* in its vector */
    int8_t weight;
} hs_exception;

typedef struct hs_exceptions {
    /* How many of a column's products are sure to sum within 16 bits: the two in half a word, or those in the
     * same halves of an even step of a segment and the next. With 0 there are no exceptions. */
    uint32_t safe_terms;
    uint32_t ends[HS_MOST_PANEL_VECTORS]; /* of each vector's part of the list */
    hs_exception list[];
} hs_exceptions;

static inline size_t hs_words_in(size_t bytes)
{
    return (bytes + HS_WORD_BYTES - 1) / HS_WORD_BYTES;
}

static inline size_t hs_byte_panel_steps(const hs_byte_panels *layout)
{
    return layout->segments * hs_words_in(layout->length);
}

static inline size_t hs_byte_column_words(const hs_byte_panels *layout)
{
    return hs_byte_panel_steps(layout) + 1 + layout->spare;
}

/* The first column of a panel. For panel `count` it is the padded width of the matrix. */
static inline size_t hs_byte_panel_start(const hs_byte_panels *layout, size_t panel)
{
    const size_t lanes = layout->loops->lanes;

    return hs_divide_up(layout->columns, lanes) * panel / layout->count * lanes;
}

/* Completes the layout of the call's weights. If they are among the `constants` it asks for them in that
 * layout, which must be among the plan's parameters, and returns 0. Otherwise it returns the scratch memory
 * that a thread needs to pack a panel. */
size_t hs_plan_byte_panels(hs_byte_panels *layout, const hs_call *call, unsigned constants,
                           bool has_exceptions, hs_plan *plan);

/* Sets the panel and its columns. If `scratch` is not NULL the weights are plain, and it is packed there. */
void hs_find_byte_panel(const hs_byte_panels *layout, const void *weights, size_t matrix, size_t index,
                        void *scratch, hs_panel_part *out);

#endif
