#include "delegates/vulkan/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/loss.h"
#include "delegates/vulkan/options.h"

enum {
    MOST_DEVICES = 64,
    MOST_FAMILIES = 16
};

hs_status hs_vk_check(const hs_delegate_device *device, VkResult result, const char *function, hs_error *err)
{
    switch (result) {
    case VK_SUCCESS:
    case VK_INCOMPLETE:
        return HS_OK;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
        return hs_vk_fail(device, err, HS_NO_MEMORY, "%s: the host is out of memory", function);
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS:
        return hs_vk_fail(device, err, HS_NO_MEMORY, "%s: the device is out of memory", function);
    case VK_ERROR_DEVICE_LOST:
        return hs_vk_fail(device, err, HS_UNAVAILABLE, "%s: the device is lost", function);
    case VK_ERROR_INCOMPATIBLE_DRIVER:
        return hs_vk_fail(device, err, HS_UNAVAILABLE, "%s: no Vulkan driver is installed", function);
    default:
        return hs_vk_fail(device, err, HS_UNAVAILABLE, "%s failed with VkResult %d", function, result);
    }
}

/* All devices share it, and it is never destroyed: that would unload the drivers, which leave state behind.
 */
static VkInstance instance;
static VkResult instance_result;
static pthread_once_t instance_once = PTHREAD_ONCE_INIT;

static void create_instance(void)
{
    const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "hotshape",
                                           .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};

    instance_result = vkCreateInstance(&info, NULL, &instance);
}

/* Choosing */

/* What the shaders need beyond Vulkan 1.0's guarantees, if the device lacks it. */
static const char *shortcoming(const VkPhysicalDeviceProperties *properties)
{
    const VkPhysicalDeviceLimits *limits = &properties->limits;

    if (properties->apiVersion < VK_API_VERSION_1_1)
        return "Vulkan 1.1";
    if (MIN(limits->maxPerStageDescriptorStorageBuffers, limits->maxDescriptorSetStorageBuffers) <
        HS_VK_BINDINGS)
        return "seven storage buffers to a shader";
    if (MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]) < HS_VK_WIDTH)
        return "128 threads to a workgroup";
    return NULL;
}

static int merit(const VkPhysicalDeviceProperties *properties)
{
    if (shortcoming(properties))
        return 0;
    switch (properties->deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
        return 4;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
        return 3;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU:
        return 2;
    default:
        return 1;
    }
}

static bool is_wanted(const char *wanted, uint32_t index, const char *name)
{
    if (!wanted)
        return true;
    /* "4090" is part of a name, and "1" is not. */
    if (*wanted && strlen(wanted) <= 2 && !wanted[strspn(wanted, "0123456789")])
        return strtoul(wanted, NULL, 10) == index;
    return strcasestr(name, wanted);
}

static hs_status choose(hs_delegate_device *device, const char *wanted, hs_error *err)
{
    VkPhysicalDevice all[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    char listing[1024] = "";

    HS_VK_TRY(vkEnumeratePhysicalDevices, instance, &count, all);
    for (uint32_t i = 0; i < count; i++) {
        const size_t used = strlen(listing);
        VkPhysicalDeviceProperties properties;

        vkGetPhysicalDeviceProperties(all[i], &properties);
        snprintf(listing + used, sizeof listing - used, "%s%u \"%s\"", i ? ", " : "", i,
                 properties.deviceName);
        if (is_wanted(wanted, i, properties.deviceName) &&
            (!device->physical || merit(&properties) > merit(&device->properties))) {
            device->physical = all[i];
            device->properties = properties;
        }
    }
    if (count == 0)
        return hs_vk_fail(device, err, HS_NOT_FOUND, "there is no Vulkan device");
    if (!device->physical)
        return hs_vk_fail(device, err, HS_NOT_FOUND, "there is no device \"%s\"; there is %s", wanted,
                          listing);
    if (shortcoming(&device->properties))
        return hs_vk_fail(device, err, HS_UNSUPPORTED, "\"%s\" does not offer %s",
                          device->properties.deviceName, shortcoming(&device->properties));
    return HS_OK;
}

/* Starting */

static bool has_extension(const hs_delegate_device *device, const char *name)
{
    uint32_t count = 0;

    vkEnumerateDeviceExtensionProperties(device->physical, NULL, &count, NULL);

    VkExtensionProperties *all = calloc(count + 1, sizeof *all);
    bool is_found = false;

    if (all && vkEnumerateDeviceExtensionProperties(device->physical, NULL, &count, all) >= VK_SUCCESS)
        for (uint32_t i = 0; i < count; i++)
            is_found |= strcmp(all[i].extensionName, name) == 0;
    free(all);
    return is_found;
}

static void read_limits(hs_delegate_device *device)
{
    const VkSubgroupFeatureFlags sums = VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_ARITHMETIC_BIT;
    VkPhysicalDeviceFloatControlsProperties floats = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
    VkPhysicalDeviceSubgroupProperties subgroups = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES,
        has_extension(device, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME) ? &floats : NULL};
    VkPhysicalDeviceMaintenance3Properties more = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
                                                   &subgroups};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &more};
    const VkPhysicalDeviceLimits *limits = &device->properties.limits;
    VkDeviceSize heap = 0;

    vkGetPhysicalDeviceProperties2(device->physical, &all);
    vkGetPhysicalDeviceMemoryProperties(device->physical, &device->memory);
    for (uint32_t i = 0; i < device->memory.memoryHeapCount; i++)
        if (device->memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
            heap = MAX(heap, device->memory.memoryHeaps[i].size);
    device->largest_buffer = MIN(MIN(more.maxMemoryAllocationSize, heap), SIZE_MAX / 2);
    /* The rest is for the driver, and for whatever else runs on the device. */
    device->memory_limit = heap / 10 * 9;
    /* The range has 32 bits, so a shader's int can count any tensor's words, with room to spare. */
    device->largest_tensor = MIN(limits->maxStorageBufferRange, device->largest_buffer) / 16 * 16;
    /* lavapipe silently leaves all loops after so many trips. On a GPU, a longer thread would risk a reset.
     */
    device->most_trips = strstr(device->properties.deviceName, "llvmpipe") ? 65535 : 1 << 21;
    device->has_subgroups = subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT &&
                            (subgroups.supportedOperations & sums) == sums;
    device->keeps_specials = floats.shaderSignedZeroInfNanPreserveFloat32;
    device->alignment =
        MAX(MAX(limits->minStorageBufferOffsetAlignment, limits->minTexelBufferOffsetAlignment), 64);
}

