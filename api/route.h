/* route.h - the table of routes: from a method and a path to what is asked for. Any thread may call it. */
#ifndef HS_API_ROUTE_H
#define HS_API_ROUTE_H

#include "api/reply.h"

enum {
    HS_MAX_NAME = 255, /* of a model, in bytes */
};

typedef enum hs_action {
    HS_SERVER_METADATA,
    HS_SERVER_LIVE,
    HS_SERVER_ALIVE,
    HS_SERVER_READY,
    HS_SERVER_STATISTICS,
    HS_OPENAPI,
    HS_METRICS,
    HS_MODEL_LIST,
    HS_MODEL_METADATA,
    HS_MODEL_SIGNATURE,
    HS_MODEL_CONFIG,
    HS_MODEL_READY,
    HS_MODEL_STATUS,
    HS_MODEL_STATISTICS,
    HS_MODEL_VARIANTS,
    HS_MODEL_INFER,
    HS_MODEL_PREDICT,
    HS_REPOSITORY_INDEX,
    HS_REPOSITORY_LOAD,
    HS_REPOSITORY_UNLOAD,
    HS_PAGE,
    HS_PAGE_FILE,
    HS_PAGE_STATUS,
    HS_PAGE_MODEL,
    HS_PAGE_VARIANT,
} hs_action;

/* Who may use a route. Each may do all that those before it may. */
typedef enum hs_role {
    HS_ANYONE,
    HS_MONITOR,
    HS_CLIENT,
    HS_ADMIN,
} hs_role;

/* The names are decoded, and empty where the path has none. */
typedef struct hs_route {
    hs_action action;
    hs_role role;
    char model[HS_MAX_NAME + 1], version[HS_MAX_NAME + 1];
    char item[HS_MAX_NAME + 1]; /* a file of the status page, or a variant's id */
} hs_route;

/* `path` is still percent-encoded, and has no query. If nothing matches, *out_refusal is the 404 or 405. */
bool hs_route_find(const char *method, const char *path, hs_route *out, hs_reply *out_refusal);

#endif
