/* stopwatch.h - times products of made-up operands on a device. */
#ifndef HS_VULKAN_STOPWATCH_H
#define HS_VULKAN_STOPWATCH_H

#include "delegates/vulkan/product.h"

typedef struct hs_vk_stopwatch {
    hs_delegate_model *model;
    hs_delegate_context *context;
    hs_error *err;
    double spent_ns; /* in runs */
} hs_vk_stopwatch;

/* Close it even if this fails. */
hs_status hs_vk_stopwatch_open(hs_delegate_device *device, hs_vk_stopwatch *out, hs_error *err);
void hs_vk_stopwatch_close(hs_vk_stopwatch *watch);

/* The time in which `down` by `across` workgroups all get through one stride of terms. With an `across` of 0,
 * there is one column of them, and they read the same operands. */
hs_status hs_vk_time_strides(hs_vk_stopwatch *watch, int tile, int32_t down, int32_t across, double *out_ns);

#endif
