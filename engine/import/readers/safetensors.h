/* safetensors.h - reads safetensors files: the header's size in eight bytes, a JSON header that says where
 * each tensor is, and the tensors' bytes.
 *
 * Ownership: a tensor borrows its file, and its name is in the zone that the header was read into. */
#ifndef HS_IMPORT_READERS_SAFETENSORS_H
#define HS_IMPORT_READERS_SAFETENSORS_H

#include "engine/base/file.h"
#include "engine/base/zone.h"

enum {
    HS_SAFETENSORS_MOST_HEADER_BYTES = 2 << 20 /* in all the files of a catalog */
};

/* Its bytes lie within the file. If it has a `dtype`, they are as many as its shape needs. */
typedef struct hs_safetensor {
    const char *name;
    const char *dtype_name; /* as the file has it */
    hs_dtype dtype;         /* HS_NO_DTYPE unless it is FP16, BF16, FP32 or FP64 */
    hs_shape shape;
    const hs_file *file;
    size_t offset, bytes;
} hs_safetensor;

/* The tensors of one file or more, sorted by name. */
typedef struct hs_safetensors_catalog {
    hs_safetensor *tensors;
    size_t count;
} hs_safetensors_catalog;

/* Whether a file that starts with these bytes has the format's mark. */
bool hs_is_safetensors(const char *head, size_t size);

/* Lists the tensors of `count` files. If one file is at fault, *out_culprit is its
 * index; otherwise that is `count`. */
hs_status hs_safetensors_list(const hs_file *files, size_t count, hs_zone *zone, hs_safetensors_catalog *out,
                              size_t *out_culprit, hs_error *err);
/* NULL if there is none. */
const hs_safetensor *hs_safetensors_find(const hs_safetensors_catalog *catalog, const char *name);
/* Checks that the tensor holds floats, in this shape. */
hs_status hs_safetensor_check(const hs_safetensor *tensor, const hs_shape *shape, hs_error *err);
/* Reads a tensor that has been checked, as FP32. */
hs_status hs_safetensor_read(const hs_safetensor *tensor, float *out, hs_error *err);

#endif
