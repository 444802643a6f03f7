/* delegate_test.c - placement, regions and lifetimes, with a delegate that knows only Neg and Sub, and sees
 * the engine only as a module would. */
#include <stdlib.h>

#include "engine/ops/elementwise.h"
#include "engine/runtime/device.h"
#include "tests/unit/engine/support.h"

enum {
    MOST_SLOTS = 16
};

struct hs_delegate_device {
    const hs_host *host;
    bool fails_to_compile, fails_to_run;
    int64_t longest;
    int models, programs, contexts;
};

struct hs_delegate_model {
    hs_delegate_device *device;
};

struct hs_delegate_context {
    hs_delegate_device *device;
};

/* Every value has a slot in the scratch: the region's inputs, then each node's result. */
struct hs_delegate_program {
    hs_delegate_device *device;
    int input_count, slot_count, output_count;
    int minuend[MOST_SLOTS], subtrahend[MOST_SLOTS], output_slots[MOST_SLOTS]; /* a minuend of -1 is zero */
    size_t length;
};

static hs_status open_device(const hs_host *host, hs_delegate_device **out, hs_error *err)
{
    (void)err;
    *out = malloc(sizeof **out);
    **out = (hs_delegate_device){.host = host, .longest = INT64_MAX};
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

    if (strcmp(host->op(node), "Neg") != 0 && strcmp(host->op(node), "Sub") != 0)
        return host->report(why_not, HS_UNSUPPORTED, "no %s", host->op(node));
    if (host->shape(host->output(node, 0))->dims[0] > device->longest)
        return host->report(why_not, HS_UNSUPPORTED, "too long");
    return HS_OK;
}

