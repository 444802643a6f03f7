/* png.c - PNG through libspng. The library is shown only the chunks that make pixels, so that text and colour
 * profiles are never inflated. */
#include <spng.h>
#include <string.h>

#include "daemon/pipelines/image/formats/formats.h"

#define SIGNATURE "\x89PNG\r\n\x1a\n"

enum {
    SIGNATURE_BYTES = sizeof SIGNATURE - 1,
    CHUNK_HEAD_BYTES = 8,
    CHUNK_FRAME_BYTES = 12, /* the length, the type and the checksum */
    HEADER_BYTES = 13,
    ANCILLARY_BIT = 0x20,
};

/* The whole of a chunk that is known to begin in the file. */
static size_t chunk_bytes(const uint8_t *chunk)
{
    return hs_read_unsigned(chunk, 4, true) + CHUNK_FRAME_BYTES;
}

static bool is_type(const uint8_t *chunk, const char *type)
{
    return memcmp(chunk + 4, type, 4) == 0;
}

/* Its chunks have been checked as far as IEND. */
struct stream {
    const uint8_t *at, *chunk_end;
    bool is_at_last_chunk;
};

static int read_needed(spng_ctx *decoder, void *context, void *out, size_t length)
{
    struct stream *stream = context;

    (void)decoder;
    if (length > 0 && stream->at == stream->chunk_end && !stream->is_at_last_chunk) {
        while (stream->at[4] & ANCILLARY_BIT && !is_type(stream->at, "tRNS"))
            stream->at += chunk_bytes(stream->at);
        stream->chunk_end = stream->at + chunk_bytes(stream->at);
        stream->is_at_last_chunk = is_type(stream->at, "IEND");
    }

    const size_t part = HS_MIN(length, (size_t)(stream->chunk_end - stream->at));

    memcpy(out, stream->at, part);
    stream->at += part;
    if (part == length)
        return 0;
    return stream->is_at_last_chunk ? SPNG_IO_EOF
                                    : read_needed(decoder, stream, (char *)out + part, length - part);
}

static int decode_rows(spng_ctx *decoder, uint8_t *pixels, size_t row_bytes, const atomic_bool *cancel)
{
    struct spng_row_info row;
    int fault =
        spng_decode_image(decoder, NULL, 0, SPNG_FMT_RGBA8, SPNG_DECODE_PROGRESSIVE | SPNG_DECODE_TRNS);

    while (!fault && !(cancel && *cancel) && !(fault = spng_get_row_info(decoder, &row)))
        fault = spng_decode_row(decoder, pixels + row.row_num * row_bytes, row_bytes);
    return fault;
}

static hs_status decode(const hs_photo_file *file, uint8_t *pixels, const atomic_bool *cancel, hs_error *err)
{
    struct stream stream = {.at = file->bytes, .chunk_end = file->bytes + SIGNATURE_BYTES};
    spng_ctx *decoder = spng_ctx_new(0);
    int fault = decoder ? spng_set_png_stream(decoder, read_needed, &stream) : SPNG_EMEM;

    if (!fault)
        fault = decode_rows(decoder, pixels, file->image.width * HS_PIXEL_BYTES, cancel);
    spng_ctx_free(decoder);
    if (!fault)
        return hs_fail(err, HS_CANCELLED, "the decoding was cancelled");
    if (fault == SPNG_EMEM)
        return hs_out_of_memory(err);
    return fault == SPNG_EOI ? HS_OK : hs_refuse_damaged_photo(file, spng_strerror(fault), err);
}

/* As opposed to a palette with degrees of transparency. */
static bool names_one_colour(const uint8_t *chunk, int colour_type)
{
    size_t clear = 0, opaque = 0;

    for (size_t i = CHUNK_FRAME_BYTES; i < chunk_bytes(chunk); i++) {
        clear += chunk[i - CHUNK_FRAME_BYTES + CHUNK_HEAD_BYTES] == 0;
        opaque += chunk[i - CHUNK_FRAME_BYTES + CHUNK_HEAD_BYTES] == UINT8_MAX;
    }
    if (colour_type == SPNG_COLOR_TYPE_INDEXED)
        return clear == 1 && CHUNK_FRAME_BYTES + clear + opaque == chunk_bytes(chunk);
    return colour_type == SPNG_COLOR_TYPE_GRAYSCALE || colour_type == SPNG_COLOR_TYPE_TRUECOLOR;
}

hs_status hs_png_open(hs_photo_file *file, hs_error *err)
{
    const uint8_t *header = file->bytes + HS_MIN(SIGNATURE_BYTES, file->length),
                  *end = file->bytes + file->length, *transparency = NULL;

    file->format = "PNG";
    file->decode = decode;
    if (memcmp(file->bytes, SIGNATURE, (size_t)(header - file->bytes)) != 0)
        return hs_refuse_damaged_photo(file, "its line ends were changed, as if it was sent as text", err);
    for (const uint8_t *chunk = header;; chunk += chunk_bytes(chunk)) {
        if (end - chunk < CHUNK_FRAME_BYTES || chunk_bytes(chunk) > (size_t)(end - chunk))
            return hs_refuse_short_photo(file, err);
        if (is_type(chunk, "eXIf") && !file->image.orientation)
            file->image.orientation =
                hs_exif_orientation(chunk + CHUNK_HEAD_BYTES, chunk_bytes(chunk) - CHUNK_FRAME_BYTES);
        if (is_type(chunk, "tRNS"))
            transparency = chunk;
        if (is_type(chunk, "IEND"))
            break;
    }
    if (!is_type(header, "IHDR") || chunk_bytes(header) < CHUNK_FRAME_BYTES + HEADER_BYTES)
        return hs_refuse_damaged_photo(file, "it does not begin with its header", err);
    file->image.width = hs_read_unsigned(header + CHUNK_HEAD_BYTES, 4, true);
    file->image.height = hs_read_unsigned(header + CHUNK_HEAD_BYTES + 4, 4, true);
    file->has_clear_colour = transparency && names_one_colour(transparency, header[CHUNK_HEAD_BYTES + 9]);
    return HS_OK;
}
