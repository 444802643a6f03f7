/* metadata.h - the protocols' answers about the server and its models. Any thread may call these. */
#ifndef HS_API_METADATA_H
#define HS_API_METADATA_H

#include "api/face.h"
#include "api/reply.h"

typedef enum hs_model_state {
    HS_LOADING,
    HS_READY,
    HS_FAILED,
    HS_UNLOADED,
} hs_model_state;

hs_reply hs_reply_server_metadata(void);
hs_reply hs_reply_server_live(void);
/* KServe's form of it. */
hs_reply hs_reply_server_alive(void);
hs_reply hs_reply_openapi(void);

/* `why_not` is NULL when the answer is yes. */
hs_reply hs_reply_server_ready(const hs_error *why_not);
hs_reply hs_reply_model_ready(const char *name, const hs_error *why_not);

/* Those that take a list take its reference. */

hs_reply hs_reply_model_list(json_t *names);
hs_reply hs_reply_model_metadata(const hs_face *model, json_t *versions);
/* Triton's model configuration. */
hs_reply hs_reply_model_config(const hs_face *model);
/* TensorFlow Serving's metadata. */
hs_reply hs_reply_model_signature(const hs_face *model);

/* `reason` is NULL if nothing is amiss. */
json_t *hs_json_version_status(hs_model_id id, hs_model_state state, const char *reason);
/* For /v1/models/NAME, with what both KServe's and TensorFlow Serving's clients read. */
hs_reply hs_reply_model_status(const char *name, json_t *version_statuses, const hs_error *why_not);
/* A row of Triton's repository index. */
json_t *hs_json_index_row(hs_model_id id, hs_model_state state, const char *reason);

#endif
