/* piece.h - a stretch of text on its way to the model, with the place that each of its bytes came from.
 *
 * An open piece is only the start of the real one. Whoever is given one passes on just what no further text
 * could change. That is how the first tokens of a long text are found without reading the rest.
 *
 * Ownership: a piece borrows its bytes. A rewrite owns its own, and they count against the memory budget.
 * Threads:   one thread at a time. */
#ifndef HS_TOKENIZER_PIECE_H
#define HS_TOKENIZER_PIECE_H

#include "daemon/pipelines/text/tokenizer/unicode.h"

/* An origin is the offset of any byte of a character of the caller's text. With this bit it is the empty
 * place before that character. */
#define HS_ORIGIN_IS_EMPTY 0x80000000U

typedef struct hs_piece {
    const char *bytes; /* valid UTF-8 */
    size_t length;
    const uint32_t *origins; /* NULL while the bytes are the caller's own */
    uint32_t start;          /* in the caller's text, of the stretch that this was made from */
    bool is_open;
} hs_piece;

static inline uint32_t hs_piece_origin(const hs_piece *piece, size_t at)
{
    return piece->origins ? piece->origins[at] : piece->start + (uint32_t)at;
}

/* Text that is put in at `at` belongs to the character before it. */
static inline uint32_t hs_piece_origin_before(const hs_piece *piece, size_t at)
{
    return at > 0 ? hs_piece_origin(piece, at - 1) : piece->start | HS_ORIGIN_IS_EMPTY;
}

/* The slice must not be empty. It is not open. */
static inline hs_piece hs_piece_slice(const hs_piece *piece, size_t start, size_t end)
{
    return (hs_piece){.bytes = piece->bytes + start,
                      .length = end - start,
                      .origins = piece->origins ? piece->origins + start : NULL,
                      .start = hs_piece_origin(piece, start) & ~HS_ORIGIN_IS_EMPTY};
}

/* Where a piece is written anew. It starts as {0}. After a write fails, `status` says why and the text is of
 * no use, so a writer need not check each call. */
typedef struct hs_rewrite {
    char *bytes;
    uint32_t *origins;
    size_t length, capacity;
    size_t limit; /* it does not grow past this */
    hs_status status;
} hs_rewrite;

bool hs_rewrite_grow(hs_rewrite *out, size_t extra);
void hs_rewrite_free(hs_rewrite *out);

static inline bool hs_rewrite_reserve(hs_rewrite *out, size_t extra)
{
    return extra <= out->capacity - out->length || hs_rewrite_grow(out, extra);
}

/* Appends text that all has one origin. */
void hs_rewrite_put(hs_rewrite *out, hs_utf8 text, uint32_t origin);
void hs_rewrite_put_wide_char(hs_rewrite *out, uint32_t code, uint32_t origin);
void hs_rewrite_copy(hs_rewrite *out, const hs_piece *piece, size_t start, size_t end);

static inline void hs_rewrite_put_char(hs_rewrite *out, uint32_t code, uint32_t origin)
{
    if (code >= 0x80) {
        hs_rewrite_put_wide_char(out, code, origin);
    } else if (hs_rewrite_reserve(out, 1)) {
        out->origins[out->length] = origin;
        out->bytes[out->length++] = (char)code;
    }
}

/* Appends a character in place of the next `replaced` characters of the piece, and moves *at past them. With
 * 0 it is put in before them. The library pairs new characters with old ones in this way, by counting. */
void hs_rewrite_replace(hs_rewrite *out, uint32_t code, const hs_piece *piece, size_t *at,
                        ptrdiff_t replaced);

#endif
