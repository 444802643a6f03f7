/* run.h - a worker's context, and one run of a program: a submission and a wait for each piece. */
#ifndef HS_VULKAN_RUN_H
#define HS_VULKAN_RUN_H

#include "hotshape/delegate.h"

hs_status hs_vk_context_open(hs_delegate_device *device, hs_delegate_context **out, hs_error *err);
void hs_vk_context_close(hs_delegate_context *context);
hs_status hs_vk_run(const hs_delegate_program *program, hs_delegate_context *context,
                    const hs_buffers *buffers, hs_error *err);

#endif
