/* provider.c - the three ways in which the C API adds an execution provider: by a call of its own, by name,
 * and as a device of a plugin. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "delegates/onnxruntime/library.h"

enum {
    MOST_OPTIONS = 64
};

typedef struct provider {
    const char *name;
    const char *keys[MOST_OPTIONS + 1], *values[MOST_OPTIONS + 1]; /* one more may be ours */
    size_t count;
} provider;

/* "cuda" and "CUDAExecutionProvider" are one. */
static bool is_named(const provider *wanted, const char *name)
{
    const char *suffix = strcasestr(wanted->name, "ExecutionProvider");
    const size_t length = suffix ? (size_t)(suffix - wanted->name) : strlen(wanted->name);

    return strncasecmp(wanted->name, name, length) == 0 && strcmp(name + length, "ExecutionProvider") == 0;
}

static hs_status read_provider(const hs_delegate_device *device, const hs_device_setup *setup, provider *out,
                               hs_error *err)
{
    static const char prefix[] = "provider_options.";
    const char *name = device->host->option(setup, "provider");

    *out = (provider){.name = name ? name : "CPU"};
    for (const hs_device_option *option = setup->options; option < setup->options + setup->option_count;
         option++) {
        if (strncmp(option->key, prefix, strlen(prefix)) != 0)
            continue;
        if (out->count == MOST_OPTIONS)
            return HS_ORT_FAIL(HS_TOO_LARGE, "a provider may have %d options at most", MOST_OPTIONS);
        out->keys[out->count] = option->key + strlen(prefix);
        out->values[out->count++] = option->value;
    }
    return HS_OK;
}

/* Built into the library */

static hs_status check_built_in(const hs_delegate_device *device, const provider *wanted, hs_error *err)
{
    char **names, all[1024] = "";
    bool is_found = false;
    int count;

    HS_TRY(HS_ORT(GetAvailableProviders, &names, &count));
    for (int i = 0; i < count; i++) {
        is_found |= is_named(wanted, names[i]);
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s%s", i > 0 ? ", " : "", names[i]);
    }
    HS_TRY(HS_ORT(ReleaseAvailableProviders, names, count));
    if (!is_found)
        return HS_ORT_FAIL(HS_UNSUPPORTED, "this ONNX Runtime has no provider \"%s\"; it has %s",
                           wanted->name, all);
    return HS_OK;
}

/* NVIDIA's libraries round FP32 operands to 11 bits unless they are told not to. */
static void turn_off_tf32(const hs_delegate_device *device, provider *p)
{
    for (size_t i = 0; i < p->count; i++)
        if (strcmp(p->keys[i], "use_tf32") == 0)
            return;
    if (is_named(p, "CUDAExecutionProvider") && !device->is_oldest) {
        p->keys[p->count] = "use_tf32";
        p->values[p->count++] = "0";
    } else if (is_named(p, "CUDAExecutionProvider") || is_named(p, "TensorrtExecutionProvider")) {
        setenv("NVIDIA_TF32_OVERRIDE", "0", false);
    }
}

static hs_status add_cuda(const hs_delegate_device *device, const provider *p, hs_error *err)
{
    OrtCUDAProviderOptionsV2 *options;

    HS_TRY(HS_ORT(CreateCUDAProviderOptions, &options));

    hs_status status = HS_ORT(UpdateCUDAProviderOptions, options, p->keys, p->values, p->count);

    if (status == HS_OK)
        status = HS_ORT(SessionOptionsAppendExecutionProvider_CUDA_V2, device->options, options);
    device->api->ReleaseCUDAProviderOptions(options);
    return status;
}

static hs_status add_tensorrt(const hs_delegate_device *device, const provider *p, hs_error *err)
{
    OrtTensorRTProviderOptionsV2 *options;

    HS_TRY(HS_ORT(CreateTensorRTProviderOptions, &options));

    hs_status status = HS_ORT(UpdateTensorRTProviderOptions, options, p->keys, p->values, p->count);

    if (status == HS_OK)
        status = HS_ORT(SessionOptionsAppendExecutionProvider_TensorRT_V2, device->options, options);
    device->api->ReleaseTensorRTProviderOptions(options);
    return status;
}

