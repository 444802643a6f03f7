#include "api/base/compression.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    CHUNK_BYTES = 1 << 18, /* zlib counts in 32 bits */
    GZIP_WRAPPER = 16,     /* added to the window's bits */
};

static const char *const names[] = {[HS_IDENTITY] = "identity", [HS_DEFLATE] = "deflate", [HS_GZIP] = "gzip"};

/* Headers */

static bool find_coding(const char *name, size_t length, hs_coding *out)
{
    if (length == strlen("x-gzip") && strncasecmp(name, "x-", 2) == 0)
        name += 2, length -= 2;
    for (size_t i = 0; i < HS_COUNT_OF(names); i++) {
        if (length == strlen(names[i]) && strncasecmp(name, names[i], length) == 0) {
            *out = (hs_coding)i;
            return true;
        }
    }
    return false;
}

hs_status hs_coding_read(const char *header, hs_coding *out, hs_error *err)
{
    const size_t length = header ? strcspn(header, " \t") : 0;

    *out = HS_IDENTITY;
    if (length > 0 && (header[length + strspn(header + length, " \t")] || !find_coding(header, length, out)))
        return hs_fail(err, HS_UNSUPPORTED,
                       "Content-Encoding \"%.40s\" is not supported; use gzip or deflate, or neither",
                       header);
    return HS_OK;
}

hs_coding hs_coding_preferred(const char *header)
{
    hs_coding best = HS_IDENTITY, each;
    double best_weight = 0;

    for (const char *at = header ? header : ""; *(at += strspn(at, ", \t")); at += strcspn(at, ",")) {
        const char *equals = memchr(at, '=', strcspn(at, ","));
        const double weight = equals ? strtod(equals + 1, NULL) : 1;

        if (weight > best_weight && find_coding(at, strcspn(at, ",; \t"), &each)) {
            best = each;
            best_weight = weight;
        }
    }
    return best;
}

/* Inflating */

/* Some clients take "deflate" to mean a stream with no wrapper. */
static int window_bits(const unsigned char *bytes, size_t length, hs_coding coding)
{
    if (coding == HS_GZIP)
        return MAX_WBITS + GZIP_WRAPPER;
    return length >= 2 && (bytes[0] & 0xf) == Z_DEFLATED && (bytes[0] << 8 | bytes[1]) % 31 == 0 ? MAX_WBITS
                                                                                                 : -MAX_WBITS;
}

static void feed(z_stream *stream, const char *bytes, size_t length)
{
    stream->avail_in = (uInt)HS_MIN(length - (size_t)((const char *)stream->next_in - bytes), CHUNK_BYTES);
}

static hs_status inflate_all(z_stream *stream, const char *bytes, size_t length, hs_coding coding,
                             size_t most, hs_buffer *out, hs_error *err)
{
    for (size_t total = 0;;) {
        stream->next_out = (Bytef *)hs_buffer_reserve(out, CHUNK_BYTES);
        stream->avail_out = CHUNK_BYTES;
        feed(stream, bytes, length);

        const int result = stream->next_out ? inflate(stream, Z_NO_FLUSH) : Z_MEM_ERROR;
        const size_t made = CHUNK_BYTES - stream->avail_out;
        const bool is_all_read = (const char *)stream->next_in == bytes + length;

        if (made > most - total)
            return hs_fail(err, HS_TOO_LARGE, "the body inflates to more than %zu bytes", most);
        out->length += made;
        if (result == Z_MEM_ERROR || !hs_buffer_settle(out))
            return hs_out_of_memory(err);
        total += made;
        if (result == Z_STREAM_END && is_all_read)
            return HS_OK;
        /* Gzip files may be joined end to end. */
        if (result == Z_STREAM_END && coding == HS_GZIP)
            inflateReset(stream);
        else if (result != Z_OK)
            return hs_fail(err, HS_INVALID, "the body is not the %s that its Content-Encoding says: %s",
                           names[coding],
                           stream->msg   ? stream->msg
                           : is_all_read ? "it is cut short"
                                         : "other bytes follow it");
    }
}

hs_status hs_inflate(const char *bytes, size_t length, hs_coding coding, size_t padding, size_t most,
                     hs_buffer *out, hs_error *err)
{
    z_stream stream = {.next_in = (const Bytef *)bytes};

    if (!hs_buffer_reserve(out, padding))
        return hs_out_of_memory(err);
    out->length = padding;
    if (!hs_buffer_settle(out) || inflateInit2(&stream, window_bits(stream.next_in, length, coding)) != Z_OK)
        return hs_out_of_memory(err);

    const hs_status status = inflate_all(&stream, bytes, length, coding, most, out, err);

    inflateEnd(&stream);
    return status;
}

/* Compressing */

static bool deflate_all(z_stream *stream, const hs_buffer *plain, hs_buffer *out)
{
    const uInt room = (uInt)HS_MIN(deflateBound(stream, plain->length), CHUNK_BYTES);
    int result = Z_OK;

    while (result == Z_OK && (stream->next_out = (Bytef *)hs_buffer_reserve(out, room))) {
        stream->avail_out = room;
        feed(stream, plain->data, plain->length);

        const bool is_last = (const char *)stream->next_in + stream->avail_in == plain->data + plain->length;

        result = deflate(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
        out->length += room - stream->avail_out;
    }
    return result == Z_STREAM_END;
}

bool hs_deflate(hs_buffer *bytes, hs_coding coding)
{
    /* Clearing zlib's usual tables would take longer than a small model does. */
    const bool is_small = bytes->length < 4096;
    const int bits = (is_small ? 12 : MAX_WBITS) + (coding == HS_GZIP ? GZIP_WRAPPER : 0);
    z_stream stream = {.next_in = (const Bytef *)bytes->data};
    hs_buffer compressed = {.is_budgeted = bytes->is_budgeted, .cancel = bytes->cancel};

    if (bytes->failed ||
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, bits, is_small ? 4 : 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return false;

    const bool is_done = deflate_all(&stream, bytes, &compressed);

    hs_buffer_free(is_done ? bytes : &compressed);
    if (is_done)
        *bytes = compressed;
    deflateEnd(&stream);
    return is_done;
}

const char *hs_coding_name(hs_coding coding)
{
    return names[coding];
}
