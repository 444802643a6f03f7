/* shaders.h - the compiled shaders, and structs for their constants and sizes. */
#ifndef HS_VULKAN_SHADERS_H
#define HS_VULKAN_SHADERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "delegates/vulkan/shaders/parameters.h"

/* clang-format off */
#define CONSTANT(id, name) int32_t name;
#define INT(name) int32_t name;
#define REAL(name) float name;
#define LIST(name, length) int32_t name[length];
typedef struct hs_vk_constants { int32_t width; HS_VK_CONSTANTS } hs_vk_constants;
typedef struct hs_vk_map { HS_VK_MAP_SIZES } hs_vk_map;
typedef struct hs_vk_copy { HS_VK_COPY_SIZES } hs_vk_copy;
typedef struct hs_vk_pad { HS_VK_PAD_SIZES } hs_vk_pad;
typedef struct hs_vk_gather { HS_VK_GATHER_SIZES } hs_vk_gather;
typedef struct hs_vk_table { HS_VK_TABLE_SIZES } hs_vk_table;
typedef struct hs_vk_blend { HS_VK_BLEND_SIZES } hs_vk_blend;
typedef struct hs_vk_window { HS_VK_WINDOW_SIZES } hs_vk_window;
typedef struct hs_vk_batch { HS_VK_BATCH_SIZES } hs_vk_batch;
typedef struct hs_vk_stencil { HS_VK_STENCIL_SIZES hs_vk_window window; } hs_vk_stencil;
typedef struct hs_vk_product { HS_VK_PRODUCT_SIZES union { hs_vk_window window; hs_vk_batch batch; }; } hs_vk_product;
typedef struct hs_vk_attention { HS_VK_ATTENTION_SIZES } hs_vk_attention;
typedef struct hs_vk_fibers { HS_VK_FIBERS_SIZES } hs_vk_fibers;
#undef CONSTANT
#undef INT
#undef REAL
#undef LIST
/* clang-format on */

typedef union hs_vk_sizes {
    hs_vk_map map;
    hs_vk_copy copy;
    hs_vk_pad pad;
    hs_vk_gather gather;
    hs_vk_table table;
    hs_vk_blend blend;
    hs_vk_stencil stencil;
    hs_vk_product product;
    hs_vk_attention attention;
    hs_vk_fibers fibers;
} hs_vk_sizes;

enum {
    HS_VK_SIZES_BYTES = sizeof(int32_t) + sizeof(hs_vk_sizes) /* with the first workgroup's number */
};

typedef struct hs_vk_shader {
    const char *name;
    const uint32_t *code;
    size_t code_bytes;
    bool finds_faults;
} hs_vk_shader;

/* One whose name starts with "window_" or "subgroup_" is the plain shader, compiled with WINDOWED or
 * SUBGROUPS. */
extern const hs_vk_shader hs_vk_attention_shader, hs_vk_blend_shader, hs_vk_copy_shader, hs_vk_extreme_shader,
    hs_vk_gather_shader, hs_vk_map_integers_shader, hs_vk_map_reals_shader, hs_vk_norm_shader,
    hs_vk_pad_shader, hs_vk_product_shared_shader, hs_vk_product_texels_shader, hs_vk_product_vector_shader,
    hs_vk_scan_shader, hs_vk_softmax_shader, hs_vk_stencil_shader, hs_vk_subgroup_norm_shader,
    hs_vk_subgroup_softmax_shader, hs_vk_subgroup_total_shader, hs_vk_table_shader, hs_vk_total_shader,
    hs_vk_window_product_shared_shader, hs_vk_window_product_texels_shader;

/* What a shader that finds faults writes in its record. */
typedef struct hs_vk_fault {
    int32_t kind, value, least, most;
} hs_vk_fault;

#endif
