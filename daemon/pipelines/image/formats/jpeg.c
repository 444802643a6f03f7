/* jpeg.c - JPEG through TurboJPEG. The markers are walked here first, because the library gives neither the
 * EXIF data nor the number of scans, and fills a file that is cut short with grey. */
#include <string.h>
#include <turbojpeg.h>

#include "daemon/pipelines/image/formats/formats.h"

enum {
    /* Each scan is a pass over the whole image, however few bytes it has. Encoders write 10 to 20. */
    MAX_SCANS = 100,

    BASELINE = 0xc0,
    PROGRESSIVE = 0xc2,
    HUFFMAN_TABLES = 0xc4,
    ARITHMETIC_TABLES = 0xcc,
    FIRST_RESTART = 0xd0,
    START_OF_IMAGE = 0xd8,
    END_OF_IMAGE = 0xd9,
    START_OF_SCAN = 0xda,
    APPLICATION_1 = 0xe1,
};

/* Cameras write these, and every pixel is there. */
static bool is_harmless(const char *warning)
{
    static const char *const phrases[] = {"extraneous bytes", "JFIF revision", "Invalid SOS parameters",
                                          "Adobe color transform"};

    for (size_t i = 0; i < HS_COUNT_OF(phrases); i++)
        if (strstr(warning, phrases[i]))
            return true;
    return false;
}

/* The inks are stored inverted, as Adobe's programs write them. */
static void convert_cmyk(uint8_t *pixels, size_t count)
{
    for (uint8_t *pixel = pixels; pixel < pixels + count * HS_PIXEL_BYTES; pixel += HS_PIXEL_BYTES)
        for (int channel = 0; channel < 3; channel++)
            pixel[channel] = (uint8_t)((pixel[channel] * pixel[3] + UINT8_MAX / 2) / UINT8_MAX);
}

static hs_status decode(const hs_photo_file *file, uint8_t *pixels, const atomic_bool *cancel, hs_error *err)
{
    const hs_image *image = &file->image;
    tjhandle decoder = tjInitDecompress();
    hs_status status = HS_OK;

    (void)cancel;
    if (!decoder)
        return hs_out_of_memory(err);
    if (tjDecompress2(decoder, file->bytes, file->length, pixels, (int)image->width, 0, (int)image->height,
                      file->is_cmyk ? TJPF_CMYK : TJPF_RGBX, TJFLAG_ACCURATEDCT) != 0) {
        const char *cause = tjGetErrorStr2(decoder);

        if (strstr(cause, "Insufficient memory"))
            status = hs_out_of_memory(err);
        else if (tjGetErrorCode(decoder) != TJERR_WARNING || !is_harmless(cause))
            status = hs_refuse_damaged_photo(file, cause, err);
    }
    tjDestroy(decoder);
    if (status == HS_OK && file->is_cmyk)
        convert_cmyk(pixels, image->width * image->height);
    return status;
}

/* Steps past the next marker that has a segment or ends the file, over any coded data. Returns it, or 0. */
static int next_marker(const uint8_t **at, const uint8_t *end)
{
    while ((*at = memchr(*at, 0xff, (size_t)(end - *at))) && ++*at < end)
        if (**at > 1 && **at != 0xff && (**at < FIRST_RESTART || **at > START_OF_IMAGE))
            return *(*at)++;
    return 0;
}

static hs_status read_frame(hs_photo_file *file, int marker, const uint8_t *frame, size_t length,
                            hs_error *err)
{
    const int kind = marker & ~8; /* that bit chooses arithmetic coding */

    if (length < 6 || file->bytes_per_pixel > 0)
        return hs_refuse_damaged_photo(file, "its frame header is not valid", err);
    if (kind > PROGRESSIVE || frame[0] != 8)
        return hs_fail(err, HS_INVALID,
                       "the JPEG file is lossless or has %d bits a sample; send an ordinary one", frame[0]);
    file->image.height = hs_read_unsigned(frame + 1, 2, true);
    file->image.width = hs_read_unsigned(frame + 3, 2, true);
    file->is_cmyk = frame[5] == 4;
    file->bytes_per_pixel = HS_MAX(frame[5], 1) * sizeof(int16_t);
    return HS_OK;
}

hs_status hs_jpeg_open(hs_photo_file *file, hs_error *err)
{
    const uint8_t *at = file->bytes, *end = at + file->length;
    size_t scans = 0;
    bool is_in_one_scan = true;

    file->format = "JPEG";
    file->decode = decode;
    for (int marker; (marker = next_marker(&at, end)) != END_OF_IMAGE;) {
        if (marker == 0 || end - at < 2 || hs_read_unsigned(at, 2, true) > (size_t)(end - at))
            return memchr(file->bytes, 0, file->length) || file->length < 8
                       ? hs_refuse_short_photo(file, err)
                       : hs_refuse_damaged_photo(file, "", err);

        const uint8_t *segment = at + 2;
        const size_t length = HS_MAX(hs_read_unsigned(at, 2, true), 2) - 2;

        at = segment + length;
        if (marker >> 4 == BASELINE >> 4 && marker != HUFFMAN_TABLES && marker != ARITHMETIC_TABLES) {
            HS_TRY(read_frame(file, marker, segment, length, err));
            is_in_one_scan = (marker & ~8) != PROGRESSIVE;
        } else if (marker == START_OF_SCAN && ++scans > MAX_SCANS) {
            return hs_fail(err, HS_INVALID, "the JPEG file has over %d scans; save it again", MAX_SCANS);
        } else if (marker == START_OF_SCAN) {
            is_in_one_scan &= length > 0 && segment[0] * sizeof(int16_t) == file->bytes_per_pixel;
        } else if (marker == APPLICATION_1 && !file->image.orientation) {
            file->image.orientation = hs_exif_orientation(segment, length);
        }
    }
    /* Otherwise the library keeps every coefficient. */
    if (is_in_one_scan)
        file->bytes_per_pixel = 0;
    return HS_OK;
}
