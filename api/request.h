/* request.h - a decoded inference request in any protocol, and the helpers that the codecs' decoders share.
 *
 * Ownership: inputs may point into the body that they were decoded from, so the body must outlive the
 *            request.
 * Threads:   one thread at a time. */
#ifndef HS_API_REQUEST_H
#define HS_API_REQUEST_H

#include "api/base/compression.h"
#include "api/base/tensor_list.h"
#include "api/image_request.h"
#include "api/json/envelope.h"
#include "api/model_metadata.h"
#include "api/sequence_mark.h"
#include "api/text_request.h"

#define HS_ALL_JSON SIZE_MAX

typedef struct hs_request_body {
    const char *bytes;
    size_t length;
    /* As the client declared it, or HS_ALL_JSON. For gRPC, the bytes that are not raw contents. */
    size_t json_length;
    hs_coding coding; /* the decoders take only HS_IDENTITY */
    int max_depth;    /* the deepest nesting allowed outside the tensors */
    hs_memo *memo;    /* the calling thread's memo, or NULL */
} hs_request_body;

typedef struct hs_wanted_output {
    int index; /* in the signature */
    bool binary;
    size_t classes; /* how many top classes to return in place of the output, or 0 */
} hs_wanted_output;

typedef struct hs_request {
    json_t *id;            /* NULL if there is none */
    hs_tensor_list inputs; /* in the signature's order; an input left to its default has no type */
    hs_strings strings;    /* those of the inputs, over the signature's; the outputs' are among them */
    uint64_t timeout_us;   /* 0 if there is none */
    hs_wanted_output *wanted;
    int wanted_count; /* 0 means every output, in the model's order */
    bool binary;      /* the form of each output that does not choose its own */
    bool in_rows;     /* the request came as v1's "instances" */
    bool in_sequence; /* the request has a sequence_id, or starts or ends a sequence */
    /* A request about texts has no `inputs`. In any other, the action is HS_TEXT_NONE. */
    hs_text_request text;
    hs_image_request image; /* its pipeline makes the `inputs` */
} hs_request;

/* Returns how many bytes must come before a body so that the binary tensors after its JSON are aligned. */
size_t hs_body_padding(size_t json_length);

void hs_request_free(hs_request *request);
/* The "timeout" among a request's parameters, or 0. If it is not valid, decoding the request will say so. */
uint64_t hs_timeout_us_of(const json_t *parameters);
/* Fails with HS_INVALID if the body's "signature_name" is not the one that the model serves. */
hs_status hs_check_signature_name(const json_t *body, const hs_served_signature *signature, hs_error *err);
/* Reports that a request lacks this input, and returns HS_INVALID. */
hs_status hs_refuse_missing(const hs_served_port *input, hs_error *err);

#endif
