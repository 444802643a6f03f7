/* compression.h - gzip and deflate, for the bodies of requests and of answers. Any thread may call these. */
#ifndef HS_API_COMPRESSION_H
#define HS_API_COMPRESSION_H

#include "api/base/buffer.h"

typedef enum hs_coding {
    HS_IDENTITY,
    HS_DEFLATE,
    HS_GZIP,
} hs_coding;

/* Returns "identity", "deflate" or "gzip". */
const char *hs_coding_name(hs_coding coding);
/* Reads the value of a Content-Encoding header, which may be NULL. */
hs_status hs_coding_read(const char *header, hs_coding *out, hs_error *err);
/* Chooses the answer's coding from the value of an Accept-Encoding header, which may be NULL. */
hs_coding hs_coding_preferred(const char *header);

/* Decompresses into `out`, after `padding` bytes that are left unset. Fails with HS_TOO_LARGE if the result
 * is over `most` bytes. The result counts against the memory budget until `out` is freed. Free `out` even
 * after a failure. */
hs_status hs_inflate(const char *bytes, size_t length, hs_coding coding, size_t padding, size_t most,
                     hs_buffer *out, hs_error *err);

/* Replaces the bytes with their compressed form. If memory runs out, it returns false and leaves the bytes
 * unchanged. */
bool hs_deflate(hs_buffer *bytes, hs_coding coding);

#endif
