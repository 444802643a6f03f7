/* program.h - one region, as dispatches over one arena.
 *
 *     the arena:  | inputs | counters | fault records | outputs | intermediates, by live range |
 *
 * So one copy takes a run's inputs to the device and clears the records, and one brings the results back. */
#ifndef HS_VULKAN_PROGRAM_H
#define HS_VULKAN_PROGRAM_H

#include "delegates/vulkan/model.h"

enum {
    HS_VK_NO_TENSOR /* the first of a program's tensors, which is empty */
};

typedef struct hs_vk_tensor {
    hs_vk_weight *weight; /* or NULL for one in the arena */
    hs_extent extent;     /* its live range counts dispatches */
    bool is_placed;
} hs_vk_tensor;

/* A tensor, from this word on. */
typedef struct hs_vk_binding {
    int tensor;
    int32_t start;
} hs_vk_binding;

typedef struct hs_vk_dispatch {
    const hs_vk_pipeline *pipeline;
    hs_vk_sizes sizes;
    hs_vk_binding bindings[HS_VK_BINDINGS];
    int32_t workgroups;
    float work;       /* in multiply-adds, or what takes as long */
    bool uses_texels; /* for its first inputs */
    bool waits;       /* for the dispatches before it */
    char op[24], detail[56];
} hs_vk_dispatch;

typedef struct hs_vk_port {
    int tensor;
    size_t count;
} hs_vk_port;

struct hs_delegate_program {
    hs_delegate_model *model;
    hs_vk_tensor *tensors;
    hs_vk_dispatch *dispatches;
    hs_vk_port *ports; /* the region's inputs, then its outputs */
    int tensor_count, dispatch_count, input_count, output_count;
    size_t counters_start, faults_start, faults_end, outputs_end, arena_bytes;
    struct hs_vk_recordings *recordings; /* the one part that changes */
};

/* Makes a program that has nothing in it yet. */
hs_status hs_vk_program_create(hs_delegate_model *model, int input_count, int output_count,
                               hs_delegate_program **out, hs_error *err);
/* Once it has all its dispatches, this places its tensors and barriers. */
hs_status hs_vk_program_finish(hs_delegate_program *program, hs_error *err);
void hs_vk_program_free(hs_delegate_program *program);

#endif
