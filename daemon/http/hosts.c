#include "daemon/http/hosts.h"

#include <string.h>
#include <unistd.h>

void hs_hosts_init(hs_hosts *hosts, const hs_config *config)
{
    char name[HOST_NAME_MAX + 1] = "";

    *hosts = (hs_hosts){.config = config};
    if (gethostname(name, sizeof name) != 0 || !hs_host_parse(name, &hosts->machine))
        hosts->machine = (hs_host_name){0};
}

static bool is_named(const hs_host_name *host, const char *text)
{
    hs_host_name other;

    return hs_host_parse(text, &other) && strcmp(host->name, other.name) == 0;
}

static bool is_listened_on(const hs_host_name *host, const hs_addresses *addresses)
{
    for (const hs_address *each = addresses->at; each < addresses->at + addresses->count; each++)
        if (is_named(host, each->host))
            return true;
    return false;
}

/* With or without its domain. */
static bool is_machine(const hs_host_name *host, const char *machine)
{
    const size_t length = strlen(host->name);

    return strncmp(host->name, machine, length) == 0 &&
           (machine[length] == '\0' || length == strcspn(machine, "."));
}

static bool is_ours(const hs_hosts *hosts, const hs_host_name *host)
{
    const hs_config *config = hosts->config;

    if (host->is_loopback || strcmp(host->name, "localhost") == 0 || is_machine(host, hosts->machine.name))
        return true;
    for (size_t i = 0; i < json_array_size(config->allowed_hosts); i++)
        if (is_named(host, json_string_value(json_array_get(config->allowed_hosts, i))))
            return true;
    return is_listened_on(host, &config->listen) || is_listened_on(host, &config->monitor_listen);
}

/* Spares nearly every request the parse. */
static bool is_usual(const char *host)
{
    const size_t length = strlen("localhost");

    if (strncmp(host, "127.0.0.1", length) != 0 && strncmp(host, "localhost", length) != 0)
        return false;
    host += length;
    if (*host == ':')
        for (host++; *host >= '0' && *host <= '9';)
            host++;
    return *host == '\0';
}

/* `host` is NULL if the value names none. */
static hs_status refuse(const char *header, const char *value, const hs_host_name *host, hs_error *err)
{
    hs_error_set(
        err, HS_INVALID,
        "the %s \"%.100s\" is refused, so that web pages cannot call a server on loopback that has no keys; ",
        header, value);
    return host ? hs_error_append(err, "if it is yours, add \"%s\" to the server's allowed_hosts", host->name)
                : hs_error_append(err, "it names no host that could be in the server's allowed_hosts");
}

hs_status hs_hosts_check(const hs_hosts *hosts, const char *host, const char *origin, hs_error *err)
{
    hs_host_name called, caller;

    /* A browser always sends one, but a health check may not. */
    if (host && *host && !is_usual(host)) {
        if (!hs_host_parse(host, &called))
            return refuse("Host", host, NULL, err);
        /* Nobody can point an address somewhere else. */
        if (!called.is_address && !is_ours(hosts, &called))
            return refuse("Host", host, &called, err);
    }
    if (!origin)
        return HS_OK;

    const char *authority = strstr(origin, "://");

    if (!authority || !hs_host_parse(authority + strlen("://"), &caller))
        return refuse("Origin", origin, NULL, err);
    if (is_ours(hosts, &caller) || (host && is_named(&caller, host)))
        return HS_OK;
    return refuse("Origin", origin, &caller, err);
}
