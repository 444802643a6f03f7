#include "api/reply.h"

hs_http_status hs_http_status_of(hs_status status)
{
    switch (status) {
    case HS_INVALID:
    case HS_UNSUPPORTED:
        return HS_HTTP_BAD_REQUEST;
    case HS_NOT_FOUND:
        return HS_HTTP_NOT_FOUND;
    case HS_TOO_LARGE:
        return HS_HTTP_TOO_LARGE;
    case HS_NO_MEMORY:
    case HS_UNAVAILABLE:
        return HS_HTTP_UNAVAILABLE;
    case HS_CANCELLED:
        return HS_HTTP_DEADLINE;
    case HS_OK:
    case HS_IO:
    case HS_INTERNAL:
        break;
    }
    return HS_HTTP_INTERNAL;
}

hs_reply hs_reply_json(hs_http_status status, json_t *document)
{
    hs_reply reply = {.status = status, .content_type = HS_JSON_TYPE};

    hs_json_write(&reply.body, document, 0);
    return reply;
}

hs_reply hs_reply_refusal(hs_http_status status, const char *message)
{
    return hs_reply_json(status, json_pack("{so}", "error", hs_json_text(message)));
}

hs_reply hs_reply_error(const hs_error *err)
{
    return hs_reply_refusal(hs_http_status_of(err->status), err->message);
}
