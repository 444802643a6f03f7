/* module.c - the ONNX Runtime delegate: each region is written out as an ONNX model with static shapes, and
 * runs on the execution provider that a profile names. */
#include <stdlib.h>

#include "delegates/onnxruntime/program.h"
#include "delegates/onnxruntime/translate.h"

static void close_device(hs_delegate_device *device)
{
    if (device->probe)
        hs_ort_program_free(device->probe);
    hs_ort_library_close(device);
    free(device);
}

static hs_status open_device(const hs_host *host, const hs_device_setup *setup, hs_delegate_device **out,
                             hs_error *err)
{
    hs_delegate_device *device = malloc(sizeof *device);

    if (!device)
        return host->report(err, HS_NO_MEMORY, "out of memory");
    *device = (hs_delegate_device){.host = host};

    hs_status status = hs_ort_library_open(device, setup, err);

    if (status == HS_OK)
        status = hs_ort_try_provider(device, err);
    if (status == HS_OK)
        *out = device;
    else
        close_device(device);
    return status;
}

static hs_status supports(const hs_delegate_device *device, const hs_node *node, hs_error *why_not)
{
    return hs_ort_check_node(device->host, node, why_not);
}

/* An estimate for any accelerator: a call into its driver, and a copy over a bus. */
static hs_overhead overhead(const hs_delegate_device *device)
{
    (void)device;
    return (hs_overhead){.ns_per_run = 50000, .ns_per_byte = 0.2};
}

static hs_status open_model(hs_delegate_device *device, hs_delegate_model **out, hs_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return HS_ORT_FAIL(HS_NO_MEMORY, "out of memory");
    (*out)->device = device;
    return HS_OK;
}

static void close_model(hs_delegate_model *model)
{
    free(model);
}

const hs_delegate hs_delegate_module = {
    .abi_version = HS_DELEGATE_ABI,
    .option_keys = (const char *const[]){"library", "provider", "provider_options.", "session_options.",
                                         "plugin", "device", NULL},
    .keeps = (const char *const[]){"DepthToSpace", NULL},
    .open = open_device,
    .close = close_device,
    .supports = supports,
    .overhead = overhead,
    .model_open = open_model,
    .model_close = close_model,
    .compile = hs_ort_compile,
    .program_free = hs_ort_program_free,
    .run = hs_ort_run,
};
