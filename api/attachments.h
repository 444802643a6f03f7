/* attachments.h - large binary outputs, which are sent after a reply's body from where the model wrote them.
 *
 * Ownership: a reply owns its attachments, and they own the outputs.
 * Threads:   one at a time. */
#ifndef HS_API_ATTACHMENTS_H
#define HS_API_ATTACHMENTS_H

#include "api/reply.h"
#include "api/tensor_list.h"

enum {
    HS_MAX_ATTACHMENTS = 32,
};

typedef struct hs_attachments {
    hs_tensor_list outputs;
    int count;
    const hs_tensor *sent[HS_MAX_ATTACHMENTS]; /* in order */
} hs_attachments;

/* Of the body and the attachments. */
size_t hs_reply_length(const hs_reply *reply);
void hs_reply_free(hs_reply *reply);

#endif
