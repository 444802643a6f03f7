/* photos.h - what the codecs share for requests about photos.
 *
 * Threads: any thread. */
#ifndef HS_API_IMAGE_PHOTOS_H
#define HS_API_IMAGE_PHOTOS_H

#include "api/codec.h"
#include "api/json/view.h"

/* Makes room for the photos, unless the model refuses them or there are none or too many. `base64_bytes` is
 * at least the length of all that will be given to hs_photo_from_base64. */
hs_status hs_photos_begin(hs_image_request *request, const hs_model_metadata *model, size_t count,
                          size_t base64_bytes, hs_error *err);
/* Reads a JSON string of base64, in either alphabet. It may have white space, and may be a data: URI. */
hs_status hs_photo_from_base64(hs_image_request *request, size_t index, hs_json_view text, hs_error *err);
/* Reads an option of the model's task. Any other key is refused, since it may have been meant to change the
 * answer. */
hs_status hs_read_photo_option(hs_image_request *request, hs_model_task task, hs_json_view key,
                               hs_json_view value, hs_error *err);
/* Reads an object of such options, which may be absent. */
hs_status hs_read_photo_options(hs_image_request *request, hs_model_task task, hs_json_view object,
                                hs_error *err);

/* Writes a list with the answer for each photo, or only that answer if they came in no list. */
void hs_write_photo_answers(hs_buffer *out, const hs_result *result);

#endif
