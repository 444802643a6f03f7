#include "daemon/http/fields.h"

#include <string.h>
#include <strings.h>

#include "api/json/envelope.h"
#include "daemon/http/library.h"

#define FIELD(name, member, repeats)                                                                         \
    {                                                                                                        \
        name, sizeof(name) - 1, offsetof(hs_fields, member), repeats                                         \
    }

static const struct field {
    const char *name;
    size_t length, offset;
    enum {
        FIRST_COUNTS,
        MUST_AGREE,
        ONLY_ONCE,
    } repeats;
} known[] = {
    FIELD(MHD_HTTP_HEADER_HOST, host, MUST_AGREE),
    FIELD(MHD_HTTP_HEADER_ORIGIN, origin, MUST_AGREE),
    FIELD(MHD_HTTP_HEADER_AUTHORIZATION, authorization, FIRST_COUNTS),
    FIELD(MHD_HTTP_HEADER_ACCEPT_ENCODING, accept_encoding, FIRST_COUNTS),
    FIELD(MHD_HTTP_HEADER_CONTENT_LENGTH, content_length, MUST_AGREE),
    FIELD(HS_JSON_LENGTH_HEADER, json_length, MUST_AGREE),
    FIELD(MHD_HTTP_HEADER_TRANSFER_ENCODING, transfer_encoding, ONLY_ONCE),
    FIELD(MHD_HTTP_HEADER_CONTENT_ENCODING, content_encoding, MUST_AGREE),
};

struct reading {
    hs_fields *fields;
    hs_error *err;
    hs_status status;
    const char *line_end; /* of the line before; NULL if the library checks lines itself */
    uintptr_t ending;     /* the bytes that end each line, once the first has shown it */
};

/* Lines. libmicrohttpd 0.9 joins a folded line to the field's name, cuts a line at a NUL, ends the headers at
 * an empty name and takes a bare LF anywhere. None of that shows in what it reports. But it parses in place,
 * so in a sound request each field begins just where the line before has ended. */

static bool follows(struct reading *reading, const char *next, unsigned endings)
{
    const uintptr_t gap = (uintptr_t)next - (uintptr_t)reading->line_end;

    if (reading->ending == 0)
        reading->ending = gap == endings ? strlen("\n") : strlen("\r\n");
    return gap == reading->ending * endings;
}

static hs_status check_line(struct reading *reading, const char *next, unsigned endings)
{
    if (!reading->line_end || follows(reading, next, endings))
        return HS_OK;
    return hs_fail(reading->err, HS_INVALID,
                   "the headers are malformed: each must be \"Name: value\" on a line of its own, with no "
                   "NUL, and every line must end in CRLF");
}

/* Fields */

/* RFC 9110, section 5.6.2. */
static bool is_token(const char *text, size_t length)
{
    for (const char *at = text; at < text + length; at++)
        if (!((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') && *at != '-' && !(*at >= '0' && *at <= '9') &&
            !(*at && strchr("!#$%&'*+.^_`|~", *at)))
            return false;
    return length > 0;
}

static hs_status keep(const struct field *field, const char *value, hs_fields *fields, hs_error *err)
{
    const char **kept = (const char **)(void *)((char *)fields + field->offset);

    if (!*kept)
        *kept = value;
    else if (field->repeats == ONLY_ONCE)
        return hs_fail(err, HS_INVALID, "the header %s is given twice", field->name);
    else if (field->repeats == MUST_AGREE && strcmp(*kept, value) != 0)
        return hs_fail(err, HS_INVALID, "the header %s is given twice, with different values", field->name);
    return HS_OK;
}

static enum MHD_Result read_field(void *context, enum MHD_ValueKind kind, const char *name, size_t length,
                                  const char *value, size_t value_length)
{
    struct reading *reading = context;
    hs_error *err = reading->err;

    (void)kind;
    for (const struct field *field = known; field < known + HS_COUNT_OF(known); field++)
        if (field->length == length && strcasecmp(field->name, name) == 0 &&
            keep(field, value, reading->fields, err) != HS_OK)
            reading->status = HS_INVALID;
    if (reading->status != HS_OK)
        return MHD_YES;
    if (!is_token(name, length))
        reading->status = hs_fail(
            err, HS_INVALID,
            "\"%.60s\" is not a header's name; there may be no space in one, nor before or after it", name);
    else if (memchr(value, '\r', value_length))
        reading->status = hs_fail(err, HS_INVALID, "the header %.60s has a CR with no LF after it", name);
    else
        reading->status = check_line(reading, name, 1);
    reading->line_end = reading->line_end ? value + value_length : NULL;
    return MHD_YES;
}

hs_status hs_fields_read(struct MHD_Connection *connection, const char *method, const char *version,
                         hs_fields *out, hs_error *err)
{
    struct reading reading = {
        .fields = out,
        .err = err,
        .line_end = hs_mhd_is_before_1_0() ? version + strlen(version) : NULL,
    };

    *out = (hs_fields){0};
    MHD_get_connection_values_n(connection, MHD_HEADER_KIND, read_field, &reading);
    HS_TRY(reading.status);
    return check_line(
        &reading,
        method + MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size,
        2);
}
