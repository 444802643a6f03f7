#include "delegates/vulkan/shaders.h"

/* The build makes these from the GLSL. */
#include "delegates/vulkan/shaders/blend.spv.h"
#include "delegates/vulkan/shaders/copy.spv.h"
#include "delegates/vulkan/shaders/extreme.spv.h"
#include "delegates/vulkan/shaders/gather.spv.h"
#include "delegates/vulkan/shaders/map_integers.spv.h"
#include "delegates/vulkan/shaders/map_reals.spv.h"
#include "delegates/vulkan/shaders/norm.spv.h"
#include "delegates/vulkan/shaders/pad.spv.h"
#include "delegates/vulkan/shaders/product_shared.spv.h"
#include "delegates/vulkan/shaders/product_texels.spv.h"
#include "delegates/vulkan/shaders/scan.spv.h"
#include "delegates/vulkan/shaders/softmax.spv.h"
#include "delegates/vulkan/shaders/stencil.spv.h"
#include "delegates/vulkan/shaders/total.spv.h"

#define SHADER(name, constants, faults)                                                                      \
    const hs_vk_shader hs_vk_##name##_shader = {hs_vk_##name##_code, sizeof hs_vk_##name##_code,             \
                                                sizeof(constants), faults}

SHADER(blend, hs_vk_blend, false);
SHADER(copy, hs_vk_copy, false);
SHADER(extreme, hs_vk_fibers, false);
SHADER(gather, hs_vk_gather, true);
SHADER(map_integers, hs_vk_map, true);
SHADER(map_reals, hs_vk_map, false);
SHADER(norm, hs_vk_fibers, false);
SHADER(pad, hs_vk_pad, false);
SHADER(product_shared, hs_vk_window, false);
SHADER(product_texels, hs_vk_window, false);
SHADER(scan, hs_vk_fibers, true);
SHADER(softmax, hs_vk_fibers, false);
SHADER(stencil, hs_vk_window, false);
SHADER(total, hs_vk_fibers, false);

/* Each field must lie where its id says. */
/* clang-format off */
#define INT(id, name) _Static_assert(offsetof(TYPE, name) == (id) * sizeof(int32_t), #name);
#define REAL INT
#define LIST INT
#define TYPE hs_vk_map
HS_VK_MAP_FIELDS
#undef TYPE
#define TYPE hs_vk_copy
HS_VK_COPY_FIELDS
#undef TYPE
#define TYPE hs_vk_pad
HS_VK_PAD_FIELDS
#undef TYPE
#define TYPE hs_vk_gather
HS_VK_GATHER_FIELDS
#undef TYPE
#define TYPE hs_vk_blend
HS_VK_BLEND_FIELDS
#undef TYPE
#define TYPE hs_vk_window
HS_VK_PRODUCT_FIELDS
#undef TYPE
#define TYPE hs_vk_fibers
HS_VK_FIBERS_FIELDS
#undef TYPE
