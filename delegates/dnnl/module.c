/* module.c - the oneDNN delegate: convolution, MatMul and pooling on the CPU, with fused epilogues. */
#include <stdlib.h>

#include "delegates/dnnl/program.h"

static hs_status open_device(const hs_host *host, hs_delegate_device **out, hs_error *err)
{
    hs_delegate_device *device = malloc(sizeof *device);
    const dnnl_status_t status =
        device ? dnnl_engine_create(&device->engine, dnnl_cpu, 0) : dnnl_out_of_memory;

    if (status != dnnl_success) {
        free(device);
        return hs_dnnl_check(host, status, err);
    }
    device->host = host;
    *out = device;
    return HS_OK;
}

static void close_device(hs_delegate_device *device)
{
    dnnl_engine_destroy(device->engine);
    free(device);
}

static hs_status supports(const hs_delegate_device *device, const hs_node *node, hs_error *why_not)
{
    hs_dnnl_problem problem;

    return hs_dnnl_describe(device->host, node, &problem, why_not);
}

static hs_status open_model(hs_delegate_device *device, hs_delegate_model **out, hs_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return hs_dnnl_check(device->host, dnnl_out_of_memory, err);
    (*out)->device = device;
    return HS_OK;
}

static void close_model(hs_delegate_model *model)
{
    hs_dnnl_forget_layouts(model);
    free(model);
}

static hs_status open_context(hs_delegate_device *device, hs_delegate_context **out, hs_error *err)
{
    hs_delegate_context *context = malloc(sizeof *context);
    const dnnl_status_t status =
        context ? dnnl_stream_create(&context->stream, device->engine, dnnl_stream_default_flags)
                : dnnl_out_of_memory;

    if (status != dnnl_success) {
        free(context);
        return hs_dnnl_check(device->host, status, err);
    }
    *out = context;
    return HS_OK;
}

static void close_context(hs_delegate_context *context)
{
    dnnl_stream_destroy(context->stream);
    free(context);
}

const hs_delegate hs_delegate_module = {
    .abi_version = HS_DELEGATE_ABI,
    .single_node_regions = true,
    .open = open_device,
    .close = close_device,
    .supports = supports,
    .model_open = open_model,
    .model_close = close_model,
    .compile = hs_dnnl_compile,
    .program_free = hs_dnnl_program_free,
    .context_open = open_context,
    .context_close = close_context,
    .run = hs_dnnl_run,
};
