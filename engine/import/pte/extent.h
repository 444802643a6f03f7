/* extent.h - runs of bytes in a program's files, and the constants that are made of them. */
#ifndef HS_IMPORT_PTE_EXTENT_H
#define HS_IMPORT_PTE_EXTENT_H

#include "engine/base/file.h"
#include "engine/import/readers/flatbuffer.h"
#include "engine/ir/builder.h"

/* A range of bytes. It lies within its file, which stays open until the import ends. */
typedef struct hs_pte_extent {
    const hs_file *file;
    size_t offset, size;
} hs_pte_extent;

/* Refuses a part that passes the end of the whole. `out` may be `whole`. */
hs_status hs_pte_part(const hs_pte_extent *whole, uint64_t offset, uint64_t size, hs_pte_extent *out,
                      hs_error *err);
/* The items of a vector in the flatbuffer that was read from `whole`. */
hs_pte_extent hs_pte_vector_extent(const hs_pte_extent *whole, hs_fb_vector vector);
/* Reads all of it into `zone`. */
hs_status hs_pte_read(const hs_pte_extent *extent, hs_zone *zone, hs_fb_buffer *out, hs_error *err);

/* Makes a constant of the extent's first bytes, which are read straight into the weight store. The store
 * holds the same bytes only once, whatever their shape and whichever method asks. This also raises the
 * builder's fold budget. */
hs_value *hs_pte_constant(hs_builder *b, const hs_pte_extent *extent, hs_dtype dtype, const hs_shape *shape);

#endif
