/* compile.h - lowers a whole region into a program. */
#ifndef HS_VULKAN_COMPILE_H
#define HS_VULKAN_COMPILE_H

#include "hotshape/delegate.h"

hs_status hs_vk_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                        hs_memory_needs *out_needs, hs_error *err);

#endif
