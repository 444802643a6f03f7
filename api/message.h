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
/* How the message ends when the server is too busy for a request. */
#define HS_TRY_AGAIN "try again shortly"

enum {
    HS_MAX_ATTACHMENTS = 32,
    HS_MAX_PIECES = 2 * HS_MAX_ATTACHMENTS + 1,
};

/* Large binary outputs. They are sent from where the model wrote them. */
typedef struct hs_attachments {
    hs_tensor_list outputs;
    int count;
    const hs_tensor *sent[HS_MAX_ATTACHMENTS]; /* in the order that they are sent */
    size_t places[HS_MAX_ATTACHMENTS];         /* how much of the body comes before each */
} hs_attachments;

typedef struct hs_message {
    const char *content_type;
    hs_coding coding;
    size_t json_length; /* 0 unless binary tensors follow the JSON */
    hs_buffer body;
    hs_attachments *attachments; /* or NULL */
    bool is_error;               /* hs_message_error made it */
    bool was_decoded;            /* the error came after a request about texts had been read whole */
} hs_message;

/* An error, for a protocol that has a form of its own. */
typedef struct hs_error_answer {
    int code;         /* HTTP's status code, which the protocol may replace with its own */
    const char *text; /* valid UTF-8 */
    bool was_decoded;
} hs_error_answer;

/* Makes the body of an error. Returns NULL if there is no memory. */
typedef json_t *hs_error_form(hs_error_answer *refusal);

/* Makes a message of `document`, and takes its reference. */
hs_message hs_message_json(json_t *document);
/* Makes the message {"error": "..."}. */
hs_message hs_message_error(const char *text);
/* Returns a new reference to the text of a message that hs_message_error made; otherwise NULL. */
json_t *hs_message_error_text(const hs_message *message);
/* Puts an error in another form, and returns its status code there. Any other message stays as it is. */
int hs_message_restate(hs_message *message, int code, hs_error_form *form);
/* Returns the length of the body and the attachments together. */
size_t hs_message_length(const hs_message *message);
/* Returns the bytes that lie together in memory from a position in the message, which is before its end. */
hs_string hs_message_piece(const hs_message *message, size_t position);
/* Compresses a message that has no attachments. If memory runs out, the message stays uncompressed. */
void hs_message_compress(hs_message *message, hs_coding coding);
void hs_message_free(hs_message *message);

#endif
