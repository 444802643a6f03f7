/* unruly.c - the example delegate, misbehaving in the way that a profile's option "fault" names:
 *
 *   reverse   takes a region's inputs and outputs in reverse order
 *   compile   accepts nodes, and fails to compile them
 *   lose      spoils the outputs and reports a lost device, from its third run on
 *   misfit    does the same in its third run only, and reports values that do not fit
 *   mute      fails every run, and gives no message
 *
 * Whatever the fault, it keeps DepthToSpace and then declines it. */
#include <hotshape/delegate.h>
#include <stdatomic.h>

#define hs_delegate_module example
#include "delegates/example/example.c" /* NOLINT(bugprone-suspicious-include) */
#undef hs_delegate_module

enum {
    MOST_PORTS = 8
};

typedef struct unruly_device {
    hs_delegate_device base;
    char fault[16];
    atomic_int runs;
} unruly_device;

typedef struct unruly_program {
    unruly_device *device;
    hs_delegate_program *inner;
    int input_count, output_count;
} unruly_program;

static bool has(const unruly_device *device, const char *fault)
{
    return strcmp(device->fault, fault) == 0;
}

static hs_status open_unruly(const hs_host *host, const hs_device_setup *setup, hs_delegate_device **out,
                             hs_error *err)
{
    const char *fault = host->option(setup, "fault");
    unruly_device *device = calloc(1, sizeof *device);

    if (!device)
        return host->report(err, HS_NO_MEMORY, "out of memory");
    device->base.host = host;
    strncat(device->fault, fault ? fault : "", sizeof device->fault - 1);
    *out = &device->base;
    return HS_OK;
}

static hs_overhead overhead(const hs_delegate_device *device)
{
    (void)device;
    return (hs_overhead){.ns_per_run = 20000};
}

/* The device stands for each of its models. */
static hs_status share_device(hs_delegate_device *device, hs_delegate_model **out, hs_error *err)
{
    (void)err;
    *out = (hs_delegate_model *)device;
    return HS_OK;
}

static void keep_device(hs_delegate_model *model)
{
    (void)model;
}

static int position(const unruly_device *device, int index, int count)
{
    return has(device, "reverse") ? count - 1 - index : index;
}

static hs_status compile_unruly(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                                hs_memory_needs *out_needs, hs_error *err)
{
    unruly_device *device = (unruly_device *)model;
    const hs_host *host = device->base.host;
    const hs_value *inputs[MOST_PORTS], *outputs[MOST_PORTS];
    hs_region shuffled = *region;

    if (has(device, "compile") || region->input_count > MOST_PORTS || region->output_count > MOST_PORTS)
        return host->report(err, HS_INTERNAL, "the compiler crashed");
    for (int i = 0; i < region->input_count; i++)
        inputs[i] = region->inputs[position(device, i, region->input_count)];
    for (int i = 0; i < region->output_count; i++)
        outputs[i] = region->outputs[position(device, i, region->output_count)];
    shuffled.inputs = inputs;
    shuffled.outputs = outputs;

    unruly_program *program = malloc(sizeof *program);

    if (!program)
        return host->report(err, HS_NO_MEMORY, "out of memory");
    *program = (unruly_program){.device = device,
                                .inner = NULL,
                                .input_count = region->input_count,
                                .output_count = region->output_count};

    const hs_status status =
        example.compile(&(hs_delegate_model){host}, &shuffled, &program->inner, out_needs, err);

    if (status == HS_OK)
        *out = (hs_delegate_program *)program;
    else
        free(program);
    return status;
}

static void free_unruly(hs_delegate_program *program)
{
    example.program_free(((unruly_program *)program)->inner);
    free(program);
}

static hs_status run_unruly(const hs_delegate_program *given, hs_delegate_context *context,
                            const hs_buffers *buffers, hs_error *err)
{
    const unruly_program *program = (const unruly_program *)given;
    unruly_device *device = program->device;
    const int run_number = ++device->runs;
    hs_tensor inputs[MOST_PORTS], outputs[MOST_PORTS];

    if (has(device, "mute"))
        return HS_INTERNAL;
    if ((has(device, "lose") && run_number >= 3) || (has(device, "misfit") && run_number == 3)) {
        *(float *)buffers->outputs[0].data = 1e30f;
        return device->base.host->report(err, has(device, "lose") ? HS_IO : HS_UNSUPPORTED,
                                         "it fell off the bus");
    }
    for (int i = 0; i < program->input_count; i++)
        inputs[i] = buffers->inputs[position(device, i, program->input_count)];
    for (int i = 0; i < program->output_count; i++)
        outputs[i] = buffers->outputs[position(device, i, program->output_count)];
    return example.run(program->inner, context,
                       &(hs_buffers){.inputs = inputs, .outputs = outputs, .scratch = buffers->scratch}, err);
}

const hs_delegate hs_delegate_module = {
    .abi_version = HS_DELEGATE_ABI,
    .option_keys = (const char *const[]){"fault", NULL},
    .keeps = (const char *const[]){"DepthToSpace", NULL},
    .open = open_unruly,
    .close = close_device,
    .supports = supports,
    .overhead = overhead,
    .model_open = share_device,
    .model_close = keep_device,
    .compile = compile_unruly,
    .program_free = free_unruly,
    .run = run_unruly,
};
