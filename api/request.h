/* request.h - decodes an inference request of the Open Inference Protocol, binary tensors included.
 *
 * Types are checked against the model here. Shapes are the engine's to judge.
 *
 * Ownership: binary inputs point into the body unless they are misaligned, so it must outlive the request.
 * Threads:   one at a time. */
#ifndef HS_API_REQUEST_H
#define HS_API_REQUEST_H

#include "api/envelope.h"
#include "api/tensor_list.h"

#define HS_ALL_JSON SIZE_MAX

typedef struct hs_request_body {
    const char *bytes;
    size_t length;
    size_t json_length; /* as the client declared it, or HS_ALL_JSON */
} hs_request_body;

typedef struct hs_wanted_output {
    int index; /* in the signature */
    bool binary;
} hs_wanted_output;

typedef struct hs_request {
    json_t *id;            /* NULL if there is none */
    hs_tensor_list inputs; /* in the signature's order */
    hs_wanted_output *wanted;
    int wanted_count; /* 0 means every output, in the model's order */
    bool binary;      /* for the outputs that do not say */
    bool in_rows;     /* it came as v1's "instances" */
} hs_request;

/* The request needs hs_request_free even if this fails. */
hs_status hs_request_decode(hs_request *request, const hs_signature *signature, hs_request_body body,
                            hs_error *err);
void hs_request_free(hs_request *request);
/* Says what a request lacks, and gives HS_INVALID. */
hs_status hs_refuse_missing(const hs_port *input, hs_error *err);

#endif
