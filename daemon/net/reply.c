#include "daemon/net/reply.h"

hs_http_status hs_http_status_of(hs_status status)
{
    switch (status) {
    case HS_OK:
        return HS_HTTP_OK;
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
    case HS_IO:
    case HS_INTERNAL:
        break;
    }
    return HS_HTTP_INTERNAL;
}

hs_reply hs_reply_json(hs_http_status status, json_t *document)
{
    return (hs_reply){.status = status, .message = hs_message_json(document)};
}

hs_reply hs_reply_refusal(hs_http_status status, const char *text)
{
    return (hs_reply){.status = status, .message = hs_message_error(text)};
}

hs_reply hs_reply_error(const hs_error *err)
{
    return hs_reply_refusal(err->status == HS_OK ? HS_HTTP_INTERNAL : hs_http_status_of(err->status),
                            err->message);
}
