/* blobs.h - what the readers of the blobs that are FlatBuffers share. */
#ifndef HS_IMPORT_PTE_BLOBS_H
#define HS_IMPORT_PTE_BLOBS_H

#include "engine/import/pte/call.h"

/* Reads the header that XNNPACK's and Vulkan's blobs start with. The oldest blobs lack the `magic`, and are a
 * bare flatbuffer. */
hs_status hs_pte_split_blob(const hs_pte_extent *whole, const char *magic, hs_pte_extent *out_flatbuffer,
                            hs_pte_extent *out_constants, hs_error *err);
/* Fails the builder if the buffer was found to be damaged, which explains whatever else went wrong. */
void hs_pte_blame_damage(hs_builder *b, const hs_fb_buffer *buffer);

/* These two are for a blob that has a tensor's axes in the order of ExecuTorch's memory. Axes of size 1 make
 * that order ambiguous, and then the blob's own `dims` tell which it took. */
hs_value *hs_pte_in_memory_order(hs_builder *b, const hs_pte_tensor *tensor, const hs_shape *dims);
hs_value *hs_pte_from_memory_order(hs_builder *b, hs_value *y, const hs_shape *dims,
                                   const hs_pte_tensor *tensor);

/* As hs_pte_write. If FP32 goes to a narrower float, the next op may take it from before it was rounded. */
void hs_pte_write_output(hs_pte_call *c, int arg, hs_value *y);

#endif
