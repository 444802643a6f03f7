/* response.h - encodes the answer to an inference request. Any thread may call it. */
#ifndef HS_API_RESPONSE_H
#define HS_API_RESPONSE_H

#include "api/request.h"

/* All but `storage` is borrowed for the call. */
typedef struct hs_response {
    const hs_face *model;
    const hs_request *request;
    const char *variant;
    const hs_tensor *outputs; /* all of them, in the signature's order */
    bool strict_json;         /* null for NaN and the infinities */
    /* The list that owns `outputs`, or NULL. The reply may take it as attachments, and leave it {0}. */
    hs_tensor_list *storage;
} hs_response;

hs_reply hs_response_encode(const hs_response *response);
/* Appends the elements as a flat JSON array. */
void hs_write_elements(hs_buffer *out, const hs_tensor *tensor, bool strict_json);

#endif
