/* no_libraries.c - takes the place of the readers in a build without the image libraries. */
#include "daemon/pipelines/image/formats/photo_file.h"

hs_status hs_photo_files_check(hs_error *err)
{
    return hs_fail(err, HS_UNSUPPORTED, "this build has no image libraries; configure it --with-images");
}

hs_status hs_photo_file_open(hs_photo_file *file, const void *bytes, size_t length, hs_error *err)
{
    *file = (hs_photo_file){.bytes = bytes, .length = length};
    return hs_photo_files_check(err);
}

hs_status hs_photo_file_decode(const hs_photo_file *file, const atomic_bool *cancel, hs_image *out,
                               hs_error *err)
{
    (void)cancel;
    *out = file->image;
    return hs_photo_files_check(err);
}
