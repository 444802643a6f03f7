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

hs_status hs_ort_try_provider(const hs_delegate_device *device, hs_error *err)
{
    const hs_shape shape = {4, {1, 8, 4, 4}};
    hs_ort_writer w = {.host = device->host, .err = err};
    OrtSession *session;

    hs_ort_begin_model(&w);
    hs_ort_output(&w, hs_ort_emit(&w, "Relu", hs_ort_input(&w, HS_F32, &shape)), HS_F32, &shape);
    hs_ort_end_model(&w);
    HS_TRY(open_session(device, &w, 1, &session, err));
    device->api->ReleaseSession(session);
    return HS_OK;
}

static hs_status build(hs_delegate_program *program, const hs_region *region, int *tensors,
                       hs_memory_needs *needs, hs_error *err)
{
    const hs_host *host = program->device->host;
    const int edge = region->input_count + region->output_count;
    hs_ort_writer w = {.host = host, .err = err};

    hs_ort_write_region(&w, region, tensors);
    program->port_count = edge + (tensors[edge] != 0);
    for (int i = 0; i < program->port_count; i++) {
        program->names[i] = hs_ort_name_of(tensors[i]);
        program->name_list[i] = program->names[i].text;
        program->bytes[i] = i < region->input_count ? host->bytes(region->inputs[i])
                            : i < edge              ? host->bytes(region->outputs[i - region->input_count])
                                                    : sizeof(float);
    }
    needs->scratch_bytes = (size_t)program->port_count * sizeof(OrtValue *);
    needs->held_bytes = w.size; /* a session keeps the weights, in a form of its own */
    return open_session(program->device, &w, region->threads, &program->session, err);
}

hs_status hs_ort_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                         hs_memory_needs *out_needs, hs_error *err)
{
    const hs_delegate_device *device = model->device;
    const size_t most = (size_t)region->input_count + (size_t)region->output_count + 1;
    hs_delegate_program *program = malloc(sizeof *program);

    if (!program)
        return HS_ORT_FAIL(HS_NO_MEMORY, "out of memory");
    *program = (hs_delegate_program){.device = device,
                                     .session = NULL,
                                     .input_count = region->input_count,
                                     .output_count = region->output_count,
                                     .names = calloc(most, sizeof *program->names),
                                     .name_list = calloc(most, sizeof *program->name_list),
                                     .bytes = calloc(most, sizeof *program->bytes)};

    int *tensors = calloc(most, sizeof *tensors);
    const hs_status status = tensors && program->names && program->name_list && program->bytes
                                 ? build(program, region, tensors, out_needs, err)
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

hs_status hs_ort_run(const hs_delegate_program *program, hs_delegate_context *context,
                     const hs_buffers *buffers, hs_error *err)
{
    OrtValue **values = memset(buffers->scratch, 0, (size_t)program->port_count * sizeof *values);
    const hs_status status = run_bound(program, buffers, values, err);

    (void)context;
    for (int i = 0; i < program->port_count && values[i]; i++)
        program->device->api->ReleaseValue(values[i]);
    return status;
}
