#include "delegates/onnxruntime/program.h"

#include <stdlib.h>
#include <string.h>

#include "delegates/onnxruntime/translate.h"

/* Its ports are the region's inputs, its outputs, and perhaps the flag for an index out of range. */
struct hs_delegate_program {
    const hs_delegate_device *device;
    OrtSession *session;
    int input_count, output_count, port_count;
    hs_ort_name *names;
    const char **name_list;
    size_t *bytes;
};

/* Frees what the writer holds. */
static hs_status open_session(const hs_delegate_device *device, hs_ort_writer *w, int threads,
                              OrtSession **out, hs_error *err)
{
    OrtSessionOptions *options = NULL;
    hs_status status = w->status;

    if (status == HS_OK)
        status = HS_ORT(CloneSessionOptions, device->options, &options);
    if (status == HS_OK)
        status = HS_ORT(SetIntraOpNumThreads, options, threads);
    if (status == HS_OK)
        status = HS_ORT(CreateSessionFromArray, device->env, w->data, w->size, options, out);
    if (options)
        device->api->ReleaseSessionOptions(options);
    free(w->data);
    return status;
}

/* Returns NULL if there is no memory. */
static hs_delegate_program *new_program(const hs_delegate_device *device, int input_count, int output_count)
{
    const size_t most = (size_t)input_count + (size_t)output_count + 1;
    hs_delegate_program *program = malloc(sizeof *program);

    if (!program)
        return NULL;
    *program = (hs_delegate_program){.device = device,
                                     .session = NULL,
                                     .input_count = input_count,
                                     .output_count = output_count,
                                     .names = calloc(most, sizeof *program->names),
                                     .name_list = calloc(most, sizeof *program->name_list),
                                     .bytes = calloc(most, sizeof *program->bytes)};
    if (program->names && program->name_list && program->bytes)
        return program;
    hs_ort_program_free(program);
    return NULL;
}

static void add_port(hs_delegate_program *program, int tensor, size_t bytes)
{
    const int i = program->port_count++;

    program->names[i] = hs_ort_name_of(tensor);
    program->name_list[i] = program->names[i].text;
    program->bytes[i] = bytes;
}

static hs_status build(hs_delegate_program *program, const hs_region *region, int *tensors,
                       hs_memory_needs *needs, hs_error *err)
{
    const hs_host *host = program->device->host;
    const int edge = region->input_count + region->output_count;
    hs_ort_writer w = {.host = host, .err = err};

    hs_ort_write_region(&w, region, tensors);
    for (int i = 0; i < region->input_count; i++)
        add_port(program, tensors[i], host->bytes(region->inputs[i]));
    for (int i = 0; i < region->output_count; i++)
        add_port(program, tensors[region->input_count + i], host->bytes(region->outputs[i]));
    if (tensors[edge])
        add_port(program, tensors[edge], sizeof(float));
    needs->scratch_bytes = (size_t)program->port_count * sizeof(OrtValue *);
    needs->held_bytes = w.size; /* a session keeps the weights, in a form of its own */
    return open_session(program->device, &w, region->threads, &program->session, err);
}

hs_status hs_ort_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                         hs_memory_needs *out_needs, hs_error *err)
{
    const hs_delegate_device *device = model->device;
    hs_delegate_program *program = new_program(device, region->input_count, region->output_count);

    if (!program)
        return HS_ORT_FAIL(HS_NO_MEMORY, "out of memory");

    int *tensors = calloc((size_t)region->input_count + (size_t)region->output_count + 1, sizeof *tensors);
    const hs_status status = tensors ? build(program, region, tensors, out_needs, err)
                                     : HS_ORT_FAIL(HS_NO_MEMORY, "out of memory");

    free(tensors);
    if (status == HS_OK)
        *out = program;
    else
        hs_ort_program_free(program);
    return status;
}

void hs_ort_program_free(hs_delegate_program *program)
{
    if (program->session)
        program->device->api->ReleaseSession(program->session);
    free(program->names);
    free(program->name_list);
    free(program->bytes);
    free(program);
}

/* The session reads and writes the engine's own buffers. */
static hs_status run_bound(const hs_delegate_program *program, const hs_buffers *buffers, OrtValue **values,
                           hs_error *err)
{
    const hs_delegate_device *device = program->device;
    const int inputs = program->input_count, edge = inputs + program->output_count;
    float bad_index = 0;
    const hs_tensor flag = {.dtype = HS_F32, .shape = {0}, .data = &bad_index};

    for (int i = 0; i < program->port_count; i++) {
        const hs_tensor *tensor = i < inputs ? &buffers->inputs[i]
                                  : i < edge ? &buffers->outputs[i - inputs]
                                             : &flag;

        HS_TRY(HS_ORT(CreateTensorWithDataAsOrtValue, device->host_memory, tensor->data, program->bytes[i],
                      tensor->shape.dims, (size_t)tensor->shape.rank, hs_ort_element_type(tensor->dtype),
                      &values[i]));
    }
    HS_TRY(HS_ORT(Run, program->session, NULL, program->name_list, (const OrtValue *const *)values,
                  (size_t)inputs, program->name_list + inputs, (size_t)(program->port_count - inputs),
                  values + inputs));
    return bad_index > 0 ? HS_ORT_FAIL(HS_INVALID, "an index is out of range") : HS_OK;
}

static hs_status run(const hs_delegate_program *program, const hs_buffers *buffers, hs_error *err)
{
    OrtValue **values = memset(buffers->scratch, 0, (size_t)program->port_count * sizeof *values);
    const hs_status status = run_bound(program, buffers, values, err);

    for (int i = 0; i < program->port_count && values[i]; i++)
        program->device->api->ReleaseValue(values[i]);
    return status;
}

/* The probe */

enum {
    PROBE_COUNT = 8 * 4 * 4
};

static const hs_shape probe_shape = {4, {1, 8, 4, 4}};

static hs_status run_probe(const hs_delegate_device *device, hs_error *err)
{
    float x[PROBE_COUNT] = {0}, y[PROBE_COUNT];
    const hs_tensor ports[] = {{.dtype = HS_F32, .shape = probe_shape, .data = x},
                               {.dtype = HS_F32, .shape = probe_shape, .data = y}};
    OrtValue *values[2];

    return run(device->probe, &(hs_buffers){.inputs = ports, .outputs = ports + 1, .scratch = values}, err);
}

hs_status hs_ort_try_provider(hs_delegate_device *device, hs_error *err)
{
    hs_ort_writer w = {.host = device->host, .err = err};

    device->probe = new_program(device, 1, 1);
    if (!device->probe)
        return HS_ORT_FAIL(HS_NO_MEMORY, "out of memory");
    hs_ort_begin_model(&w);

    const int x = hs_ort_input(&w, HS_F32, &probe_shape), y = hs_ort_emit(&w, "Relu", x);

    hs_ort_output(&w, y, HS_F32, &probe_shape);
    add_port(device->probe, x, sizeof(float[PROBE_COUNT]));
    add_port(device->probe, y, sizeof(float[PROBE_COUNT]));
    hs_ort_end_model(&w);
    HS_TRY(open_session(device, &w, 1, &device->probe->session, err));
    return run_probe(device, err);
}

/* CUDA's death comes as a plain failure, like any other. But after it even the probe fails. */
hs_status hs_ort_run(const hs_delegate_program *program, hs_delegate_context *context,
                     const hs_buffers *buffers, hs_error *err)
{
    const hs_status status = run(program, buffers, err);

    (void)context;
    return status == HS_UNSUPPORTED && run_probe(program->device, &(hs_error){0}) != HS_OK ? HS_IO : status;
}
