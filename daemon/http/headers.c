#include "daemon/http/headers.h"

#include <string.h>
#include <strings.h>

#include "api/base/text.h"

/* Leaves *out alone if `text` is NULL. */
static hs_status read_length(const char *name, const char *text, size_t *out, hs_error *err)
{
    const char *end = text;
    int64_t length;

    if (!text)
        return HS_OK;
    if (!hs_scan_decimal(&end, &length) || end[strspn(end, " \t")] != '\0')
        return hs_fail(err, HS_INVALID, "the header %s must be a number of bytes, not \"%.40s\"", name, text);
    *out = (size_t)length;
    return HS_OK;
}

static hs_status check_transfer_encoding(const hs_fields *fields, bool is_http_1_0, hs_error *err)
{
    if (!fields->transfer_encoding)
        return HS_OK;
    if (strcasecmp(fields->transfer_encoding, "chunked") != 0)
        return hs_fail(err, HS_UNSUPPORTED, "Transfer-Encoding \"%.40s\" is not supported; only chunked is",
                       fields->transfer_encoding);
    if (fields->content_length)
        return hs_fail(err, HS_INVALID, "send either Content-Length or Transfer-Encoding, not both");
    if (is_http_1_0)
        return hs_fail(err, HS_INVALID, "HTTP/1.0 has no Transfer-Encoding; send a Content-Length");
    return HS_OK;
}

hs_status hs_headers_read_framing(const hs_fields *fields, bool is_http_1_0, hs_framing *out, hs_error *err)
{
    *out = (hs_framing){.json_length = HS_ALL_JSON};
    HS_TRY(check_transfer_encoding(fields, is_http_1_0, err));
    HS_TRY(hs_coding_read(fields->content_encoding, &out->coding, err));
    HS_TRY(read_length(MHD_HTTP_HEADER_CONTENT_LENGTH, fields->content_length, &out->content_length, err));
    out->has_body = fields->transfer_encoding || out->content_length > 0;
    return read_length(HS_JSON_LENGTH_HEADER, fields->json_length, &out->json_length, err);
}

bool hs_headers_write(struct MHD_Response *response, const hs_reply *reply, const char *request_id,
                      bool last_on_connection)
{
    char json_length[sizeof "18446744073709551615"];
    const struct {
        const char *name, *value;
    } headers[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, reply->message.content_type},
        {HS_JSON_LENGTH_HEADER, reply->message.json_length > 0 ? json_length : NULL},
        {MHD_HTTP_HEADER_CONTENT_ENCODING,
         reply->message.coding == HS_IDENTITY ? NULL : hs_coding_name(reply->message.coding)},
        {HS_REQUEST_ID_HEADER, request_id},
        {MHD_HTTP_HEADER_WWW_AUTHENTICATE, reply->status == HS_HTTP_NO_CREDENTIALS ? "Bearer" : NULL},
        {MHD_HTTP_HEADER_ALLOW, reply->allow},
        {MHD_HTTP_HEADER_RETRY_AFTER,
         reply->status == HS_HTTP_UNAVAILABLE || reply->status == HS_HTTP_OVERLOADED ? "1" : NULL},
        {MHD_HTTP_HEADER_CONNECTION, last_on_connection ? "close" : NULL},
    };

    if (reply->message.json_length > 0)
        snprintf(json_length, sizeof json_length, "%zu", reply->message.json_length);
    for (size_t i = 0; i < HS_COUNT_OF(headers); i++)
        if (headers[i].value &&
            MHD_add_response_header(response, headers[i].name, headers[i].value) != MHD_YES)
            return false;
    for (const hs_header *own = reply->headers; own && own->name; own++)
        if (MHD_add_response_header(response, own->name, own->value) != MHD_YES)
            return false;
    return true;
}
