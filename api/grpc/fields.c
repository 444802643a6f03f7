#include "api/grpc/fields.h"

#include <math.h>

#include "api/base/text.h"

/* Of an InferParameter. */
enum {
    BOOL_PARAMETER = 1,
    INT64_PARAMETER,
    STRING_PARAMETER,
    DOUBLE_PARAMETER,
    UINT64_PARAMETER,
};

hs_status hs_grpc_check_damage(const hs_grpc_outline *outline, hs_error *err)
{
    if (!outline->document.damage)
        return HS_OK;
    return hs_fail(err, HS_INVALID, "the message is not valid Protocol Buffers, near byte %td",
                   outline->document.damage - outline->whole.data);
}

hs_status hs_grpc_outline_read(hs_grpc_outline *out, hs_request_body body, hs_error *err)
{
    *out = (hs_grpc_outline){.whole = {(const uint8_t *)body.bytes, body.length, &out->document}};

    hs_pb rest = out->whole;
    hs_pb_field field;

    for (int count = 0; hs_pb_next(&rest, &field); count++) {
        if (count == HS_GRPC_MAX_FIELDS)
            return hs_fail(err, HS_TOO_LARGE, "the message has more than %d fields", HS_GRPC_MAX_FIELDS);
        if (field.wire != HS_PB_BYTES || field.number >= HS_COUNT_OF(out->last))
            continue;
        out->last[field.number] = field.bytes;
        out->counts[field.number]++;
        out->raw_bytes += field.number == HS_GRPC_RAW_INPUTS ? field.bytes.size : 0;
    }
    return hs_grpc_check_damage(out, err);
}

hs_status hs_grpc_read_name(hs_pb text, const char *what, char out[HS_MAX_NAME + 1], hs_error *err)
{
    *out = '\0';
    if (text.size == 0)
        return HS_OK;
    if (text.size > HS_MAX_NAME || memchr(text.data, '\0', text.size))
        return hs_fail(err, HS_NOT_FOUND, "no model has this %s, which has a NUL or is over %d bytes", what,
                       HS_MAX_NAME);
    *(char *)mempcpy(out, text.data, text.size) = '\0';
    return HS_OK;
}

hs_status hs_grpc_read_text(hs_pb text, json_t **out, hs_error *err)
{
    *out = json_stringn_nocheck(text.size > 0 ? (const char *)text.data : "", text.size);
    if (!*out)
        return hs_out_of_memory(err);
    if (hs_utf8_check(json_string_value(*out), text.size, err) == HS_OK)
        return HS_OK;
    json_decref(*out);
    *out = NULL;
    return err->status;
}

static json_t *number_of(const hs_pb_field *field)
{
    double real;

    memcpy(&real, &field->value, sizeof real);
    if (field->number == BOOL_PARAMETER)
        return json_boolean(field->value);
    if (field->number == DOUBLE_PARAMETER)
        return isfinite(real) ? json_real(real) : json_sprintf("%f", real);
    /* Triton's C++ client sends a sequence's id as a UINT64, and any may be used. */
    return json_integer((json_int_t)field->value);
}

/* A value of a kind that we do not know is null. */
static hs_status read_value(hs_pb parameter, json_t **out, hs_error *err)
{
    hs_pb_field chosen = {0};

    for (hs_pb_field field; hs_pb_next(&parameter, &field);)
        chosen = field.number <= UINT64_PARAMETER ? field : chosen;
    if (chosen.number == STRING_PARAMETER)
        return hs_grpc_read_text(chosen.bytes, out, err);
    *out = chosen.number == 0 || chosen.wire == HS_PB_BYTES ? json_null() : number_of(&chosen);
    return *out ? HS_OK : hs_out_of_memory(err);
}

static hs_status read_entry(hs_pb entry, json_t **parameters, hs_error *err)
{
    const hs_pb key = hs_pb_bytes(entry, 1);
    char name[HS_MAX_NAME + 1];
    json_t *value;

    /* No parameter that we read has a name that is cut short here. */
    snprintf(name, sizeof name, "%.*s", HS_PB_TEXT(key));
    if (read_value(hs_pb_bytes(entry, 2), &value, err) != HS_OK)
        return hs_error_prefix(err, "the parameter \"%s\"", name);
    hs_json_put_text(parameters, name, value);
    return *parameters ? HS_OK : hs_out_of_memory(err);
}

hs_status hs_grpc_read_parameters(hs_pb message, int number, json_t **out, hs_error *err)
{
    hs_pb entry;

    *out = NULL;
    for (int count = 0; hs_pb_next_bytes(&message, (uint64_t)number, &entry); count++) {
        if (count == HS_GRPC_MAX_PARAMETERS)
            return hs_fail(err, HS_TOO_LARGE, "there are more than %d parameters", HS_GRPC_MAX_PARAMETERS);
        *out = *out ? *out : json_object();
        HS_TRY(read_entry(entry, out, err));
    }
    return HS_OK;
}
