/* message.h - the bytes of one answer, as a codec writes them and a transport sends them.
 *
 * Ownership: a message owns its body and its attachments, and the attachments own the outputs that they send.
 *            If `body.failed` is set, there was no memory to write the body.
 * Threads:   one thread at a time. */
#ifndef HS_API_MESSAGE_H
#define HS_API_MESSAGE_H

#include "api/base/compression.h"
#include "api/base/tensor_list.h"
#include "api/json/json.h"

#define HS_JSON_TYPE "application/json"

enum {
    HS_MAX_ATTACHMENTS = 32,
};

/* Large binary outputs. They follow the body, and are sent from where the model wrote them. */
typedef struct hs_attachments {
    hs_tensor_list outputs;
    int count;
    const hs_tensor *sent[HS_MAX_ATTACHMENTS]; /* in the order that they are sent */
} hs_attachments;

typedef struct hs_message {
    const char *content_type;
    hs_coding coding;
    size_t json_length; /* 0 unless binary tensors follow the JSON */
    hs_buffer body;
    hs_attachments *attachments; /* or NULL */
} hs_message;

/* Makes a message of `document`, and takes its reference. */
hs_message hs_message_json(json_t *document);
/* Makes the message {"error": "..."}. */
hs_message hs_message_error(const char *text);
/* Returns the length of the body and the attachments together. */
size_t hs_message_length(const hs_message *message);
/* Compresses a message that has no attachments. If memory runs out, the message stays uncompressed. */
void hs_message_compress(hs_message *message, hs_coding coding);
void hs_message_free(hs_message *message);

#endif
