/* example.c - a whole delegate, to start your own from. It takes Relu and Add on FP32 tensors of one shape.
 *
 *     cc -shared -fPIC $(pkg-config --cflags hotshape-delegate) example.c \
 *         -o "$(pkg-config --variable=delegatedir hotshape-delegate)/example.so"
 *     hotshape inspect model.onnx --delegates example
 */
#include <hotshape/delegate.h>
#include <stdlib.h>
#include <string.h>

struct hs_delegate_device {
    const hs_host *host;
};

struct hs_delegate_model {
    const hs_host *host;
};

/* Where a tensor is in a run: in the weight store, at one of the region's edges, or in the scratch. */
typedef struct place {
    enum {
        IN_SCRATCH,
        IN_STORE,
        IN_INPUT,
        IN_OUTPUT
    } kind;
    size_t at; /* a position, or an offset */
    const void *data;
} place;

typedef struct instruction {
    bool adds;
    size_t count;
    place x, y, result;
} instruction;

struct hs_delegate_program {
    int count;
    instruction code[];
};

static hs_status open_device(const hs_host *host, const hs_device_setup *setup, hs_delegate_device **out,
                             hs_error *err)
{
    (void)setup; /* which holds the options of a profile */
    *out = malloc(sizeof **out);
    if (!*out)
        return host->report(err, HS_NO_MEMORY, "out of memory");
    (*out)->host = host;
    return HS_OK;
}

static void close_device(hs_delegate_device *device)
{
    free(device);
}

static hs_status supports(const hs_delegate_device *device, const hs_node *node, hs_error *why_not)
{
    const hs_host *host = device->host;
    const hs_value *result = host->output(node, 0);

    if (strcmp(host->op(node), "Relu") != 0 && strcmp(host->op(node), "Add") != 0)
        return host->report(why_not, HS_UNSUPPORTED, "it takes only Relu and Add");
    if (host->dtype(result) != HS_F32)
        return host->report(why_not, HS_UNSUPPORTED, "it takes only FP32");
    for (int i = 0; host->input(node, i); i++)
        if (host->bytes(host->input(node, i)) != host->bytes(result))
            return host->report(why_not, HS_UNSUPPORTED, "it does not broadcast");
    return HS_OK;
}

/* A real device would keep the weights that it has uploaded here, by `constant_id`. */
static hs_status open_model(hs_delegate_device *device, hs_delegate_model **out, hs_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return device->host->report(err, HS_NO_MEMORY, "out of memory");
    (*out)->host = device->host;
    return HS_OK;
}

static void close_model(hs_delegate_model *model)
{
    free(model);
}

/* `places` is by value. Nodes and values are gone after the compile, so the program must not point to them.
 */
static hs_status translate(const hs_host *host, const hs_node *node, place *places, size_t *scratch_bytes,
                           instruction *out, hs_error *err)
{
    const hs_value *result = host->output(node, 0);
    place *operands[] = {&out->x, &out->y}, *made = &places[host->id(result)];

    for (int i = 0; i < 2 && host->input(node, i); i++) {
        const hs_value *input = host->input(node, i);

        *operands[i] = places[host->id(input)];
        if (host->is_constant(input)) {
            operands[i]->kind = IN_STORE;
            if (host->plain_data(input, &operands[i]->data, err) != HS_OK)
                return err->status;
        }
    }
    if (made->kind == IN_SCRATCH) {
        made->at = *scratch_bytes;
        *scratch_bytes += host->bytes(result);
    }
    out->adds = strcmp(host->op(node), "Add") == 0;
    out->count = host->bytes(result) / sizeof(float);
    out->result = *made;
    return HS_OK;
}

static hs_status compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                         hs_memory_needs *out_needs, hs_error *err)
{
    const hs_host *host = model->host;
    hs_delegate_program *program =
        calloc(1, sizeof *program + (size_t)region->node_count * sizeof(instruction));
    place *places = calloc((size_t)region->id_limit, sizeof *places);
    hs_status status = HS_OK;

    if (!program || !places) {
        free(program);
        free(places);
        return host->report(err, HS_NO_MEMORY, "out of memory");
    }
    for (int i = 0; i < region->input_count; i++)
        places[host->id(region->inputs[i])] = (place){.kind = IN_INPUT, .at = (size_t)i};
    for (int i = 0; i < region->output_count; i++)
        places[host->id(region->outputs[i])] = (place){.kind = IN_OUTPUT, .at = (size_t)i};
    program->count = region->node_count;
    for (int i = 0; i < region->node_count && status == HS_OK; i++)
        status = translate(host, region->nodes[i], places, &out_needs->scratch_bytes, &program->code[i], err);
    free(places);
    if (status == HS_OK)
        *out = program;
    else
        free(program);
    return status;
}

static void free_program(hs_delegate_program *program)
{
    free(program);
}

static float *find(const place *where, const hs_buffers *buffers)
{
    switch (where->kind) {
    case IN_STORE:
        return (float *)where->data;
    case IN_INPUT:
        return buffers->inputs[where->at].data;
    case IN_OUTPUT:
        return buffers->outputs[where->at].data;
    default:
        return (float *)((char *)buffers->scratch + where->at);
    }
}

/* Several workers may be here at once, so all that a run writes is in its buffers. */
static hs_status run(const hs_delegate_program *program, hs_delegate_context *context,
                     const hs_buffers *buffers, hs_error *err)
{
    (void)context, (void)err;
    for (const instruction *next = program->code; next < program->code + program->count; next++) {
        const float *x = find(&next->x, buffers), *y = find(&next->y, buffers);
        float *result = find(&next->result, buffers);

        for (size_t i = 0; i < next->count; i++)
            result[i] = next->adds ? x[i] + y[i] : x[i] < 0 ? 0 : x[i];
    }
    return HS_OK;
}

const hs_delegate hs_delegate_module = {
    .abi_version = HS_DELEGATE_ABI,
    .open = open_device,
    .close = close_device,
    .supports = supports,
    .model_open = open_model,
    .model_close = close_model,
    .compile = compile,
    .program_free = free_program,
    .run = run,
};
