/* photos.h - photos in the Open Inference Protocol: one BYTES input named "image", whose elements are files.
 * In JSON they are base64. The one output is that of hs_oip_task_signature. */
#ifndef HS_API_OIP_PHOTOS_H
#define HS_API_OIP_PHOTOS_H

#include "api/codec.h"

bool hs_oip_brings_photos(const json_t *root, const hs_model_metadata *model);
hs_status hs_oip_read_photos(hs_image_request *request, const hs_model_metadata *model,
                             const hs_envelope *envelope, hs_string binary, hs_error *err);

#endif
