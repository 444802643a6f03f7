/* recordings.h - a program's commands, recorded once for each worker that runs it.
 *
 * A worker has one arena for all programs, so one more variant needs no more tensor memory on the device. A
 * command buffer refers to that arena, so it is recorded again after the arena has been replaced by a larger
 * one.
 *
 * Drivers reset a device whose submission takes more than half a second or so. A long program is therefore
 * cut into pieces, within a dispatch if need be.
 *
 * Ownership: recordings belong to the program, so they are freed when a variant is evicted.
 * Threads:   several workers may look up their recordings at the same time. */
#ifndef HS_VULKAN_RECORDINGS_H
#define HS_VULKAN_RECORDINGS_H

#include "delegates/vulkan/buffer.h"
#include "delegates/vulkan/commands.h"
#include "delegates/vulkan/program.h"

struct hs_delegate_context {
    hs_delegate_device *device;
    uint64_t id;
    uint64_t generation;         /* rises whenever a buffer is replaced */
    hs_vk_buffer arena, staging; /* `staging` mirrors the start of an arena that is not mapped */
};

typedef struct hs_vk_recordings hs_vk_recordings;

/* NULL if there is no memory. */
hs_vk_recordings *hs_vk_recordings_create(void);
void hs_vk_recordings_free(hs_delegate_device *device, hs_vk_recordings *recordings);

typedef struct hs_vk_recorded {
    hs_vk_commands commands;
    VkQueryPool timestamps; /* of one that is timed: before the first dispatch, and after each */
} hs_vk_recorded;

/* Gives the program's commands for this context, recording them if necessary. The context's buffers must
 * already be large enough. Dispatches that are timed run one at a time. */
hs_status hs_vk_record(const hs_delegate_program *program, const hs_delegate_context *context, bool is_timed,
                       hs_vk_recorded **out, hs_error *err);

#endif
