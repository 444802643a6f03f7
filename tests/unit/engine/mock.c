#include "tests/unit/engine/mock.h"

#include <math.h>
#include <stdlib.h>

#include "engine/runtime/device.h"

enum {
    MOST_SLOTS = 64,
    MOST_OPERANDS = 4
};

struct hs_delegate_model {
    hs_delegate_device *device;
};

struct hs_delegate_context {
    hs_delegate_device *device;
};

typedef struct slot {
    size_t at; /* in the scratch, in floats */
    hs_shape shape;
    char op;                     /* its first letter */
    int operands[MOST_OPERANDS]; /* -1 where absent */
    int64_t block;
    float scale;
} slot;

/* Every value has a slot: the region's inputs, then each node's result. */
struct hs_delegate_program {
    hs_delegate_device *device;
    int input_count, slot_count, output_count;
    slot slots[MOST_SLOTS];
    int output_slots[MOST_SLOTS];
};

static hs_status open_device(const hs_host *host, const hs_device_setup *setup, hs_delegate_device **out,
                             hs_error *err)
{
    (void)setup, (void)err;
    *out = malloc(sizeof **out);
    **out = (hs_delegate_device){.host = host, .ops = "Neg Sub", .longest = INT64_MAX};
    return HS_OK;
}

static void close_device(hs_delegate_device *device)
{
    ck_assert(device->models == 0 && device->programs == 0 && device->contexts == 0);
    free(device);
}

static hs_status supports(const hs_delegate_device *device, const hs_node *node, hs_error *why_not)
{
    const hs_host *host = device->host;

    if (!strstr(device->ops, host->op(node)))
        return host->report(why_not, HS_UNSUPPORTED, "no %s", host->op(node));
    if (host->shape(host->output(node, 0))->dims[0] > device->longest)
        return host->report(why_not, HS_UNSUPPORTED, "too long");
    return HS_OK;
}

static bool is_faster(const hs_delegate_device *device, const hs_node *node)
{
    return strcmp(device->host->op(node), "Sub") == 0;
}

static hs_overhead overhead(const hs_delegate_device *device)
{
    return device->overhead;
}

static hs_status open_model(hs_delegate_device *device, hs_delegate_model **out, hs_error *err)
{
    (void)err;
    *out = malloc(sizeof **out);
    (*out)->device = device;
    device->models++;
    return HS_OK;
}

static void close_model(hs_delegate_model *model)
{
    ck_assert_int_eq(model->device->programs, 0);
    model->device->models--;
    free(model);
}

static int slot_of(const hs_value *const *slots, int count, const hs_value *value)
{
    while (count > 0 && slots[count - 1] != value)
        count--;
    ck_assert_msg(count > 0, "the region uses a value that it was not given");
    return count - 1;
}

static hs_status compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                         hs_memory_needs *out_needs, hs_error *err)
{
    const hs_host *host = model->device->host;
    hs_delegate_program p = {.device = model->device,
                             .input_count = region->input_count,
                             .slot_count = region->input_count,
                             .output_count = region->output_count};
    const hs_value *values[MOST_SLOTS];

    if (model->device->fails_to_compile)
        return host->report(err, HS_INTERNAL, "no compiler");
    memcpy(values, region->inputs, (size_t)region->input_count * sizeof *values);
    for (int i = 0; i < region->node_count; i++, p.slot_count++) {
        const hs_node *node = region->nodes[i];
        slot *result = &p.slots[p.slot_count];

        *result = (slot){.op = *host->op(node),
                         .block = host->int_attr(node, "block"),
                         .scale = host->float_attr(node, "scale")};
        for (int k = 0; k < MOST_OPERANDS; k++)
            result->operands[k] = host->input(node, k) && (k == 0 || result->op != 'R')
                                      ? slot_of(values, p.slot_count, host->input(node, k))
                                      : -1;
        values[p.slot_count] = host->output(node, 0);
    }
    /* Backwards, so that nothing here is in the engine's order by chance. */
    for (int i = p.slot_count - 1; i >= 0; i--) {
        p.slots[i].shape = *host->shape(values[i]);
        p.slots[i].at = out_needs->scratch_bytes / sizeof(float);
        out_needs->scratch_bytes += hs_shape_count(&p.slots[i].shape) * sizeof(float);
    }
    for (int i = 0; i < region->output_count; i++)
        p.output_slots[i] = slot_of(values, p.slot_count, region->outputs[i]);
    *out = malloc(sizeof p);
    **out = p;
    p.device->programs++;
    return HS_OK;
}

static void free_program(hs_delegate_program *program)
{
    program->device->programs--;
    free(program);
}

static hs_status open_context(hs_delegate_device *device, hs_delegate_context **out, hs_error *err)
{
    (void)err;
    *out = malloc(sizeof **out);
    (*out)->device = device;
    device->contexts++;
    return HS_OK;
}

