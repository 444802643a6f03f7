/* spirv.h - changes a compiled shader for what a device offers. */
#ifndef HS_VULKAN_SPIRV_H
#define HS_VULKAN_SPIRV_H

#include <stddef.h>
#include <stdint.h>

/* Gives a copy of one of our shaders that asks for NaN, infinities and signed zeros to be kept, and updates
 * *bytes. The caller frees it. NULL if there is no memory. */
uint32_t *hs_vk_keep_specials(const uint32_t *code, size_t *bytes);

#endif
