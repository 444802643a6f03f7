#include "daemon/http/headers.h"

#include <string.h>
#include <strings.h>

#include "api/text.h"

#define REQUEST_ID_HEADER "X-Request-Id"

struct search {
    const char *name, *value;
    bool conflicting;
};

static enum MHD_Result compare_header(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    struct search *search = context;

    (void)kind;
    if (strcasecmp(name, search->name) == 0) {
        search->conflicting |= search->value && strcmp(search->value, value) != 0;
        search->value = value;
    }
    return MHD_YES;
}

/* libmicrohttpd would give the first of several without comparing them. */
static hs_status find_header(struct MHD_Connection *connection, const char *name, const char **out,
                             hs_error *err)
{
    struct search search = {.name = name};

    MHD_get_connection_values(connection, MHD_HEADER_KIND, compare_header, &search);
    *out = search.value;
    if (search.conflicting)
        return hs_fail(err, HS_INVALID, "the header %s is given twice, with different values", name);
    return HS_OK;
}

/* Leaves *out alone if the header is absent. */
static hs_status find_length(struct MHD_Connection *connection, const char *name, size_t *out, hs_error *err)
{
    const char *text;
    int64_t length;

    HS_TRY(find_header(connection, name, &text, err));
    if (!text)
        return HS_OK;

    const char *end = text;

    if (!hs_scan_decimal(&end, &length) || end[strspn(end, " \t")] != '\0')
        return hs_fail(err, HS_INVALID, "the header %s must be a number of bytes, not \"%.40s\"", name, text);
    *out = (size_t)length;
    return HS_OK;
}

static hs_status read_encodings(struct MHD_Connection *connection, hs_framing *out, hs_error *err)
{
    const char *transfer, *content;

    HS_TRY(find_header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING, &transfer, err));
    HS_TRY(find_header(connection, MHD_HTTP_HEADER_CONTENT_ENCODING, &content, err));
    if (transfer && strcasecmp(transfer, "chunked") != 0)
        return hs_fail(err, HS_UNSUPPORTED, "Transfer-Encoding \"%.40s\" is not supported; only chunked is",
                       transfer);
    if (transfer && MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH))
        return hs_fail(err, HS_INVALID, "send either Content-Length or Transfer-Encoding, not both");
    out->has_body = transfer != NULL;
    return hs_coding_read(content, &out->coding, err);
}

static const char *first_header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const char *bearer_key(struct MHD_Connection *connection)
{
    const char *value = first_header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    const size_t length = strlen("Bearer ");

    return value && strncasecmp(value, "Bearer ", length) == 0 ? value + length + strspn(value + length, " ")
                                                               : NULL;
}

hs_status hs_headers_read(struct MHD_Connection *connection, hs_exchange *exchange, hs_framing *out,
                          hs_error *err)
{
    exchange->key = bearer_key(connection);
    exchange->accepted_coding =
        hs_coding_preferred(first_header(connection, MHD_HTTP_HEADER_ACCEPT_ENCODING));
    *out = (hs_framing){.json_length = HS_ALL_JSON};
    HS_TRY(read_encodings(connection, out, err));
    HS_TRY(find_length(connection, MHD_HTTP_HEADER_CONTENT_LENGTH, &out->content_length, err));
    out->has_body |= out->content_length > 0;
    return find_length(connection, HS_JSON_LENGTH_HEADER, &out->json_length, err);
}

bool hs_headers_read_request_id(struct MHD_Connection *connection, char out[HS_MAX_REQUEST_ID + 1])
{
    const char *given = first_header(connection, REQUEST_ID_HEADER);
    const size_t length = given ? strnlen(given, HS_MAX_REQUEST_ID) : 0;

    for (size_t i = 0; i < length; i++)
        out[i] = given[i] >= ' ' && given[i] < 0x7f ? given[i] : '?';
    out[length] = '\0';
    return length > 0;
}

bool hs_headers_write(struct MHD_Response *response, const hs_reply *reply, const char *request_id,
                      bool last_on_connection)
{
    char json_length[sizeof "18446744073709551615"];
    const struct {
        const char *name, *value;
    } headers[] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, reply->content_type},
        {HS_JSON_LENGTH_HEADER, reply->json_length > 0 ? json_length : NULL},
        {MHD_HTTP_HEADER_CONTENT_ENCODING, reply->coding},
        {REQUEST_ID_HEADER, request_id},
        {MHD_HTTP_HEADER_WWW_AUTHENTICATE, reply->status == HS_HTTP_NO_CREDENTIALS ? "Bearer" : NULL},
        {MHD_HTTP_HEADER_ALLOW, reply->allow},
        {MHD_HTTP_HEADER_RETRY_AFTER, reply->status == HS_HTTP_UNAVAILABLE ? "1" : NULL},
        {MHD_HTTP_HEADER_CONNECTION, last_on_connection ? "close" : NULL},
    };

    if (reply->json_length > 0)
        snprintf(json_length, sizeof json_length, "%zu", reply->json_length);
    for (size_t i = 0; i < HS_COUNT_OF(headers); i++)
        if (headers[i].value &&
            MHD_add_response_header(response, headers[i].name, headers[i].value) != MHD_YES)
            return false;
    for (const hs_header *own = reply->headers; own && own->name; own++)
        if (MHD_add_response_header(response, own->name, own->value) != MHD_YES)
            return false;
    return true;
}