static void close_context(hs_delegate_context *context)
{
    context->device->contexts--;
    free(context);
}

/* In the order of PyTorch's pixel shuffle. */
static float shuffled(const slot *result, const float *x, int64_t at)
{
    const int64_t height = result->shape.dims[2], width = result->shape.dims[3], block = result->block;
    const int64_t column = at % width, row = at / width % height, plane = at / width / height;
    const int64_t depth = (plane * block + row % block) * block + column % block;

    return x[(depth * (height / block) + row / block) * (width / block) + column / block];
}

/* For square matrices, with a bias like them or none. */
static float attended(const slot *result, const float *const *in, int64_t at)
{
    const int64_t n = result->shape.dims[0], row = at / n;
    double total = 0, sum = 0;

    for (int64_t key = 0; key < n; key++) {
        double score = in[3] ? in[3][row * n + key] : 0;

        for (int64_t i = 0; i < n; i++)
            score += result->scale * in[0][row * n + i] * in[1][key * n + i];
        total += exp(score);
        sum += exp(score) * in[2][key * n + at % n];
    }
    return (float)(sum / total);
}

static hs_status run(const hs_delegate_program *p, hs_delegate_context *context, const hs_buffers *buffers,
                     hs_error *err)
{
    float *scratch = buffers->scratch;

    ck_assert_ptr_eq(context->device, p->device);
    p->device->runs++;
    if (p->device->run_status != HS_OK) {
        memset(buffers->outputs[0].data, 0xff, hs_tensor_bytes(&buffers->outputs[0]));
        return p->device->host->report(err, p->device->run_status, "it went wrong");
    }
    for (int i = 0; i < p->input_count; i++)
        memcpy(scratch + p->slots[i].at, buffers->inputs[i].data, hs_tensor_bytes(&buffers->inputs[i]));
    for (const slot *result = p->slots + p->input_count; result < p->slots + p->slot_count; result++) {
        const float *in[MOST_OPERANDS];

        for (int k = 0; k < MOST_OPERANDS; k++)
            in[k] = result->operands[k] < 0 ? NULL : scratch + p->slots[result->operands[k]].at;
        ck_assert(in[0] && (in[1] || strchr("NRD", result->op)) && (in[2] || result->op != 'A'));
        for (int64_t i = 0; i < (int64_t)hs_shape_count(&result->shape); i++)
            scratch[result->at + i] = result->op == 'N'   ? -in[0][i]
                                      : result->op == 'R' ? in[0][i]
                                      : result->op == 'S' ? in[0][i] - in[1][i]
                                      : result->op == 'D' ? shuffled(result, in[0], i)
                                                          : attended(result, in, i);
    }
    for (int i = 0; i < p->output_count; i++)
        memcpy(buffers->outputs[i].data, scratch + p->slots[p->output_slots[i]].at,
               hs_tensor_bytes(&buffers->outputs[i]));
    return HS_OK;
}

#define MOCK                                                                                                 \
    .abi_version = HS_DELEGATE_ABI, .open = open_device, .close = close_device, .supports = supports,        \
    .is_faster = is_faster, .overhead = overhead, .model_open = open_model, .model_close = close_model,      \
    .compile = compile, .program_free = free_program, .context_open = open_context,                          \
    .context_close = close_context, .run = run

const hs_delegate hs_mock = {MOCK};
const hs_delegate hs_keeping_mock = {MOCK, .keeps = (const char *const[]){"DepthToSpace", "Attention", NULL}};

hs_delegate_device *hs_mock_add(hs_mock_bench *bench, const hs_delegate *delegate, const char *name)
{
    hs_model_options *options = &bench->options;
    hs_error err;

    if (options->device_count == 0)
        *options = hs_test_options(1);
    options->keeps_graphs = true;
    ASSERT_OK(hs_device_start(delegate, name, &bench->setup, &bench->health[options->device_count],
                              &options->devices[options->device_count], &err));
    return options->devices[options->device_count++]->state;
}

void hs_mock_check(hs_mock_bench *bench, const hs_test_model *recipe, hs_shape shape, const char *placement)
{
    hs_test_run_end(&bench->test_run);
    bench->model = bench->model ? bench->model : hs_make_model(recipe, &bench->options);
    hs_test_run_start(&bench->test_run, bench->model, shape);
    ck_assert_str_eq(hs_placement_text(bench->test_run.variant), placement);
    hs_test_run_execute(&bench->test_run);
    hs_test_run_check(&bench->test_run, recipe);
}

void hs_mock_drop_model(hs_mock_bench *bench)
{
    hs_test_run_end(&bench->test_run);
    hs_model_free(bench->model);
    bench->test_run = (hs_test_run){0};
    bench->model = NULL;
}

void hs_mock_close(hs_mock_bench *bench)
{
    hs_mock_drop_model(bench);
    while (bench->options.device_count > 0)
        hs_device_release(bench->options.devices[--bench->options.device_count]);
}
