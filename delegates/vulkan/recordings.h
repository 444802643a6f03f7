/* recordings.h - a program's command buffer, recorded once for each worker that runs it.
 *
 * A worker has one arena for all programs, so another variant costs the device no tensors. A command buffer
 * names that arena, and is recorded again if it has been replaced by a larger one.
 *
 * Ownership: recordings belong to the program, so they go when a variant is evicted.
 * Threads:   workers may look for theirs at once. */
#ifndef HS_VULKAN_RECORDINGS_H
#define HS_VULKAN_RECORDINGS_H

#include "delegates/vulkan/buffer.h"
#include "delegates/vulkan/commands.h"
#include "delegates/vulkan/program.h"

struct hs_delegate_context {
    hs_delegate_device *device;
    uint64_t id;
    uint64_t generation;         /* rises whenever a buffer is replaced */
    hs_vk_buffer arena, staging; /* the second mirrors the start of an arena that is not mapped */
};

typedef struct hs_vk_recordings hs_vk_recordings;

/* NULL if there is no memory. */
hs_vk_recordings *hs_vk_recordings_create(void);
void hs_vk_recordings_free(hs_delegate_device *device, hs_vk_recordings *recordings);

/* For a context whose buffers are large enough. */
hs_status hs_vk_recorded(const hs_delegate_program *program, const hs_delegate_context *context,
                         const hs_vk_commands **out, hs_error *err);

#endif
