#include "api/image_request.h"

#include <stdlib.h>

hs_status hs_photo_blame(const hs_image_request *request, size_t index, hs_error *err)
{
    return request->key ? hs_error_prefix(err, "%s[%zu]", request->key, index) : err->status;
}

void hs_image_request_free(hs_image_request *request)
{
    if (!request->photos)
        return;
    free(request->photos);
    hs_buffer_free(&request->decoded);
    hs_buffer_free(&request->values);
    hs_buffer_free(&request->findings);
    hs_buffer_free(&request->starts);
    *request = (hs_image_request){0};
}
