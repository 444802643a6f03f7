/* codec.h - the interface of an inference protocol. A codec turns bytes into a request, and a result or an
 * error into bytes. It knows nothing of sockets or threads, and any thread may call it. */
#ifndef HS_API_CODEC_H
#define HS_API_CODEC_H

#include "api/message.h"
#include "api/request.h"

/* The result of a request, ready to be encoded. Everything except `storage` is borrowed for the call. */
typedef struct hs_result {
    const hs_model_metadata *model;
    const hs_request *request;
    hs_text_result text;      /* for a request about texts, which has no `variant` or `outputs` */
    hs_image_result image;    /* for a request about photos, which has no `outputs` */
    const char *variant;      /* the name of the variant that ran */
    const hs_tensor *outputs; /* every output, in the signature's order */
    bool strict_json;         /* write null for NaN and the infinities */
    /* The list that owns `outputs`, or NULL. The encoder may move it into the message's attachments, which
     * leaves it {0}. */
    hs_tensor_list *storage;
    const atomic_bool *cancel; /* optional; for the message's body */
} hs_result;

/* Begins the JSON answer to a result. */
static inline hs_message hs_answer_begin(const hs_result *result)
{
    return (hs_message){.content_type = HS_JSON_TYPE,
                        .body = {.is_budgeted = true, .cancel = result->cancel}};
}

typedef struct hs_codec {
    /* The request needs hs_request_free even if this fails. */
    hs_status (*decode)(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                        hs_error *err);
    /* Fails if the protocol cannot carry the result. Running out of memory sets `failed` in the message's
     * body instead. */
    hs_status (*encode)(const hs_result *result, hs_message *out, hs_error *err);
    /* Optional. Gives a new reference to the request's parameters, without its model. They are NULL if it has
     * none. */
    hs_status (*read_parameters)(hs_request_body body, json_t **out, hs_error *err);
    hs_message (*encode_error)(const char *text);
} hs_codec;

#endif
