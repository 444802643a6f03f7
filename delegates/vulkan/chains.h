/* chains.h - elementwise nodes as dispatches. Up to three sums, differences and products join the node before
 * them, where nothing else needs its result. */
#ifndef HS_VULKAN_CHAINS_H
#define HS_VULKAN_CHAINS_H

#include "delegates/vulkan/lower.h"

/* Lowers the node, whose shader, function and parameters these are, now or together with its reader. */
hs_status hs_vk_emit_map(hs_vk_lowering *l, hs_vk_link link);
/* Computes a value whose node was deferred. */
hs_status hs_vk_emit_deferred(hs_vk_lowering *l, const hs_value *value);

#endif
