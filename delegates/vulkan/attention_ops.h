/* attention_ops.h - Attention, as one dispatch that reads and writes the heads where they lie. */
#ifndef HS_VULKAN_ATTENTION_OPS_H
#define HS_VULKAN_ATTENTION_OPS_H

#include "delegates/vulkan/lower.h"

/* If the Mul that is being lowered only scales an Attention's queries or keys, this leaves that to the
 * Attention, and sets *out_is_done. */
hs_status hs_vk_defer_scaling(hs_vk_lowering *l, bool *out_is_done);

/* The constants for heads of these sizes, with so many queries to a thread. Returns false if they do not fit
 * the device. */
bool hs_vk_fit_attention(const hs_delegate_device *device, int64_t key_size, int64_t value_size, int32_t rows,
                         hs_vk_constants *out);

#endif
