/* photos.h - photos in :predict. Each is {"b64": ...}, and may be under one key, such as an input's name. */
#ifndef HS_API_V1_PHOTOS_H
#define HS_API_V1_PHOTOS_H

#include "api/codec.h"
#include "api/json/cursor.h"

/* Whether the value of "instances" or "inputs" starts as photos do. */
bool hs_v1_brings_photos(hs_cursor value);
hs_status hs_v1_read_photos(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                            hs_error *err);

#endif
