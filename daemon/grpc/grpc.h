/* grpc.h - gRPC over HTTP/2 by nghttp2, driven from the libuv loop. It knows nothing of routes or models.
 *
 * Each message of a call is an exchange. The messages of a stream are handled side by side, and answered in
 * the order in which they came.
 *
 * Ownership: the handler is given each request once. The network is borrowed.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_GRPC_H
#define HS_DAEMON_GRPC_H

#include "api/protobuf/schema.h"
#include "daemon/grpc/status.h"
#include "daemon/net/network.h"

enum {
    HS_GRPC_SMALL_MESSAGE_BYTES = 16 << 10, /* the most for a call that is not an inference */
};

typedef struct hs_grpc hs_grpc;

typedef enum hs_grpc_kind {
    HS_GRPC_UNARY,
    HS_GRPC_STREAM, /* ModelStreamInfer, whose errors are messages too */
    /* Its one message is handled again and again, and each answer that differs from the last is sent. The
     * handler must answer at once, and leave the body. */
    HS_GRPC_WATCH,
} hs_grpc_kind;

typedef struct hs_grpc_method {
    const char *path;
    /* The handler answers in JSON, and this is the type that it is sent as. NULL for an inference. */
    const hs_pb_member *answer;
    hs_grpc_kind kind;
    const char *refusal; /* if set, the call ends at once as UNIMPLEMENTED */
} hs_grpc_method;

typedef struct hs_grpc_request {
    hs_exchange exchange;
    const hs_grpc_method *method;
    json_t *id; /* the handler may give a reference, so that an error in a stream names its request */
} hs_grpc_request;

typedef struct hs_grpc_handler {
    const hs_grpc_method *(*find)(const char *path); /* or NULL */
    /* If not, the call is handled at once with no message, so that it can be refused. */
    bool (*admits)(void *context, const hs_grpc_method *method, const char *key);
    void (*handle)(void *context, hs_grpc_request *request);
    void *context;
} hs_grpc_handler;

typedef struct hs_grpc_counts {
    size_t open_calls;
    uint64_t ended_calls[HS_GRPC_CODES];
} hs_grpc_counts;

/* Serves the network's endpoints for gRPC, and keeps `counts`. If there are none, *out stays NULL. The other
 * functions accept that. */
hs_status hs_grpc_start(hs_network *network, hs_grpc_handler handler, hs_grpc_counts *counts, hs_grpc **out,
                        hs_error *err);
/* Sends GOAWAY on every connection, which then closes when its calls have ended. Calls that cross the GOAWAY
 * are still served. A stream is ended once it has been idle for a moment. */
void hs_grpc_begin_drain(hs_grpc *grpc);
/* Ends the calls that are left as UNAVAILABLE, and closes the connections. */
void hs_grpc_stop(hs_grpc *grpc);
/* Call this after the event loop has run since hs_grpc_stop. */
void hs_grpc_free(hs_grpc *grpc);

#endif
