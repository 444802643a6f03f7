/* module.c - the oneDNN delegate: convolution, MatMul and pooling on the CPU, with fused epilogues. */
#include <stdlib.h>
#include <strings.h>

#include "delegates/dnnl/program.h"

enum {
    CACHED_PRIMITIVES = 16
};

/* oneDNN takes only the first cap that it is given, and HOTSHAPE_ISA does not change. */
static void cap_like_the_engine(void)
{
    const char *cap = getenv("HOTSHAPE_ISA");

    if (cap && strcasecmp(cap, "avx2") == 0)
        dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2);
    else if (cap && strcasecmp(cap, "baseline") == 0)
        dnnl_set_max_cpu_isa(dnnl_cpu_isa_sse41);
}

static hs_status open_device(const hs_host *host, const hs_device_setup *setup, hs_delegate_device **out,
                             hs_error *err)
{
    (void)setup;
    cap_like_the_engine();
    /* Its cache of primitives is outside the memory budget, and would keep those of evicted variants. A few
     * are enough for the layers of one model to share theirs. */
    dnnl_set_primitive_cache_capacity(CACHED_PRIMITIVES);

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

static bool has_avx512(void)
{
    return (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core) == dnnl_cpu_isa_avx512_core;
}

/* With AVX-512, oneDNN wins by half or more on convolutions in groups of one or two channels that are not
 * plainly depthwise. Smaller gains are not taken: a variant that uses a delegate cannot give its threads to
 * other requests. */
static bool is_faster(const hs_delegate_device *device, const hs_node *node)
{
    const double least_work = 2e6; /* multiplications; below it the call costs more than it can save */
    const int64_t groups = device->host->int_attr(node, "groups");
    hs_dnnl_problem conv;
    hs_error unused;

    if (!has_avx512() || hs_dnnl_describe(device->host, node, &conv, &unused) != HS_OK ||
        conv.kind != dnnl_convolution)
        return false;

    const hs_dnnl_operand *result = &conv.operands[HS_DNNL_RESULT];
    const int64_t depth = conv.operands[HS_DNNL_SOURCE].dims[1] / groups, filters = result->dims[1] / groups;
    double taps = 1;

    for (int i = 0; i < result->rank - 2; i++)
        taps *= (double)conv.size[i];
    return groups > 1 && depth <= 2 && depth * filters > 1 && taps > 1 &&
           (double)(result->dims[0] * result->strides[0] * depth) * taps >= least_work;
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
    .is_faster = is_faster,
    .model_open = open_model,
    .model_close = close_model,
    .compile = hs_dnnl_compile,
    .program_free = hs_dnnl_program_free,
    .context_open = open_context,
    .context_close = close_context,
    .run = hs_dnnl_run,
};
