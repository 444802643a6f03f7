/* reader.h - cuts a call's bytes into its messages, however they were split on the way.
 *
 * Protocol Buffers aligns nothing, and a misaligned tensor would have to be copied. So as a large message
 * arrives, a short field that nobody reads is put before each of its large fields, to align that one.
 *
 * Ownership: the caller sets the first three fields, and the others start as 0. It takes or frees `message`.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_GRPC_READER_H
#define HS_DAEMON_GRPC_READER_H

#include "api/json/cursor.h"
#include "daemon/net/body.h"

enum {
    HS_GRPC_PREFIX_BYTES = 5, /* a flag for compression, and the length */
};

typedef struct hs_grpc_reader {
    hs_body_limits *budget;
    hs_coding coding;  /* of a message that is compressed */
    size_t most_bytes; /* of a message, beside the budget's own limits */

    hs_body message;
    uint8_t prefix[HS_GRPC_PREFIX_BYTES];
    size_t prefix_length, length, left;

    size_t field_left; /* of the field that is arriving; SIZE_MAX if the message is not being aligned */
    uint8_t head[20];  /* the key and the length of the next */
    size_t head_length;
} hs_grpc_reader;

/* Takes bytes up to the end of one message. If *out_is_whole is set, `message` then holds it, and the next
 * call begins another. */
hs_status hs_grpc_read(hs_grpc_reader *reader, hs_cursor *bytes, bool *out_is_whole, hs_error *err);

static inline bool hs_grpc_is_mid_message(const hs_grpc_reader *reader)
{
    return reader->prefix_length > 0;
}

#endif
