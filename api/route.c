#include "api/route.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct route_row {
    const char *method, *pattern;
    hs_action action;
} routes[] = {
    {"POST", "/v2/models/{model}/infer", HS_MODEL_INFER},
    {"POST", "/v2/models/{model}/versions/{version}/infer", HS_MODEL_INFER},
    {"GET", "/v2/models/{model}/ready", HS_MODEL_READY},
    {"GET", "/v2/models/{model}/versions/{version}/ready", HS_MODEL_READY},
    {"GET", "/v2/models/{model}", HS_MODEL_METADATA},
    {"GET", "/v2/models/{model}/versions/{version}", HS_MODEL_METADATA},
    {"GET", "/v2/models", HS_MODEL_LIST},
    {"GET", "/v2/health/live", HS_SERVER_LIVE},
    {"GET", "/v2/health/ready", HS_SERVER_READY},
    {"GET", "/v2", HS_SERVER_METADATA},
    {"POST", "/v1/models/{model}:predict", HS_MODEL_PREDICT},
    {"POST", "/v1/models/{model}/versions/{version}:predict", HS_MODEL_PREDICT},
    {"GET", "/v1/models/{model}", HS_MODEL_STATUS},
    {"GET", "/v1/models/{model}/versions/{version}", HS_MODEL_STATUS},
    {"GET", "/v1/models", HS_MODEL_LIST},
    {"GET", "/metrics", HS_METRICS},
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

static bool matches(const char *pattern, const char *path, hs_route *route)
{
    route->model[0] = route->version[0] = '\0';
    for (; *pattern; pattern++) {
        if (*pattern == '{') {
            bool is_model = strncmp(pattern, "{model}", strlen("{model}")) == 0;

            pattern = strchr(pattern, '}');
            if (!take_segment(&path, pattern[1] == ':', is_model ? route->model : route->version))
                return false;
        } else if (*pattern != *path++) {
            return false;
        }
    }
    return *path == '\0' || strcmp(path, "/") == 0;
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
    for (size_t i = 0; i < HS_COUNT_OF(routes); i++)
        if (!strstr(routes[i].pattern, "{version}"))
            hs_error_append(&err, "%s%s %s", i ? ", " : "", routes[i].method, routes[i].pattern);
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
        if (strcmp(routes[i].method, wanted) == 0)
            return true;
        *out_refusal = wrong_method(&routes[i], method, path);
        return false;
    }
    *out_refusal = no_route(path);
    return false;
}
