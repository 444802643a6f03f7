/* handlers.h - the handlers that routes.c names, and what they share.
 *
 * Threads: only the event loop's thread. */
#ifndef HS_DAEMON_HANDLERS_H
#define HS_DAEMON_HANDLERS_H

#include "daemon/handlers/router.h"
#include "daemon/handlers/service.h"

/* A request that has matched a route, and whose client may use that route. It is valid only during the call
 * to the handler. */
typedef struct hs_routed_request {
    hs_service *service;
    hs_exchange *exchange;
    const hs_route *route;
    const hs_path_names *names;
    hs_role role;
} hs_routed_request;

extern const hs_route hs_routes[];

/* service.c */

/* Answers a request that its client may not make, or that has a fault, and returns whether it did. An
 * inference's fault is left to its handler, which counts it against the model. */
bool hs_refuse_if_unfit(const hs_routed_request *request);
void hs_call_handler(hs_handler *handler, const hs_routed_request *request);

/* lookup.c */

/* Finds the model version that the path names, and checks that it is ready, though it may not be in memory.
 * *out is set even if it is not ready, and is NULL only if there is no such version. */
hs_status hs_find_ready_model(const hs_routed_request *request, hs_model_version **out, hs_error *err);
/* The same, for a request that needs the model itself. A load on demand that failed a while ago gets a new
 * try. */
hs_status hs_find_model_to_use(const hs_routed_request *request, hs_model_version **out, hs_error *err);
/* Has a ready version loaded that has no instance. The request is handled afresh when that load ends. */
void hs_await_model(const hs_routed_request *request, hs_model_version *model);
/* Returns the model version that the path names, which has an instance. Otherwise it returns NULL, and has
 * either refused the request or set it to wait for the load. */
hs_model_version *hs_ready_model_or_refuse(const hs_routed_request *request);

/* health.c */

hs_handler hs_handle_live, hs_handle_alive, hs_handle_ready, hs_handle_model_ready, hs_handle_model_status;
/* Returns NULL if the server is ready. Otherwise it returns `err`, filled with as much of the reason as this
 * client may see. */
const hs_error *hs_why_not_ready(const hs_routed_request *request, hs_error *err);
/* Works like hs_why_not_ready, for the model that the path names. */
const hs_error *hs_why_model_not_ready(const hs_routed_request *request, hs_error *err);

/* metadata.c */

hs_handler hs_handle_server_metadata, hs_handle_openapi, hs_handle_model_list, hs_handle_v1_model_list,
    hs_handle_model_metadata, hs_handle_model_config, hs_handle_model_signature, hs_handle_all_statistics,
    hs_handle_statistics; /* of every model, if none is named */

/* inference.c */

hs_handler hs_handle_inference;
/* Answers an inference that never became a job, and counts it in `stats`. */
void hs_refuse_inference(const hs_routed_request *request, hs_stats *stats, hs_reply refusal);
/* The status code under which each outcome is reported. */
extern const hs_http_status hs_outcome_codes[HS_OUTCOME_COUNT];

/* text.c */

hs_handler hs_handle_text, hs_handle_text_info, hs_handle_text_health, hs_handle_v1_model;

/* operations.c */

hs_handler hs_handle_load, hs_handle_unload;

/* shared_memory.c */

#define HS_NO_SHARED_MEMORY "shared memory is not supported; send the tensors as binary data"

hs_handler hs_handle_regions, hs_handle_register, hs_handle_unregister;

/* reports.c */

hs_handler hs_handle_index, hs_handle_variants, hs_handle_page_model, hs_handle_page_variant;
void hs_report_index(const hs_routed_request *request, bool only_ready);

/* metrics.c */

hs_handler hs_handle_metrics;

/* page.c */

hs_handler hs_handle_page, hs_handle_page_file, hs_handle_page_status;
/* The headers of the status page and its data. They forbid caching and content-type sniffing. */
extern const hs_header hs_page_headers[];

#endif
