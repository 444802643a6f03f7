/* metadata.h - the protocol's answers about the server and its models. Any thread may call these. */
#ifndef HS_API_METADATA_H
#define HS_API_METADATA_H

#include "api/reply.h"

/* A model as clients know it. The strings are borrowed. */
typedef struct hs_model_id {
    const char *name, *version;
} hs_model_id;

hs_reply hs_reply_server_metadata(void);
hs_reply hs_reply_server_live(void);
/* `why_not` is NULL when the answer is yes. */
hs_reply hs_reply_server_ready(const hs_error *why_not);
hs_reply hs_reply_model_ready(hs_model_id id, const hs_error *why_not);
/* For /v1/models/NAME, with what both KServe's and TensorFlow Serving's clients read. */
hs_reply hs_reply_model_status(hs_model_id id, bool loading, const hs_error *why_not);
hs_reply hs_reply_model_metadata(hs_model_id id, const hs_signature *signature);
/* Takes the reference to `names`, an array. */
hs_reply hs_reply_model_list(json_t *names);

#endif