/* A family without graphics does not hold up a display. */
static hs_status find_family(hs_delegate_device *device, uint32_t *out_queues, hs_error *err)
{
    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t count = MOST_FAMILIES;

    *out_queues = 0;
    vkGetPhysicalDeviceQueueFamilyProperties(device->physical, &count, families);
    for (uint32_t i = 0; i < count; i++) {
        const VkQueueFlags flags = families[i].queueFlags;

        if (flags & VK_QUEUE_COMPUTE_BIT && (*out_queues == 0 || !(flags & VK_QUEUE_GRAPHICS_BIT))) {
            device->family = i;
            device->timestamp_bits = families[i].timestampValidBits;
            *out_queues = MIN(families[i].queueCount, HS_VK_MOST_QUEUES);
        }
    }
    if (*out_queues == 0)
        return hs_vk_fail(device, err, HS_UNSUPPORTED, "\"%s\" has no queue for computing",
                          device->properties.deviceName);
    return HS_OK;
}

static hs_status create_device(hs_delegate_device *device, hs_error *err)
{
    const float priorities[HS_VK_MOST_QUEUES] = {0.5f, 0.5f, 0.5f, 0.5f};
    VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .pQueuePriorities = priorities};
    /* A fault in a shader must not reach another model's tensors. Every driver has this feature. */
    const VkPhysicalDeviceFeatures features = {.robustBufferAccess = VK_TRUE};
    const char *const extension = VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME;
    const VkDeviceCreateInfo info = {
        VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,  .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queues,          .enabledExtensionCount = device->keeps_specials,
        .ppEnabledExtensionNames = &extension, .pEnabledFeatures = &features};

    HS_TRY(find_family(device, &queues.queueCount, err));
    queues.queueFamilyIndex = device->family;
    HS_VK_TRY(vkCreateDevice, device->physical, &info, NULL, &device->handle);
    for (; device->queue_count < queues.queueCount; device->queue_count++) {
        hs_vk_queue *queue = &device->queues[device->queue_count];

        vkGetDeviceQueue(device->handle, device->family, device->queue_count, &queue->handle);
        pthread_mutex_init(&queue->lock, NULL);
    }
    return HS_OK;
}

hs_status hs_vk_device_start(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err)
{
    HS_TRY(hs_vk_check_abandoned(device, err));
    pthread_once(&instance_once, create_instance);
    HS_TRY(hs_vk_check(device, instance_result, "vkCreateInstance", err));
    HS_TRY(choose(device, device->host->option(setup, "device"), err));
    read_limits(device);
    HS_TRY(hs_vk_read_options(device, setup, err));
    return create_device(device, err);
}

void hs_vk_device_stop(hs_delegate_device *device)
{
    for (uint32_t i = 0; i < device->queue_count; i++)
        pthread_mutex_destroy(&device->queues[i].lock);
    if (device->handle && hs_vk_may_destroy(device) && !device->is_abandoned)
        vkDestroyDevice(device->handle, NULL);
    pthread_mutex_destroy(&device->overdue_lock);
}
