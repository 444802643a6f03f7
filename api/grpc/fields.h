/* fields.h - reads what several of gRPC's requests have: a model's name, text, and parameters.
 *
 * Threads: any thread. */
#ifndef HS_API_GRPC_FIELDS_H
#define HS_API_GRPC_FIELDS_H

#include "api/request.h"
#include "hotshape/protobuf.h"

/* The fields of a ModelInferRequest. The first four are the same in its response. */
enum {
    HS_GRPC_MODEL_NAME = 1,
    HS_GRPC_MODEL_VERSION = 2,
    HS_GRPC_ID = 3,
    HS_GRPC_PARAMETERS = 4,
    HS_GRPC_INPUTS = 5,
    HS_GRPC_OUTPUTS = 6,
    HS_GRPC_RAW_INPUTS = 7,
};

/* The fields of a tensor, in a request or a response. */
enum {
    HS_GRPC_TENSOR_NAME = 1,
    HS_GRPC_TENSOR_DATATYPE = 2,
    HS_GRPC_TENSOR_SHAPE = 3,
    HS_GRPC_TENSOR_PARAMETERS = 4,
    HS_GRPC_TENSOR_CONTENTS = 5,
};

enum {
    HS_GRPC_MAX_FIELDS = 1 << 16, /* at the top of a message, which the event loop steps through */
    HS_GRPC_MAX_PARAMETERS = 256,
};

/* The top level of any request. It must not be copied, since the slices point to `document`. */
typedef struct hs_grpc_outline {
    hs_pb_document document;
    hs_pb whole;
    hs_pb last[HS_GRPC_RAW_INPUTS + 1]; /* by number, of the fields that hold bytes */
    size_t counts[HS_GRPC_RAW_INPUTS + 1];
    size_t raw_bytes;
} hs_grpc_outline;

hs_status hs_grpc_outline_read(hs_grpc_outline *out, hs_request_body body, hs_error *err);
/* Fails if any part of the message that has been read was malformed. */
hs_status hs_grpc_check_damage(const hs_grpc_outline *outline, hs_error *err);
/* Copies a model's name or version. `what` is its name in messages. */
hs_status hs_grpc_read_name(hs_pb text, const char *what, char out[HS_MAX_NAME + 1], hs_error *err);
/* Gives a new reference. Fails unless the text is UTF-8. */
hs_status hs_grpc_read_text(hs_pb text, json_t **out, hs_error *err);
/* Gives the map of parameters with this number as a new object, or NULL if it is empty. Even after a failure,
 * *out needs json_decref. */
hs_status hs_grpc_read_parameters(hs_pb message, int number, json_t **out, hs_error *err);

#endif
