/* compression.h - gzip and deflate, for the bodies of requests and of answers. Any thread may call these. */
#ifndef HS_API_COMPRESSION_H
#define HS_API_COMPRESSION_H

#include "api/base/buffer.h"

typedef enum hs_coding {
    HS_IDENTITY,
    HS_DEFLATE,
    HS_GZIP,
} hs_coding;

/* "identity", "deflate" or "gzip". */
const char *hs_coding_name(hs_coding coding);
/* Each takes a header's value, or NULL. The first is for Content-Encoding, and the other for Accept-Encoding.
 */
hs_status hs_coding_read(const char *header, hs_coding *out, hs_error *err);
hs_coding hs_coding_preferred(const char *header);

/* Gives the inflated bytes, after `padding` that is left unset. More than `most` of them is HS_TOO_LARGE.
 * The memory budget holds them until `out` is freed, which is due after a failure too. */
hs_status hs_inflate(const char *bytes, size_t length, hs_coding coding, size_t padding, size_t most,
                     hs_buffer *out, hs_error *err);

/* Replaces the bytes with their compressed form. False if there is no memory for that: they then stay. */
bool hs_deflate(hs_buffer *bytes, hs_coding coding);

#endif
