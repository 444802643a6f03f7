#include "daemon/handlers/router.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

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

static bool matches_as(const char *pattern, bool takes_optional, const char *path, hs_path_names *names)
{
    names->model[0] = names->version[0] = names->item[0] = '\0';
    while (*(pattern = past_brackets(pattern, takes_optional))) {
        if (*pattern == '{') {
            char *name = begins_with(pattern, "{model}")     ? names->model
                         : begins_with(pattern, "{version}") ? names->version
                                                             : names->item;

            pattern = past_brackets(strchr(pattern, '}') + 1, takes_optional);
            if (!take_segment(&path, *pattern == ':', name))
                return false;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *path == '\0' || strcmp(path, "/") == 0;
}

static bool matches(const char *pattern, const char *path, hs_path_names *names)
{
    return matches_as(pattern, false, path, names) || matches_as(pattern, true, path, names);
}

static hs_reply wrong_method(const hs_route *route, const char *method, const char *path)
{
    hs_error err;

    hs_error_set(&err, HS_INVALID, "%.200s takes %s, not %.20s", path, route->method, method);

    hs_reply reply = hs_reply_error(&err);

    reply.status = HS_HTTP_WRONG_METHOD;
    reply.allow = strcmp(route->method, "GET") == 0 ? "GET, HEAD" : route->method;
    return reply;
}

static hs_reply no_route(const hs_route *routes, const char *path)
{
    hs_error err;

    hs_error_set(&err, HS_NOT_FOUND, "there is no route %.200s; the routes are ", path);
    for (size_t i = 0; routes[i].method; i++) {
        const char *pattern = routes[i].pattern, *optional = strchrnul(pattern, '[');

        if (routes[i].is_unlisted || begins_with(pattern, "/ui/"))
            continue;
        hs_error_append(&err, "%s%s %.*s%s", i ? ", " : "", routes[i].method, (int)(optional - pattern),
                        pattern, past_brackets(optional, false));
    }
    return hs_reply_error(&err);
}

const hs_route *hs_route_find(const hs_route *routes, const char *method, const char *path,
                              hs_path_names *out_names, hs_reply *out_refusal)
{
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;

    for (const hs_route *route = routes; route->method; route++) {
        if (!matches(route->pattern, path, out_names))
            continue;
        if (strcmp(route->method, wanted) == 0)
            return route;
        if (route->catches_verbs && strcmp(wanted, "POST") == 0)
            break;
        *out_refusal = wrong_method(route, method, path);
        return NULL;
    }
    *out_refusal = no_route(routes, path);
    return NULL;
}

hs_error_form *hs_route_error_form(const hs_route *routes, const char *path)
{
    hs_path_names names;

    for (const hs_route *route = routes; route->method; route++)
        if (matches(route->pattern, path, &names))
            return route->errors;
    return NULL;
}
