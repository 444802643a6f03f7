/* types.h - the plain data that the engine, its callers and its delegates share. It declares no function,
 * so a delegate can use it without linking to the engine. */
#ifndef HOTSHAPE_TYPES_H
#define HOTSHAPE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum hs_status {
    HS_OK,
    HS_INVALID,     /* the request, setting or file is wrong */
    HS_UNSUPPORTED, /* it is right, but asks for something that is not built */
    HS_NOT_FOUND,
    HS_TOO_LARGE, /* over a limit */
    HS_NO_MEMORY,
    HS_IO,
    HS_UNAVAILABLE, /* may work later */
    HS_CANCELLED,
    HS_INTERNAL, /* our bug */
} hs_status;

/* The caller owns the storage, so failing never allocates. The message may quote bytes from a file or a
 * request, so it is not always valid UTF-8. */
typedef struct hs_error {
    hs_status status;
    char message[2044];
} hs_error;

typedef enum hs_dtype {
    HS_NO_DTYPE,
    HS_BOOL, /* one byte, always 0 or 1 */
    HS_U8,
    HS_U16,
    HS_U32,
    HS_U64,
    HS_I8,
    HS_I16,
    HS_I32,
    HS_I64,
    HS_F16,
    HS_BF16,
    HS_F32,
    HS_F64,
    HS_DTYPE_COUNT,
} hs_dtype;

enum {
    HS_MAX_RANK = 8,
    HS_UNKNOWN = -1, /* as a rank or a dim */
};

/* Entries of `dims` past `rank` mean nothing. */
typedef struct hs_shape {
    int rank;
    int64_t dims[HS_MAX_RANK];
} hs_shape;

/* Dense and row-major. `data` is borrowed, and aligned to the size of one element. */
typedef struct hs_tensor {
    hs_dtype dtype;
    hs_shape shape;
    void *data;
} hs_tensor;

#endif
