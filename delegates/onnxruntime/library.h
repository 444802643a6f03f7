/* library.h - the user's libonnxruntime, and the execution provider that a profile names. */
#ifndef HS_ONNXRUNTIME_LIBRARY_H
#define HS_ONNXRUNTIME_LIBRARY_H

#include <onnxruntime_c_api.h>

#include "hotshape/delegate.h"

struct hs_delegate_device {
    const hs_host *host;
    const OrtApi *api;
    bool is_oldest; /* version 1.17 */
    OrtEnv *env;
    OrtMemoryInfo *host_memory;
    OrtSessionOptions *options; /* with the provider; each session starts from a copy */
    char *plugin_name;          /* the name under which a plugin is registered, or NULL */
    hs_delegate_program *probe; /* one node, which shows whether the provider still works */
};

/* Loads the library. Only the device's `host` is set beforehand. Close the device even if this fails. */
hs_status hs_ort_library_open(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err);
void hs_ort_library_close(hs_delegate_device *device);

/* Adds the profile's provider to the device's options. */
hs_status hs_ort_provider_add(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err);
void hs_ort_provider_remove(hs_delegate_device *device);

/* Converts `result` and releases it. A failure of the provider itself is HS_IO, and any other is
 * HS_UNSUPPORTED. */
hs_status hs_ort_check(const hs_delegate_device *device, OrtStatus *result, hs_error *err);

#define HS_TRY(call)                                                                                         \
    do {                                                                                                     \
        hs_status tried_ = (call);                                                                           \
        if (tried_ != HS_OK)                                                                                 \
            return tried_;                                                                                   \
    } while (0)

/* Calls a function of the C API. It uses the caller's variables `device` and `err`. */
#define HS_ORT(function, ...) hs_ort_check(device, device->api->function(__VA_ARGS__), err)
/* Fills the caller's `err` through its `device`, and gives `status`. */
#define HS_ORT_FAIL(status, ...) (device->host->report(err, status, __VA_ARGS__), (hs_status)(status))

#endif
