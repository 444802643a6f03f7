/* shaders.h - the compiled shaders, and a struct for the specialisation constants of each. */
#ifndef HS_VULKAN_SHADERS_H
#define HS_VULKAN_SHADERS_H

#include "delegates/vulkan/shaders/parameters.h"
#include "delegates/vulkan/walk.h"

/* clang-format off */
#define INT(id, name) int32_t name;
#define REAL(id, name) float name;
#define LIST(id, name) hs_vk_list name;
typedef struct hs_vk_map { int32_t width; HS_VK_MAP_FIELDS } hs_vk_map;
typedef struct hs_vk_copy { int32_t width; HS_VK_COPY_FIELDS } hs_vk_copy;
typedef struct hs_vk_pad { int32_t width; HS_VK_PAD_FIELDS } hs_vk_pad;
typedef struct hs_vk_gather { int32_t width; HS_VK_GATHER_FIELDS } hs_vk_gather;
typedef struct hs_vk_blend { int32_t width; HS_VK_BLEND_FIELDS } hs_vk_blend;
typedef struct hs_vk_window { int32_t width; HS_VK_PRODUCT_FIELDS } hs_vk_window;
typedef struct hs_vk_fibers { int32_t width; HS_VK_FIBERS_FIELDS } hs_vk_fibers;
#undef INT
#undef REAL
#undef LIST
/* clang-format on */

enum {
    HS_VK_MOST_CONSTANTS = sizeof(hs_vk_window) / sizeof(int32_t)
};

typedef struct hs_vk_shader {
    const uint32_t *code;
    size_t code_bytes, constant_bytes;
    bool finds_faults;
} hs_vk_shader;

extern const hs_vk_shader hs_vk_blend_shader, hs_vk_copy_shader, hs_vk_extreme_shader, hs_vk_gather_shader,
    hs_vk_map_integers_shader, hs_vk_map_reals_shader, hs_vk_norm_shader, hs_vk_pad_shader,
    hs_vk_product_shared_shader, hs_vk_product_texels_shader, hs_vk_scan_shader, hs_vk_softmax_shader,
    hs_vk_stencil_shader, hs_vk_total_shader;

/* What a shader that finds faults writes. It starts zeroed. */
typedef struct hs_vk_fault {
    int32_t kind, value, least, most;
} hs_vk_fault;

#endif