static bool is_faster(const hs_delegate_device *device, const hs_node *node)
{
    return strcmp(device->host->op(node), "Sub") == 0;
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
    hs_delegate_program p = {model->device, region->input_count, region->input_count,
                             .output_count = region->output_count};
    const hs_value *slots[MOST_SLOTS];

    if (model->device->fails_to_compile)
        return host->report(err, HS_INTERNAL, "no compiler");
    memcpy(slots, region->inputs, (size_t)region->input_count * sizeof *slots);
    for (int i = 0; i < region->node_count; i++, p.slot_count++) {
        const hs_value *first = host->input(region->nodes[i], 0), *second = host->input(region->nodes[i], 1);

        p.minuend[p.slot_count] = second ? slot_of(slots, p.slot_count, first) : -1;
        p.subtrahend[p.slot_count] = slot_of(slots, p.slot_count, second ? second : first);
        slots[p.slot_count] = host->output(region->nodes[i], 0);
    }
    for (int i = 0; i < region->output_count; i++)
        p.output_slots[i] = slot_of(slots, p.slot_count, region->outputs[i]);
    p.length = (size_t)host->shape(region->inputs[0])->dims[0];
    out_needs->scratch_bytes = (size_t)p.slot_count * p.length * sizeof(float);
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

static hs_status run(const hs_delegate_program *p, hs_delegate_context *context, const hs_buffers *buffers,
                     hs_error *err)
{
    const size_t n = p->length;
    float *slots = buffers->scratch;

    ck_assert_ptr_eq(context->device, p->device);
    if (p->device->fails_to_run)
        return p->device->host->report(err, HS_IO, "unplugged");
    for (int slot = 0; slot < p->input_count; slot++)
        memcpy(slots + slot * n, buffers->inputs[slot].data, n * sizeof *slots);
    for (int slot = p->input_count; slot < p->slot_count; slot++)
        for (size_t i = 0; i < n; i++)
            slots[slot * n + i] = (p->minuend[slot] < 0 ? 0 : slots[p->minuend[slot] * n + i]) -
                                  slots[p->subtrahend[slot] * n + i];
    for (int i = 0; i < p->output_count; i++)
        memcpy(buffers->outputs[i].data, slots + p->output_slots[i] * n, n * sizeof *slots);
    return HS_OK;
}

static const hs_delegate mock = {
    .abi_version = HS_DELEGATE_ABI,
    .open = open_device,
    .close = close_device,
    .supports = supports,
    .is_faster = is_faster,
    .model_open = open_model,
    .model_close = close_model,
    .compile = compile,
    .program_free = free_program,
    .context_open = open_context,
    .context_close = close_context,
    .run = run,
};

/* Two regions around an Exp. The first has a value that stays inside it, and two that leave. */
static void build(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *doubled = hs_emit_binary(b, HS_SUB, x, hs_emit_unary(b, HS_NEG, x));
    hs_value *negated = hs_emit_binary(b, HS_SUB, x, doubled);

    outputs[0] = hs_emit_binary(b, HS_SUB, hs_emit_unary(b, HS_EXP, negated), doubled);
    outputs[1] = negated;
}

static const hs_test_model recipe = {{1, {HS_UNKNOWN}}, 2, build};
static hs_model_options options;
static hs_model *model;
static hs_trial trial;
static hs_error err;

static hs_delegate_device *add_device(const char *name)
{
    if (options.device_count == 0)
        options = hs_test_options(1);
    ASSERT_OK(hs_device_start(&mock, name, &options.devices[options.device_count], &err));
    return options.devices[options.device_count++]->state;
}

static void assert_placed(int64_t length, const char *placement)
{
    hs_trial_end(&trial);
    model = model ? model : hs_make_model(&recipe, &options);
    hs_trial_start(&trial, model, SHAPE(length));
    ck_assert_str_eq(hs_placement_text(trial.variant), placement);
    hs_trial_run(&trial);
    hs_trial_check(&trial, &recipe);
}

static void close_all(void)
{
    hs_trial_end(&trial);
    hs_model_free(model);
    while (options.device_count > 0)
        hs_device_close(options.devices[--options.device_count]);
    trial = (hs_trial){0};
    model = NULL;
}

START_TEST(neighbours_form_one_region)
{
    const hs_delegate_device *device = add_device("mock");

    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    ck_assert_int_eq(trial.variant->info.step_count, 3);
    ck_assert_int_eq(trial.variant->steps[0].call.input_count, 1);
    ck_assert_int_eq(trial.variant->steps[0].call.output_count, 2);
    ck_assert_str_eq(trial.variant->info.nodes[3].reason, "mock: no Exp");
    ck_assert(!trial.variant->info.engine_only);
    hs_trial_run(&trial);
    ck_assert(device->models == 1 && device->programs == 2 && device->contexts == 1);
    close_all();
}

START_TEST(each_variant_is_placed_by_its_own_shapes)
{
    add_device("small")->longest = 10;
    add_device("large")->longest = 100;
    assert_placed(10, "Neg@small Sub@small Sub@small Exp Sub@small");
    assert_placed(11, "Neg@large Sub@large Sub@large Exp Sub@large");
    assert_placed(101, "Neg Sub Sub Exp Sub");
    ck_assert_str_eq(trial.variant->info.nodes[0].reason, "small: too long; large: too long");
    ck_assert(trial.variant->info.engine_only);
    close_all();
}

START_TEST(a_failed_compile_falls_back_with_its_reason)
{
    add_device("broken")->fails_to_compile = true;
    add_device("spare")->longest = 10;
    assert_placed(10, "Neg@spare Sub@spare Sub@spare Exp Sub@spare");
    assert_placed(11, "Neg Sub Sub Exp Sub");
    ck_assert_str_eq(trial.variant->info.nodes[1].reason,
                     "broken: it failed to compile: no compiler; spare: too long");
    close_all();
}

START_TEST(automatic_placement_takes_only_what_is_faster)
{
    add_device("mock");
    options.only_where_faster = true;
    assert_placed(50, "Neg Sub@mock Sub@mock Exp Sub@mock");
    close_all();
}

START_TEST(a_failed_run_names_the_delegate)
{
    hs_delegate_device *device = add_device("mock");

    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    device->fails_to_run = true;
    ASSERT_FAILS(hs_run(trial.worker, trial.variant, &trial.args, &err), HS_IO,
                 "delegate \"mock\": unplugged");
    close_all();
}

START_TEST(only_a_delegate_of_this_interface_and_from_its_folder_loads)
{
    hs_delegate other = mock;
    hs_device *device;

    other.abi_version++;
    ASSERT_FAILS(hs_device_start(&other, "old", &device, &err), HS_UNSUPPORTED, "built for interface");
    ASSERT_FAILS(hs_device_open(".", "../dnnl", &device, &err), HS_INVALID, "not a delegate's name");
    ASSERT_FAILS(hs_device_open(".", "absent", &device, &err), HS_NOT_FOUND, "not installed");
}

Suite *hs_delegate_suite(void)
{
    return HS_SUITE("delegates", neighbours_form_one_region, each_variant_is_placed_by_its_own_shapes,
                    a_failed_compile_falls_back_with_its_reason,
                    automatic_placement_takes_only_what_is_faster, a_failed_run_names_the_delegate,
                    only_a_delegate_of_this_interface_and_from_its_folder_loads);
}
