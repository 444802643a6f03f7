#include "delegates/vulkan/shaders.h"

/* The build makes these from the GLSL. */
#include "delegates/vulkan/shaders/attention.spv.h"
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
#include "delegates/vulkan/shaders/product_vector.spv.h"
#include "delegates/vulkan/shaders/scan.spv.h"
#include "delegates/vulkan/shaders/softmax.spv.h"
#include "delegates/vulkan/shaders/stencil.spv.h"
#include "delegates/vulkan/shaders/subgroup_norm.spv.h"
#include "delegates/vulkan/shaders/subgroup_softmax.spv.h"
#include "delegates/vulkan/shaders/subgroup_total.spv.h"
#include "delegates/vulkan/shaders/table.spv.h"
#include "delegates/vulkan/shaders/total.spv.h"
#include "delegates/vulkan/shaders/window_product_shared.spv.h"
#include "delegates/vulkan/shaders/window_product_texels.spv.h"

#define SHADER(name, faults)                                                                                 \
    const hs_vk_shader hs_vk_##name##_shader = {#name, hs_vk_##name##_code, sizeof hs_vk_##name##_code,      \
                                                faults}

SHADER(attention, false);
SHADER(blend, false);
SHADER(copy, false);
SHADER(extreme, false);
SHADER(gather, true);
SHADER(map_integers, true);
SHADER(map_reals, false);
SHADER(norm, false);
SHADER(pad, false);
SHADER(product_shared, false);
SHADER(product_texels, false);
SHADER(product_vector, false);
SHADER(scan, true);
SHADER(softmax, false);
SHADER(stencil, false);
SHADER(subgroup_norm, false);
SHADER(subgroup_softmax, false);
SHADER(subgroup_total, false);
SHADER(table, true);
SHADER(total, false);
SHADER(window_product_shared, false);
SHADER(window_product_texels, false);

_Static_assert(HS_VK_SIZES_BYTES <= 128, "Vulkan guarantees no more bytes of push constants");

/* Each constant must lie where its id says. */
#define CONSTANT(id, name) _Static_assert(offsetof(hs_vk_constants, name) == (id) * sizeof(int32_t), #name);
HS_VK_CONSTANTS
