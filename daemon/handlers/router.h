/* router.h - finds the route for a method and a path in a table of routes. Any thread may call it. */
#ifndef HS_DAEMON_ROUTER_H
#define HS_DAEMON_ROUTER_H

#include "api/codec.h"
#include "daemon/net/reply.h"
#include "daemon/net/role.h"

struct hs_routed_request;

/* A handler must answer the request, or keep its responder to answer later. */
typedef void hs_handler(const struct hs_routed_request *request);

typedef struct hs_route {
    const char *method;
    /* "{model}", "{version}" and any other name in braces stand for a segment. A part in brackets may be left
     * out. */
    const char *pattern;
    hs_role role; /* the lowest role that may use the route */
    hs_handler *handler;

    const hs_codec *codec; /* set for an inference route; otherwise NULL */
    hs_error_form *errors; /* set if the protocol's errors are not {"error": "..."} */
    /* For a route whose path names no model: what a model must be able to do to be chosen. */
    hs_text_action action;
    /* The route belongs to the status page. It needs no key, but is refused on a monitoring listener, where
     * the page could show nothing. */
    bool is_page;
    /* The pattern's last segment also matches NAME:VERB. A POST that reaches this route therefore has either
     * no verb or one that no route has. */
    bool catches_verbs;
    bool is_unlisted; /* a 404 does not name it */
} hs_route;

/* The segments that a pattern names. They are decoded, and are empty where the path has none. */
typedef struct hs_path_names {
    char model[HS_MAX_NAME + 1], version[HS_MAX_NAME + 1];
    char item[HS_MAX_NAME + 1]; /* a file of the status page, or a variant's id */
} hs_path_names;

/* Finds the route in `routes`, which ends with a NULL method. `path` is still percent-encoded, and has no
 * query. If nothing matches, it returns NULL and sets *out_refusal to a 404 or 405 reply. */
const hs_route *hs_route_find(const hs_route *routes, const char *method, const char *path,
                              hs_path_names *out_names, hs_reply *out_refusal);
/* Returns the form of the errors at this path, whatever the method; or NULL for the usual one. */
hs_error_form *hs_route_error_form(const hs_route *routes, const char *path);

#endif
