/* router.h - finds the route for a method and a path in a table of routes. Any thread may call it. */
#ifndef HS_DAEMON_ROUTER_H
#define HS_DAEMON_ROUTER_H

#include "api/codec.h"
#include "daemon/http/reply.h"
#include "daemon/net/role.h"

struct hs_routed_request;

/* It must answer the request, or keep its responder to answer later. */
typedef void hs_handler(const struct hs_routed_request *request);

typedef struct hs_route {
    const char *method;
    /* "{model}", "{version}" and any other name in braces stand for a segment. A part in brackets may be left
     * out. */
    const char *pattern;
    hs_role role; /* the least that may use it */
    hs_handler *handler;

    const hs_codec *codec; /* of an inference; otherwise NULL */
    bool is_page; /* it needs no key, but could show nothing where only health and metrics are served */
    /* Its last segment also matches NAME:VERB. So a POST that comes here has a verb that no route has, or
     * none. */
    bool catches_verbs;
} hs_route;

/* The segments that a pattern names. They are decoded, and are empty where the path has none. */
typedef struct hs_path_names {
    char model[HS_MAX_NAME + 1], version[HS_MAX_NAME + 1];
    char item[HS_MAX_NAME + 1]; /* a file of the status page, or a variant's id */
} hs_path_names;

/* A NULL method ends `routes`. `path` is still percent-encoded, and has no query. If nothing matches, it
 * gives NULL, and *out_refusal is the 404 or 405. */
const hs_route *hs_route_find(const hs_route *routes, const char *method, const char *path,
                              hs_path_names *out_names, hs_reply *out_refusal);

#endif
