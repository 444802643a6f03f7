/* formats.h - the readers of the three formats. Each is given a file that begins with its own mark. */
#ifndef HS_DAEMON_PHOTO_FORMATS_H
#define HS_DAEMON_PHOTO_FORMATS_H

#include "daemon/pipelines/image/formats/photo_file.h"

hs_status hs_jpeg_open(hs_photo_file *file, hs_error *err);
hs_status hs_png_open(hs_photo_file *file, hs_error *err);
hs_status hs_webp_open(hs_photo_file *file, hs_error *err);

#define HS_EXIF_MARK "Exif\0"

/* From 1 to 8, or 0 if the data has none. It may begin with HS_EXIF_MARK and its NUL. */
int hs_exif_orientation(const uint8_t *data, size_t length);

/* These return HS_INVALID. */
hs_status hs_refuse_short_photo(const hs_photo_file *file, hs_error *err);
hs_status hs_refuse_damaged_photo(const hs_photo_file *file, const char *cause, hs_error *err);

static inline size_t hs_read_unsigned(const uint8_t *at, size_t bytes, bool is_big_endian)
{
    size_t value = 0;

    for (size_t i = 0; i < bytes; i++)
        value = value << 8 | at[is_big_endian ? i : bytes - 1 - i];
    return value;
}

#endif
