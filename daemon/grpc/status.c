#include "daemon/grpc/status.h"

#include "api/base/text.h"

#define NAME(code) [HS_GRPC_##code] = #code

const char *const hs_grpc_code_names[] = {
    NAME(OK),        NAME(CANCELLED),         NAME(INVALID_ARGUMENT),   NAME(DEADLINE_EXCEEDED),
    NAME(NOT_FOUND), NAME(PERMISSION_DENIED), NAME(RESOURCE_EXHAUSTED), NAME(UNIMPLEMENTED),
    NAME(INTERNAL),  NAME(UNAVAILABLE),       NAME(UNAUTHENTICATED),
};

hs_grpc_code hs_grpc_code_of(hs_http_status status)
{
    switch (status) {
    case HS_HTTP_OK:
        return HS_GRPC_OK;
    case HS_HTTP_BAD_REQUEST:
    case HS_HTTP_WRONG_TYPE:
        return HS_GRPC_INVALID_ARGUMENT;
    case HS_HTTP_NO_CREDENTIALS:
        return HS_GRPC_UNAUTHENTICATED;
    case HS_HTTP_FORBIDDEN:
        return HS_GRPC_PERMISSION_DENIED;
    case HS_HTTP_NOT_FOUND:
        return HS_GRPC_NOT_FOUND;
    case HS_HTTP_WRONG_METHOD:
    case HS_HTTP_NOT_IMPLEMENTED:
        return HS_GRPC_UNIMPLEMENTED;
    case HS_HTTP_TOO_LARGE:
        return HS_GRPC_RESOURCE_EXHAUSTED;
    case HS_HTTP_CLIENT_LEFT:
        return HS_GRPC_CANCELLED;
    case HS_HTTP_OVERLOADED:
    case HS_HTTP_UNAVAILABLE:
        return HS_GRPC_UNAVAILABLE;
    case HS_HTTP_SLOW_SENDER:
    case HS_HTTP_DEADLINE:
        return HS_GRPC_DEADLINE_EXCEEDED;
    case HS_HTTP_INTERNAL:
        break;
    }
    return HS_GRPC_INTERNAL;
}

hs_grpc_reason hs_grpc_encode_reason(const char *text)
{
    hs_grpc_reason reason;
    const char *last = reason.text + sizeof reason.text - sizeof "%f0%9f%98%80";
    char *out = reason.text;

    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        const bool goes_on = (*at & 0xc0) == 0x80 && out < last + strlen("%9f%98%80");

        if (out >= last && !goes_on)
            break;
        /* A header's value may not begin or end with a space. */
        if ((*at > ' ' && *at < 0x7f && *at != '%') || (*at == ' ' && out > reason.text))
            *out++ = (char)*at;
        else
            out += snprintf(out, sizeof "%00", "%%%02X", *at);
    }
    while (out > reason.text && out[-1] == ' ')
        out--;
    *out = '\0';
    return reason;
}

bool hs_grpc_parse_timeout(const char *text, uint64_t *out_ms)
{
    static const char units[] = "HMSmun";
    static const uint64_t multipliers[] = {3600000, 60000, 1000, 1, 1, 1},
                          divisors[] = {1, 1, 1, 1, 1000, 1000000};
    int64_t count;

    if (!hs_scan_decimal(&text, &count) || count > 99999999 || !*text || text[1] || !strchr(units, *text))
        return false;

    const ptrdiff_t unit = strchr(units, *text) - units;

    *out_ms = ((uint64_t)count * multipliers[unit] + divisors[unit] - 1) / divisors[unit];
    return true;
}
