#include "daemon/config/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <sys/un.h>

#include "api/base/text.h"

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

/* Hosts */

static bool is_loopback6(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

static bool is_loopback4(struct in_addr address)
{
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool hs_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return is_loopback6(&((const struct sockaddr_in6 *)(const void *)address)->sin6_addr);
    return address->sa_family == AF_INET &&
           is_loopback4(((const struct sockaddr_in *)(const void *)address)->sin_addr);
}

/* These two give what follows the host, or NULL. */

static const char *scan_ipv6(const char *text, hs_host_name *out)
{
    const size_t length = strcspn(text, "]");
    char bare[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;

    if (text[length] != ']' || length > sizeof bare)
        return NULL;
    memcpy(bare, text + 1, length - 1);
    if (inet_pton(AF_INET6, bare, &address) != 1)
        return NULL;
    for (size_t i = 0; i <= length; i++)
        out->name[i] = (char)tolower((unsigned char)text[i]);
    out->is_address = true;
    out->is_loopback = is_loopback6(&address);
    return text + length + 1;
}

static const char *scan_name(const char *text, hs_host_name *out)
{
    struct in_addr address;
    size_t length = 0;

    for (; isalnum((unsigned char)*text) || *text == '.' || *text == '-' || *text == '_'; text++) {
        if (length + 1 == sizeof out->name)
            return NULL;
        out->name[length++] = (char)tolower((unsigned char)*text);
    }
    if (length > 0 && out->name[length - 1] == '.')
        out->name[--length] = '\0';
    /* As in a browser, 127.1 is an address too. */
    out->is_address = inet_aton(out->name, &address);
    out->is_loopback = out->is_address && is_loopback4(address);
    return length > 0 && out->name[length - 1] != '.' ? text : NULL;
}

bool hs_host_parse(const char *text, hs_host_name *out)
{
    *out = (hs_host_name){0};

    const char *rest = *text == '[' ? scan_ipv6(text, out) : scan_name(text, out);

    if (!rest)
        return false;
    out->has_port = *rest == ':';
    rest += out->has_port;
    while (out->has_port && isdigit((unsigned char)*rest))
        rest++;
    /* libmicrohttpd 0.9 leaves the spaces that end a header's line. */
    return *rest == '\0' || rest[strspn(rest, " \t")] == '\0';
}
