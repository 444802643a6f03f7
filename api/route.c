#include "api/route.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* "[/versions/{version}]" may be left out. */
static const struct route_row {
    const char *method, *pattern;
    hs_action action;
    hs_role role;
} routes[] = {
    {"POST", "/v2/models/{model}[/versions/{version}]/infer", HS_MODEL_INFER, HS_CLIENT},
    {"GET", "/v2/health/live", HS_SERVER_LIVE, HS_ANYONE},
    {"GET", "/v2/health/ready", HS_SERVER_READY, HS_ANYONE},
    {"GET", "/v2", HS_SERVER_METADATA, HS_CLIENT},
    {"GET", "/v2/models", HS_MODEL_LIST, HS_CLIENT},
    {"GET", "/v2/models/stats", HS_SERVER_STATISTICS, HS_CLIENT},
    {"GET", "/v2/models/{model}[/versions/{version}]", HS_MODEL_METADATA, HS_CLIENT},
    {"GET", "/v2/models/{model}[/versions/{version}]/ready", HS_MODEL_READY, HS_ANYONE},
    {"GET", "/v2/models/{model}[/versions/{version}]/config", HS_MODEL_CONFIG, HS_CLIENT},
    {"GET", "/v2/models/{model}[/versions/{version}]/stats", HS_MODEL_STATISTICS, HS_CLIENT},
    {"GET", "/v2/models/{model}[/versions/{version}]/variants", HS_MODEL_VARIANTS, HS_CLIENT},
    {"POST", "/v2/repository/index", HS_REPOSITORY_INDEX, HS_CLIENT},
    {"POST", "/v2/repository/models/{model}/load", HS_REPOSITORY_LOAD, HS_ADMIN},
    {"POST", "/v2/repository/models/{model}/unload", HS_REPOSITORY_UNLOAD, HS_ADMIN},
    {"POST", "/v1/models/{model}[/versions/{version}]:predict", HS_MODEL_PREDICT, HS_CLIENT},
    {"GET", "/v1/models", HS_MODEL_LIST, HS_CLIENT},
    {"GET", "/v1/models/{model}[/versions/{version}]", HS_MODEL_STATUS, HS_CLIENT},
    {"GET", "/v1/models/{model}[/versions/{version}]/metadata", HS_MODEL_SIGNATURE, HS_CLIENT},
    {"GET", "/metrics", HS_METRICS, HS_MONITOR},
    {"GET", "/openapi.json", HS_OPENAPI, HS_CLIENT},
    {"GET", "/", HS_SERVER_ALIVE, HS_ANYONE},
    {"GET", "/ui", HS_PAGE, HS_ANYONE},
    {"GET", "/ui/status", HS_PAGE_STATUS, HS_CLIENT},
    {"GET", "/ui/{file}", HS_PAGE_FILE, HS_ANYONE},
    {"GET", "/ui/models/{model}[/versions/{version}]", HS_PAGE_MODEL, HS_CLIENT},
    {"GET", "/ui/models/{model}[/versions/{version}]/variants/{id}", HS_PAGE_VARIANT, HS_CLIENT},
};

/* Decodes one segment, up to its last colon if a verb follows, and steps over it. Fails on what no name can
 * be: empty, too long, or with a NUL. */
static bool take_segment(const char **cursor, bool has_verb, char out[HS_MAX_NAME + 1])
{
    const char *at = *cursor;
    const char *end = has_verb ? memrchr(at, ':', strcspn(at, "/")) : strchrnul(at, '/');
    size_t length = 0;

    while (end && at < end) {
        char byte = *at++;

        if (byte == '%' && isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1])) {
            byte = (char)strtol((const char[]){at[0], at[1], '\0'}, NULL, 16);
            at += 2;
        }
        if (byte == '\0' || length == HS_MAX_NAME)
            return false;
        out[length++] = byte;
    }
    out[length] = '\0';
    *cursor = at;
    return length > 0;
}

/* Steps over the bracket of an optional part, or over all of it. */
static const char *past_brackets(const char *pattern, bool takes_optional)
{
    if (*pattern == '[' && !takes_optional)
        pattern = strchr(pattern, ']');
    return pattern + (*pattern == '[' || *pattern == ']');
}

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool matches_as(const char *pattern, bool takes_optional, const char *path, hs_route *route)
{
    route->model[0] = route->version[0] = route->item[0] = '\0';
    while (*pattern) {
        if (*pattern == '{') {
            char *name = begins_with(pattern, "{model}")     ? route->model
                         : begins_with(pattern, "{version}") ? route->version
                                                             : route->item;

            pattern = past_brackets(strchr(pattern, '}') + 1, takes_optional);
            if (!take_segment(&path, *pattern == ':', name))
                return false;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *path == '\0' || strcmp(path, "/") == 0;
}

static bool matches(const char *pattern, const char *path, hs_route *route)
{
    return matches_as(pattern, false, path, route) || matches_as(pattern, true, path, route);
}

static hs_reply wrong_method(const struct route_row *row, const char *method, const char *path)
{
    hs_error err;

    hs_error_set(&err, HS_INVALID, "%.200s takes %s, not %.20s", path, row->method, method);

    hs_reply reply = hs_reply_error(&err);

    reply.status = HS_HTTP_WRONG_METHOD;
    reply.allow = strcmp(row->method, "GET") == 0 ? "GET, HEAD" : row->method;
    return reply;
}

static hs_reply no_route(const char *path)
{
    hs_error err;

    hs_error_set(&err, HS_NOT_FOUND, "there is no route %.200s; the routes are ", path);
    for (size_t i = 0; i < HS_COUNT_OF(routes); i++) {
        const char *pattern = routes[i].pattern, *optional = strchrnul(pattern, '[');

        if (begins_with(pattern, "/ui/"))
            continue; /* they are the page's own */
        hs_error_append(&err, "%s%s %.*s%s", i ? ", " : "", routes[i].method, (int)(optional - pattern),
                        pattern, past_brackets(optional, false));
    }
    return hs_reply_error(&err);
}

bool hs_route_find(const char *method, const char *path, hs_route *out, hs_reply *out_refusal)
{
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;

    for (size_t i = 0; i < HS_COUNT_OF(routes); i++) {
        if (!matches(routes[i].pattern, path, out))
            continue;
        /* What passed for a name either lacks the verb or ends in another, such as :classify. */
        if (routes[i].action == HS_MODEL_STATUS && strcmp(wanted, "POST") == 0)
            break;
        out->action = routes[i].action;
        out->role = routes[i].role;
        if (strcmp(routes[i].method, wanted) == 0)
            return true;
        *out_refusal = wrong_method(&routes[i], method, path);
        return false;
    }
    *out_refusal = no_route(path);
    return false;
}
