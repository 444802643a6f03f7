/* encoding.h - turns a constant into the words that the device holds.
 *
 * Every constant is held as matrices of [term][column], with rows of `pitch` columns. Weights that lose
 * nothing by it take 16, 8 or 4 bits each, the first in a word's lowest bits. Codes are followed, at the next
 * whole quad, by FP32 scales of [group][column], and with HS_VK_HAS_ZEROS by zero points likewise. Without
 * it, the zero point is half the codes' range. A constant of 8-bit integers has only their low bits, and no
 * scales. */
#ifndef HS_VULKAN_ENCODING_H
#define HS_VULKAN_ENCODING_H

#include "delegates/vulkan/device.h"

/* How a constant is to be seen: as [matrix][tap][depth][column]. It has no padding, so memcmp compares it. */
typedef struct hs_vk_layout {
    int64_t dims[4], strides[4];
    int64_t padded_depth; /* each tap has so many terms, of which the last are zeros */
    int64_t may_be_small; /* for FP32 and 8-bit integers */
} hs_vk_layout;

/* As the shaders take it. */
typedef struct hs_vk_encoding {
    int32_t format, flags, pitch, group;
    int32_t matrix_words; /* a multiple of 4 */
} hs_vk_encoding;

/* A constant that has been read. It is valid until the compile returns. */
typedef struct hs_vk_source {
    hs_vk_encoding encoding;
    hs_dtype dtype;
    const void *plain; /* or NULL, if it has codes */
    hs_codes codes;
} hs_vk_source;

/* One row of all the elements, as they are. */
hs_vk_layout hs_vk_plain_layout(int64_t count);
/* The right matrices of a product, which lie one after another. */
hs_vk_layout hs_vk_matrix_layout(int64_t matrices, int64_t terms, int64_t columns, bool is_transposed);

/* Reads the constant, and chooses its encoding. Close the source even if this fails. */
hs_status hs_vk_source_open(const hs_delegate_device *device, const hs_value *constant,
                            const hs_vk_layout *layout, hs_vk_source *out, hs_error *err);
void hs_vk_source_close(const hs_delegate_device *device, hs_vk_source *source);
/* Writes all the words of its matrices, and never reads `to`. */
hs_status hs_vk_encode(const hs_delegate_device *device, const hs_vk_source *source,
                       const hs_vk_layout *layout, int32_t *to, hs_error *err);

#endif
