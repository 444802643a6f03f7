/* module.c - the Vulkan delegate: whole regions on a GPU, as compute shaders. */
#include <stdlib.h>

#include "delegates/vulkan/compile.h"
#include "delegates/vulkan/lower.h"
#include "delegates/vulkan/run.h"
#include "delegates/vulkan/tuning.h"

static void close_device(hs_delegate_device *device)
{
    hs_vk_tuning_close(device);
    hs_vk_pipelines_close(device);
    hs_vk_device_stop(device);
    free(device);
}

static hs_status start(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err)
{
    HS_TRY(hs_vk_device_start(device, setup, err));
    HS_TRY(hs_vk_pipelines_open(device, setup->cache_folder, err));
    hs_vk_log(device, hs_vk_is_software(device), "using \"%s\"%s", device->properties.deviceName,
              hs_vk_is_software(device) ? ", which is not a GPU and is far slower than the engine" : "");
    device->host->report_memory(device->owner, 0, device->memory_limit);
    return hs_vk_tuning_open(device, setup, err);
}

static hs_status open_device(const hs_host *host, const hs_device_setup *setup, hs_delegate_device **out,
                             hs_error *err)
{
    hs_delegate_device *device = malloc(sizeof *device);

    if (!device)
        return host->report(err, HS_NO_MEMORY, "out of memory");
    *device = (hs_delegate_device){
        .host = host, .owner = setup->owner, .log = setup->log, .overdue_lock = PTHREAD_MUTEX_INITIALIZER};

    const hs_status status = start(device, setup, err);

    if (status != HS_OK) {
        close_device(device);
        return status;
    }
    *out = device;
    return HS_OK;
}

static hs_status supports(const hs_delegate_device *device, const hs_node *node, hs_error *why_not)
{
    return hs_vk_lower(
        &(hs_vk_lowering){.device = (hs_delegate_device *)device, .host = device->host, .err = why_not},
        node);
}

/* Estimates, not measurements: a submission and its fence, and a copy on the host and then over the bus. */
static hs_overhead overhead(const hs_delegate_device *device)
{
    return (hs_overhead){.ns_per_run = 50000, .ns_per_byte = device->shares_memory ? 0.1 : 0.2};
}

const hs_delegate hs_delegate_module = {
    .abi_version = HS_DELEGATE_ABI,
    .narrows_int64 = true,
    .uses_cache = true,
    .option_keys = (const char *const[]){"device", "memory", "operands", "tiles", "timeout_seconds",
                                         "max_memory_bytes", NULL},
    .keeps = (const char *const[]){"DepthToSpace", "Attention", NULL},
    .open = open_device,
    .close = close_device,
    .supports = supports,
    .overhead = overhead,
    .model_open = hs_vk_model_open,
    .model_close = hs_vk_model_close,
    .compile = hs_vk_compile,
    .program_free = hs_vk_program_free,
    .context_open = hs_vk_context_open,
    .context_close = hs_vk_context_close,
    .run = hs_vk_run,
};
