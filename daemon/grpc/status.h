/* status.h - gRPC's status codes, and the headers that have a syntax of their own. Any thread may call these.
 */
#ifndef HS_DAEMON_GRPC_STATUS_H
#define HS_DAEMON_GRPC_STATUS_H

#include "daemon/net/reply.h"

/* Those that the server gives. */
typedef enum hs_grpc_code {
    HS_GRPC_OK = 0,
    HS_GRPC_CANCELLED = 1,
    HS_GRPC_INVALID_ARGUMENT = 3,
    HS_GRPC_DEADLINE_EXCEEDED = 4,
    HS_GRPC_NOT_FOUND = 5,
    HS_GRPC_PERMISSION_DENIED = 7,
    HS_GRPC_RESOURCE_EXHAUSTED = 8,
    HS_GRPC_UNIMPLEMENTED = 12,
    HS_GRPC_INTERNAL = 13,
    HS_GRPC_UNAVAILABLE = 14,
    HS_GRPC_UNAUTHENTICATED = 16,
    HS_GRPC_CODES,
} hs_grpc_code;

/* NULL for a code that is not among those. */
extern const char *const hs_grpc_code_names[HS_GRPC_CODES];

hs_grpc_code hs_grpc_code_of(hs_http_status status);

/* The value of grpc-message. Clients may refuse trailers of more than 8 KiB. */
typedef struct hs_grpc_reason {
    char text[4096];
} hs_grpc_reason;

/* Percent-encodes UTF-8. What does not fit is cut off after a whole character. */
hs_grpc_reason hs_grpc_encode_reason(const char *text);
/* Reads the value of grpc-timeout, rounded up. */
bool hs_grpc_parse_timeout(const char *text, uint64_t *out_ms);

#endif
