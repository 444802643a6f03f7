#include "delegates/onnxruntime/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

hs_status hs_ort_check(const hs_delegate_device *device, OrtStatus *result, hs_error *err)
{
    if (!result)
        return HS_OK;

    const OrtErrorCode code = device->api->GetErrorCode(result);
    const hs_status status =
        HS_ORT_FAIL(code == ORT_EP_FAIL || code == ORT_ENGINE_ERROR ? HS_IO : HS_UNSUPPORTED, "%s",
                    device->api->GetErrorMessage(result));

    device->api->ReleaseStatus(result);
    return status;
}

static hs_status load(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err)
{
    /* The oldest that has every call made here. A newer library serves it too. */
    const unsigned version = device->host->option(setup, "plugin") ? 23 : 17;
    const char *path = device->host->option(setup, "library");
    const int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;

    /* Some builds would report to their maker. A user who wants that sets the variable to 0. */
    setenv("ORT_DISABLE_TELEMETRY", "1", false);

    void *library = dlopen(path ? path : "libonnxruntime.so.1", flags);

    if (!library && !path)
        library = dlopen("libonnxruntime.so", flags);
    if (!library)
        return HS_ORT_FAIL(HS_IO, "%s%s", dlerror(),
                           path ? "" : "; give its path as \"library\" in a profile");

    const OrtApiBase *(*get_base)(void) = (const OrtApiBase *(*)(void))dlsym(library, "OrtGetApiBase");

    dlclose(library);
    if (!get_base)
        return HS_ORT_FAIL(HS_INVALID, "%s is not ONNX Runtime", path ? path : "libonnxruntime.so");
    device->api = get_base()->GetApi(version);
    if (!device->api)
        return HS_ORT_FAIL(HS_UNSUPPORTED, "ONNX Runtime %s is too old: it takes 1.%u or later",
                           get_base()->GetVersionString(), version);
    device->is_oldest = strncmp(get_base()->GetVersionString(), "1.17.", strlen("1.17.")) == 0;
    setup->log(false, "%s: using ONNX Runtime %s", setup->name, get_base()->GetVersionString());
    return HS_OK;
}

/* Its failures come back as statuses too, and are judged there. */
static void forward_log(void *log, OrtLoggingLevel level, const char *category, const char *id,
                        const char *place, const char *message)
{
    (void)level, (void)category, (void)id, (void)place;
    ((hs_device_log *)log)(false, "ONNX Runtime: %s", message);
}

hs_status hs_ort_library_open(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err)
{
    static const char prefix[] = "session_options.";

    HS_TRY(load(device, setup, err));
    HS_TRY(HS_ORT(CreateEnvWithCustomLogger, forward_log, (void *)setup->log, ORT_LOGGING_LEVEL_WARNING,
                  "hotshape", &device->env));
    HS_TRY(HS_ORT(CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault, &device->host_memory));
    HS_TRY(HS_ORT(CreateSessionOptions, &device->options));
    /* There is a session for each region of each variant, so an idle one must hold no core and no arena. */
    HS_TRY(HS_ORT(AddSessionConfigEntry, device->options, "session.intra_op.allow_spinning", "0"));
    HS_TRY(HS_ORT(DisableCpuMemArena, device->options));
    /* The engine has found every real norm already, and this fusion mistakes some other formulas for one.
     * It has also folded each scale and shift that can be folded without changing a value. */
    HS_TRY(HS_ORT(AddSessionConfigEntry, device->options, "optimization.disable_specified_optimizers",
                  "LayerNormFusionL1;LayerNormFusionL2;SimplifiedLayerNormFusion;"
                  "ConvAddFusion;ConvMulFusion;MatMulAddFusion;MatMulScaleFusion"));
    HS_TRY(hs_ort_provider_add(device, setup, err));
    for (const hs_device_option *option = setup->options; option < setup->options + setup->option_count;
         option++)
        if (strncmp(option->key, prefix, strlen(prefix)) == 0)
            HS_TRY(
                HS_ORT(AddSessionConfigEntry, device->options, option->key + strlen(prefix), option->value));
    return HS_OK;
}

void hs_ort_library_close(hs_delegate_device *device)
{
    if (device->options)
        device->api->ReleaseSessionOptions(device->options);
    if (device->host_memory)
        device->api->ReleaseMemoryInfo(device->host_memory);
    hs_ort_provider_remove(device);
    if (device->env)
        device->api->ReleaseEnv(device->env);
}
