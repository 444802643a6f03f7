#include <string.h>

#include "daemon/pipelines/image/formats/formats.h"
#include "hotshape/engine.h"

hs_status hs_photo_files_check(hs_error *err)
{
    (void)err;
    return HS_OK;
}

hs_status hs_refuse_short_photo(const hs_photo_file *file, hs_error *err)
{
    return hs_fail(err, HS_INVALID, "the %s file is cut short: it stops after %zu bytes", file->format,
                   file->length);
}

hs_status hs_refuse_damaged_photo(const hs_photo_file *file, const char *cause, hs_error *err)
{
    /* As curl's -d does, which also drops line ends. */
    if (!memchr(file->bytes, 0, file->length))
        cause = "it has no zero bytes, as if it was sent as text; with curl, use --data-binary and not -d";
    return hs_fail(err, HS_INVALID, "the %s file is damaged: %s", file->format, cause);
}

static bool has_at(const hs_photo_file *file, size_t offset, const char *mark)
{
    return file->length >= offset + strlen(mark) && memcmp(file->bytes + offset, mark, strlen(mark)) == 0;
}

static hs_status refuse_other(const hs_photo_file *file, hs_error *err)
{
    const hs_format *format =
        hs_find_format((const char *)file->bytes, HS_MIN(file->length, HS_FORMAT_HEAD_BYTES));

    if (file->length == 0)
        return hs_fail(err, HS_INVALID, "the file is empty");
    if (has_at(file, 0, "--"))
        return hs_fail(err, HS_INVALID,
                       "the body is a form; send the file itself, as with curl --data-binary @photo.jpg");
    if (has_at(file, 0, "/9j/") || has_at(file, 0, "iVBOR") || has_at(file, 0, "UklGR") ||
        has_at(file, 0, "data:"))
        return hs_fail(
            err, HS_INVALID,
            "the photo is in base64; send its own bytes, or JSON such as {\"inputs\": \"BASE64\"}");
    return hs_fail(err, HS_INVALID, "the file is %s; send a JPEG, PNG or WebP image",
                   format && format->kind != HS_FORMAT_TEXT ? format->name : "not an image");
}

hs_status hs_photo_file_open(hs_photo_file *file, const void *bytes, size_t length, hs_error *err)
{
    *file = (hs_photo_file){.bytes = bytes, .length = length};
    if (has_at(file, 0, "\xff\xd8\xff"))
        HS_TRY(hs_jpeg_open(file, err));
    else if (has_at(file, 0, "\x89PNG"))
        HS_TRY(hs_png_open(file, err));
    else if (has_at(file, 0, "RIFF") && has_at(file, 8, "WEBP"))
        HS_TRY(hs_webp_open(file, err));
    else
        return refuse_other(file, err);
    file->image.orientation = HS_MAX(file->image.orientation, 1);
    return file->image.width > 0 && file->image.height > 0
               ? HS_OK
               : hs_refuse_damaged_photo(file, "it has no pixels", err);
}

hs_status hs_photo_file_decode(const hs_photo_file *file, const atomic_bool *cancel, hs_image *out,
                               hs_error *err)
{
    const size_t library_bytes = file->image.width * file->image.height * file->bytes_per_pixel;

    *out = file->image;
    HS_TRY(hs_image_allocate(out, err));
    if (!hs_memory_take(library_bytes))
        return hs_out_of_memory(err);

    const hs_status status = file->decode(file, out->pixels, cancel, err);

    hs_memory_give(library_bytes);
    return status;
}
