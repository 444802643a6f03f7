#include "api/sequence_mark.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

/* As in Triton, an id of 0 or "" is none. */
bool hs_names_sequence(const json_t *parameters)
{
    static const char *const keys[] = {"sequence_id", "sequence_start", "sequence_end"};

    for (size_t i = 0; parameters && i < HS_COUNT_OF(keys); i++) {
        const json_t *value = hs_json_field(parameters, keys[i]);

        if (json_is_number(value)   ? json_number_value(value) != 0
            : json_is_string(value) ? json_string_length(value) > 0
                                    : value && !json_is_false(value))
            return true;
    }
    return false;
}

static hs_status read_flag(const json_t *parameters, const char *key, bool *out, hs_error *err)
{
    const json_t *value = hs_json_field(parameters, key);

    *out = json_is_true(value);
    return !value || json_is_boolean(value) ? HS_OK : hs_json_bad_field(err, key, "true or false", value);
}

hs_status hs_sequence_mark_read(const json_t *parameters, hs_sequence_mark *out, hs_error *err)
{
    const json_t *id = hs_json_field(parameters, "sequence_id");

    *out = (hs_sequence_mark){.number = (uint64_t)json_integer_value(id)};
    if (id && !json_is_integer(id) && !json_is_string(id))
        return hs_json_bad_field(err, "sequence_id", "a whole number or a string", id);
    if (json_string_length(id) > sizeof out->text)
        return hs_fail(err, HS_INVALID, "\"sequence_id\" has %zu bytes, and the limit is %zu",
                       json_string_length(id), sizeof out->text);
    out->length = json_string_length(id);
    if (out->length > 0)
        memcpy(out->text, json_string_value(id), out->length);
    HS_TRY(read_flag(parameters, "sequence_start", &out->starts, err));
    HS_TRY(read_flag(parameters, "sequence_end", &out->ends, err));
    if ((out->starts || out->ends) && !hs_has_sequence_id(out))
        return hs_fail(err, HS_INVALID, "\"sequence_%s\" needs a \"sequence_id\" that is not 0 or \"\"",
                       out->starts ? "start" : "end");
    return HS_OK;
}

hs_status hs_blame_sequence(const hs_sequence_mark *mark, hs_status status, hs_error *err, const char *format,
                            ...)
{
    hs_error rest;
    va_list args;

    va_start(args, format);
    hs_error_vset(&rest, status, format, args);
    va_end(args);
    if (mark->length > 0)
        return hs_fail(err, status, "sequence \"%.*s\" %s", (int)mark->length, mark->text, rest.message);
    return hs_fail(err, status, "sequence %" PRIu64 " %s", mark->number, rest.message);
}
