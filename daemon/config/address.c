#include "daemon/config/address.h"

#include <string.h>
#include <sys/un.h>

#include "api/text.h"

hs_status hs_address_parse_unix(const char *path, hs_address *out, hs_error *err)
{
    const size_t max_length = sizeof((struct sockaddr_un){0}).sun_path - 1;

    if (*path == '\0' || strlen(path) > max_length)
        return hs_fail(err, HS_INVALID, "a socket's path must have from 1 to %zu bytes", max_length);
    out->unix_path = path;
    return HS_OK;
}

static bool parse_tcp(const char *text, hs_address *out)
{
    const char *colon = strrchr(text, ':');
    int64_t port;

    if (!colon || colon == text || !hs_parse_decimal(colon + 1, &port) || port > UINT16_MAX)
        return false;

    bool bracketed = text[0] == '[' && colon[-1] == ']';
    const char *host = text + bracketed;
    size_t length = (size_t)(colon - bracketed - host);

    if (length == 0 || length >= sizeof out->host || (!bracketed && memchr(host, ':', length)))
        return false;
    memcpy(out->host, host, length);
    out->port = colon + 1;
    return true;
}

hs_status hs_address_parse(const char *text, hs_address *out, hs_error *err)
{
    *out = (hs_address){.text = text};
    if (strncmp(text, "unix:", strlen("unix:")) == 0)
        return hs_address_parse_unix(text + strlen("unix:"), out, err);
    if (!parse_tcp(text, out))
        return hs_fail(err, HS_INVALID,
                       "\"%s\" is not an address; give HOST:PORT or unix:PATH, as in 127.0.0.1:8000, "
                       "0.0.0.0:8000 or [::1]:8000",
                       text);
    return HS_OK;
}
