#include "daemon/pipelines/text/tokenizer/piece.h"

#include <stdlib.h>
#include <utf8proc.h>

enum {
    FIRST_CAPACITY = 256,
    COST_OF_BYTE = 1 + sizeof(uint32_t),
};

bool hs_rewrite_grow(hs_rewrite *out, size_t extra)
{
    if (out->status == HS_OK && out->length + extra > out->limit)
        out->status = HS_TOO_LARGE;
    if (out->status != HS_OK)
        return false;

    const size_t capacity = HS_MAX(out->length + extra, out->capacity + out->capacity / 2 + FIRST_CAPACITY);
    const size_t cost = (capacity - out->capacity) * COST_OF_BYTE;

    out->status = HS_NO_MEMORY;
    if (!hs_memory_take(cost))
        return false;

    char *bytes = realloc(out->bytes, capacity);
    uint32_t *origins = bytes ? realloc(out->origins, capacity * sizeof *origins) : NULL;

    if (bytes)
        out->bytes = bytes;
    if (!origins) {
        hs_memory_give(cost);
        return false;
    }
    out->origins = origins;
    out->capacity = capacity;
    out->status = HS_OK;
    return true;
}

void hs_rewrite_free(hs_rewrite *out)
{
    if (out->capacity > 0)
        hs_memory_give(out->capacity * COST_OF_BYTE);
    free(out->bytes);
    free(out->origins);
    *out = (hs_rewrite){0};
}

void hs_rewrite_put(hs_rewrite *out, hs_utf8 text, uint32_t origin)
{
    if (!hs_rewrite_reserve(out, text.length))
        return;

    const size_t at = out->length;

    for (size_t i = 0; i < text.length; i++) {
        out->origins[at + i] = origin;
        out->bytes[at + i] = text.bytes[i];
    }
    out->length = at + text.length;
}

void hs_rewrite_put_wide_char(hs_rewrite *out, uint32_t code, uint32_t origin)
{
    char bytes[4];

    hs_rewrite_put(out, (hs_utf8){bytes, (size_t)utf8proc_encode_char((int32_t)code, (uint8_t *)bytes)},
                   origin);
}

void hs_rewrite_copy(hs_rewrite *out, const hs_piece *piece, size_t start, size_t end)
{
    if (start >= end || !hs_rewrite_reserve(out, end - start))
        return;

    uint32_t *origins = out->origins + out->length;

    memcpy(out->bytes + out->length, piece->bytes + start, end - start);
    if (piece->origins)
        memcpy(origins, piece->origins + start, (end - start) * sizeof *origins);
    else
        for (size_t at = start; at < end; at++)
            *origins++ = piece->start + (uint32_t)at;
    out->length += end - start;
}

void hs_rewrite_replace(hs_rewrite *out, uint32_t code, const hs_piece *piece, size_t *at, ptrdiff_t replaced)
{
    const bool is_added = replaced <= 0 || *at == piece->length;

    hs_rewrite_put_char(out, code,
                        is_added ? hs_piece_origin_before(piece, *at) : hs_piece_origin(piece, *at));
    for (; replaced > 0 && *at < piece->length; replaced--)
        *at += hs_char_size(piece->bytes[*at]);
}