static hs_status add_built_in(const hs_delegate_device *device, const provider *p, hs_error *err)
{
    HS_TRY(check_built_in(device, p, err));
    if (is_named(p, "CUDAExecutionProvider"))
        return add_cuda(device, p, err);
    if (is_named(p, "TensorrtExecutionProvider"))
        return add_tensorrt(device, p, err);
    if (is_named(p, "OpenVINOExecutionProvider"))
        return HS_ORT(SessionOptionsAppendExecutionProvider_OpenVINO_V2, device->options, p->keys, p->values,
                      p->count);
    return HS_ORT(SessionOptionsAppendExecutionProvider, device->options, p->name, p->keys, p->values,
                  p->count);
}

/* Plugins */

#if ORT_API_VERSION >= 23

static hs_status add_plugin(hs_delegate_device *device, const hs_device_setup *setup, const provider *p,
                            hs_error *err)
{
    static const char *const kinds[] = {[OrtHardwareDeviceType_CPU] = "CPU",
                                        [OrtHardwareDeviceType_GPU] = "GPU",
                                        [OrtHardwareDeviceType_NPU] = "NPU"};
    const char *wanted = device->host->option(setup, "device");
    const OrtApi *api = device->api;
    const OrtEpDevice *const *found;
    char all[1024] = "";
    size_t count;

    if (!wanted)
        return HS_ORT_FAIL(HS_INVALID, "a plugin needs a \"device\": CPU, GPU or NPU");
    HS_TRY(HS_ORT(RegisterExecutionProviderLibrary, device->env, setup->name,
                  device->host->option(setup, "plugin")));
    device->plugin_name = strdup(setup->name);
    HS_TRY(HS_ORT(GetEpDevices, device->env, &found, &count));
    for (size_t i = 0; i < count; i++) {
        const size_t type = api->HardwareDevice_Type(api->EpDevice_Device(found[i]));
        const char *name = api->EpDevice_EpName(found[i]),
                   *kind = type <= OrtHardwareDeviceType_NPU ? kinds[type] : "other";

        if (is_named(p, name) && strcasecmp(kind, wanted) == 0)
            return HS_ORT(SessionOptionsAppendExecutionProvider_V2, device->options, device->env, &found[i],
                          1, p->keys, p->values, p->count);
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s%s on %s", i > 0 ? ", " : "", name, kind);
    }
    return HS_ORT_FAIL(HS_UNSUPPORTED, "there is no provider \"%s\" on %s; there is %s", p->name, wanted,
                       all);
}

void hs_ort_provider_remove(hs_delegate_device *device)
{
    hs_error ignored;

    if (device->plugin_name)
        hs_ort_check(device,
                     device->api->UnregisterExecutionProviderLibrary(device->env, device->plugin_name),
                     &ignored);
    free(device->plugin_name);
}

#else

static hs_status add_plugin(hs_delegate_device *device, const hs_device_setup *setup, const provider *p,
                            hs_error *err)
{
    (void)setup, (void)p;
    return HS_ORT_FAIL(HS_UNSUPPORTED,
                       "for a plugin, the delegate must be built with the header of 1.23 or later");
}

void hs_ort_provider_remove(hs_delegate_device *device)
{
    (void)device;
}

#endif

hs_status hs_ort_provider_add(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err)
{
    const bool is_plugin = device->host->option(setup, "plugin");
    provider wanted;

    HS_TRY(read_provider(device, setup, &wanted, err));
    if (!is_plugin && device->host->option(setup, "device"))
        return HS_ORT_FAIL(HS_INVALID,
                           "\"device\" is for a plugin; other providers take it among their own options");
    if (is_named(&wanted, "CPUExecutionProvider"))
        return is_plugin || wanted.count > 0
                   ? HS_ORT_FAIL(HS_INVALID,
                                 "a plugin or provider_options need a \"provider\" other than CPU")
                   : HS_OK;
    turn_off_tf32(device, &wanted);
    /* Otherwise what the provider refused would run on the CPU, and `inspect` would not know. */
    HS_TRY(HS_ORT(AddSessionConfigEntry, device->options, "session.disable_cpu_ep_fallback", "1"));
    return is_plugin ? add_plugin(device, setup, &wanted, err) : add_built_in(device, &wanted, err);
}
