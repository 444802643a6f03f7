/* photo_file.h - reads JPEG, PNG and WebP files, which are told apart by their bytes.
 *
 * Ownership: an open file borrows its bytes, and owns nothing.
 * Threads:   any thread. */
#ifndef HS_DAEMON_PHOTO_FILE_H
#define HS_DAEMON_PHOTO_FILE_H

#include "hotshape/image.h"

typedef struct hs_photo_file hs_photo_file;

struct hs_photo_file {
    const uint8_t *bytes;
    size_t length;
    const char *format;     /* "JPEG" */
    hs_image image;         /* with no pixels; its sides may be up to 2^32 */
    size_t bytes_per_pixel; /* that the library needs for itself as it decodes */
    bool is_cmyk;
    bool has_clear_colour; /* one colour is transparent, and its pixels get a fourth byte of 0 */
    hs_status (*decode)(const hs_photo_file *file, uint8_t *pixels, const atomic_bool *cancel, hs_error *err);
};

/* Fails with HS_UNSUPPORTED in a build that has no image libraries. */
hs_status hs_photo_files_check(hs_error *err);
/* Reads the size and the orientation, and checks that the file is whole. It decodes nothing. */
hs_status hs_photo_file_open(hs_photo_file *file, const void *bytes, size_t length, hs_error *err);
/* The caller has checked the size. `out` needs hs_image_free even if this fails. `cancel` may be NULL. */
hs_status hs_photo_file_decode(const hs_photo_file *file, const atomic_bool *cancel, hs_image *out,
                               hs_error *err);

#endif
