/* webp.c - WebP through libwebp. */
#include <string.h>
#include <webp/decode.h>

#include "daemon/pipelines/image/formats/formats.h"

enum {
    CHUNK_HEAD_BYTES = 8,
    FIRST_CHUNK = 12,
    LOSSY = 1,
};

static hs_status decode(const hs_photo_file *file, uint8_t *pixels, const atomic_bool *cancel, hs_error *err)
{
    const size_t row_bytes = file->image.width * HS_PIXEL_BYTES;

    (void)cancel;
    return WebPDecodeRGBAInto(file->bytes, file->length, pixels, row_bytes * file->image.height,
                              (int)row_bytes)
               ? HS_OK
               : hs_refuse_damaged_photo(file, "its pixels cannot be decoded", err);
}

hs_status hs_webp_open(hs_photo_file *file, hs_error *err)
{
    const size_t end = CHUNK_HEAD_BYTES + hs_read_unsigned(file->bytes + 4, 4, false);
    WebPBitstreamFeatures features;

    file->format = "WebP";
    file->decode = decode;
    if (end > file->length)
        return hs_refuse_short_photo(file, err);
    if (WebPGetFeatures(file->bytes, file->length, &features) != VP8_STATUS_OK)
        return hs_refuse_damaged_photo(file, "its header is not valid", err);
    if (features.has_animation)
        return hs_fail(err, HS_INVALID, "the WebP file is an animation; send one still image");
    file->image.width = (size_t)features.width;
    file->image.height = (size_t)features.height;
    file->bytes_per_pixel = features.format == LOSSY && !features.has_alpha ? 0 : HS_PIXEL_BYTES + 1;
    for (size_t at = FIRST_CHUNK; at + CHUNK_HEAD_BYTES <= end && !file->image.orientation;) {
        const uint8_t *chunk = file->bytes + at;
        const size_t length = HS_MIN(hs_read_unsigned(chunk + 4, 4, false), end - at - CHUNK_HEAD_BYTES);

        if (memcmp(chunk, "EXIF", 4) == 0)
            file->image.orientation = hs_exif_orientation(chunk + CHUNK_HEAD_BYTES, length);
        at += CHUNK_HEAD_BYTES + length + length % 2;
    }
    return HS_OK;
}
