#include "delegates/vulkan/options.h"

#include <stdlib.h>
#include <string.h>

/* Both of these leave their result as it is if the option is not given. */

static hs_status read_choice(const hs_delegate_device *device, const hs_device_setup *setup, const char *key,
                             const char *no, const char *yes, bool *choice, hs_error *err)
{
    const char *given = device->host->option(setup, key);

    if (given && strcmp(given, no) != 0 && strcmp(given, yes) != 0)
        return hs_vk_fail(device, err, HS_INVALID, "\"%s\" is \"%s\"; it must be \"%s\" or \"%s\"", key,
                          given, no, yes);
    if (given)
        *choice = strcmp(given, yes) == 0;
    return HS_OK;
}

static hs_status read_number(const hs_delegate_device *device, const hs_device_setup *setup, const char *key,
                             double least, double most, double *number, hs_error *err)
{
    const char *given = device->host->option(setup, key);
    char *end;

    if (!given)
        return HS_OK;
    *number = strtod(given, &end);
    if (*end || !(*number >= least && *number <= most))
        return hs_vk_fail(device, err, HS_INVALID,
                          "\"%s\" is \"%s\"; it must be a number from %.16g to %.16g", key, given, least,
                          most);
    return HS_OK;
}

hs_status hs_vk_read_options(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err)
{
    /* A software driver compiles its shaders as it first runs them. */
    double seconds = hs_vk_is_software(device) ? 45 : 10, bytes = (double)device->memory_limit;

    device->shares_memory = device->properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    device->prefers_texels = hs_vk_is_software(device);
    HS_TRY(read_choice(device, setup, "memory", "staged", "mapped", &device->shares_memory, err));
    HS_TRY(read_choice(device, setup, "operands", "shared", "texels", &device->prefers_texels, err));
    HS_TRY(read_number(device, setup, "timeout_seconds", 0.1, 3600, &seconds, err));
    HS_TRY(read_number(device, setup, "max_memory_bytes", 1, 1e15, &bytes, err));
    device->timeout_ns = (uint64_t)(seconds * 1e9);
    device->memory_limit = (size_t)MIN(bytes, (double)(SIZE_MAX / 2));
    return HS_OK;
}
