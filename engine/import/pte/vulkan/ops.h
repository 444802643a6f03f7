/* ops.h - the ops that a Vulkan blob may call.
 *
 * A call has the arguments of the op's functional schema, and then its result. Any dtype, layout or device is
 * None. Most ops start as their `.out` overloads do, and so are translated by those. */
#ifndef HS_IMPORT_PTE_VULKAN_OPS_H
#define HS_IMPORT_PTE_VULKAN_OPS_H

#include "engine/import/pte/call.h"

/* The ops that have no portable kernel, under their names in a blob. */
extern const hs_pte_family hs_vk_plain_ops, hs_vk_fused_ops, hs_vk_quantized_ops;

/* NULL if it is not supported. */
const hs_pte_op *hs_vk_find_op(hs_fb_text name);
void hs_vk_list_ops(hs_pte_op_visitor *visit, void *context);

#endif
