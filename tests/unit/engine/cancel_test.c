/* cancel_test.c - loads, compiles and kernels stop when they are told to, and compiles do not hold each
 * other. */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/ir/compilation.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/sort.h"
#include "tests/unit/engine/support.h"

enum {
    STALLING_LENGTH = 7
};

static hs_error err;
static atomic_bool may_stall, is_stalled, cancel;

/* Compiles */

/* The first compile for the stalling length goes on until it is cancelled. */
static hs_value *stall(hs_builder *b, const hs_node *node, int output)
{
    (void)output;
    if (node->inputs[0]->shape.dims[0] == STALLING_LENGTH && atomic_exchange(&may_stall, false)) {
        is_stalled = true;
        while (!b->failed) {
            hs_emit_unary(b, HS_NEG, node->inputs[0]);
            sched_yield();
        }
    }
    return hs_emit_unary(b, HS_NEG, node->inputs[0]);
}

static void build_stalling(hs_builder *b, hs_value *x, hs_value **outputs)
{
    static const hs_op op = {
        .name = "Stall", .inputs = {.min = 1, .max = 1}, .dtypes = HS_FLOATS, .expand = stall};

    outputs[0] = hs_emit(b, &op, NULL, x);
}

static hs_model *vector_model(void (*build)(hs_builder *, hs_value *, hs_value **))
{
    const hs_model_options options = hs_test_options(1);

    return hs_make_model(&(hs_test_model){.input = {1, {HS_UNKNOWN}}, .output_count = 1, .build = build},
                         &options);
}

typedef struct compiler {
    hs_model *model;
    int64_t length;
    atomic_bool cancel;
    pthread_t thread;
    hs_error err;
} compiler;

static void *compile(void *context)
{
    compiler *c = context;
    hs_variant *variant = NULL;

    c->err.status =
        hs_model_compile(c->model, &SHAPE(c->length), "", HS_CACHED, &c->cancel, &variant, &c->err);
    hs_variant_release(variant);
    return NULL;
}

static void start(compiler *c, hs_model *model, int64_t length)
{
    *c = (compiler){.model = model, .length = length};
    ck_assert_int_eq(pthread_create(&c->thread, NULL, compile, c), 0);
}

static hs_status outcome(const compiler *c)
{
    pthread_join(c->thread, NULL);
    return c->err.status;
}

START_TEST(a_stalled_compile_holds_only_its_own_shapes_and_leaves_nothing_behind)
{
    hs_model *model = vector_model(build_stalling);
    compiler stalled, other, impatient, patient;
    hs_shape output;

    may_stall = true;
    start(&stalled, model, STALLING_LENGTH);
    while (!is_stalled)
        sched_yield();
    start(&impatient, model, STALLING_LENGTH);
    start(&patient, model, STALLING_LENGTH);
    start(&other, model, 3);
    ck_assert_int_eq(outcome(&other), HS_OK);
    ASSERT_OK(hs_model_infer_outputs(model, &SHAPE(4), NULL, &output, &err));
    hs_variants_release(hs_model_variants(model));

    impatient.cancel = true;
    ck_assert_int_eq(outcome(&impatient), HS_CANCELLED);
    ck_assert_uint_eq(hs_model_compile_count(model), 1);
    stalled.cancel = true;
    ck_assert_int_eq(outcome(&stalled), HS_CANCELLED);
    ck_assert_int_eq(outcome(&patient), HS_OK);
    ck_assert_uint_eq(hs_model_compile_count(model), 2);
    hs_model_free(model);
}

static hs_status cancel_midway(const hs_call *call, hs_error *unused)
{
    (void)unused;
    cancel = true;
    ck_assert(hs_team_cancelled(&call->team));
    return HS_OK;
}

static void build_cancelled_fold(hs_builder *b, hs_value *x, hs_value **outputs)
{
    static const hs_op op = {.name = "Cancel",
                             .inputs = {.min = 1, .max = 1},
                             .dtypes = HS_FLOATS,
                             .infer = hs_infer_like_input,
                             .run = cancel_midway};

    (void)x;
    outputs[0] = hs_emit(b, &op, NULL, hs_random_weights(b, SHAPE(5)));
}

START_TEST(a_load_that_is_cancelled_within_a_fold_fails_and_frees_all)
{
    const hs_test_model recipe = {.input = {1, {5}}, .output_count = 1, .build = build_cancelled_fold};
    const size_t before = hs_memory_used();
    hs_model_options options = hs_test_options(1);
    hs_model *model;

    cancel = false;
    options.cancel = &cancel;
    ASSERT_FAILS(hs_try_model(&recipe, &options, &model, &err), HS_CANCELLED, "cancelled");
    ck_assert_uint_eq(hs_memory_used(), before);
}

START_TEST(a_run_cancels_the_compile_of_its_late_stage)
{
    const hs_model_options options = hs_test_options(1);
    hs_model *model = hs_make_model(&hs_late_model, &options);
    hs_stage *stage = model->late->stages;
    hs_shape shapes[16];
    const void *values[16] = {0};
    hs_variant *variant;

    while (!stage->compiled.graph)
        stage++;
    for (size_t i = 0; i < HS_COUNT_OF(shapes); i++)
        shapes[i] = SHAPE(1);
    cancel = true;
    ASSERT_FAILS(
        hs_late_get_stage(model->late, stage, &(hs_input_shapes){shapes, values}, &cancel, &variant, &err),
        HS_CANCELLED, "cancelled");
    ck_assert_uint_eq(stage->compiled.count, 0);
    hs_model_free(model);
}

/* Kernels. Reading one page of the input sets the flag, and a page far beyond it must never be read. */

enum {
    FIBER = 1 << 19
};

static char *tripwire;
static atomic_bool went_on;

static void on_fault(int number, siginfo_t *fault, void *context)
{
    const size_t page = (size_t)getpagesize();
    char *touched = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page;

    (void)number, (void)context;
    *(touched == tripwire ? &cancel : &went_on) = true;
    mprotect(touched, page, PROT_READ);
}

static void assert_stops_within_a_fiber(const hs_op *op, const void *attrs, const hs_tensor *second,
                                        int outputs)
{
    const size_t bytes = FIBER * sizeof(double), page = (size_t)getpagesize();
    char *x = mmap(NULL, 4 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const hs_tensor in[] = {{.dtype = HS_F64, .shape = SHAPE(FIBER), .data = x},
                            second ? *second : (hs_tensor){0}};
    hs_tensor out[3] = {0};
    const hs_call call = {.op = op,
                          .attrs = attrs,
                          .input_count = second ? 2 : 1,
                          .output_count = outputs,
                          .in = in,
                          .out = out,
                          .team = {.threads = 1, .cancel = &cancel},
                          .isa = hs_isa_current()};
    struct sigaction former;

    ASSERT_OK(hs_check_types(&call, &err));
    ASSERT_OK(op->infer(&call, &err));
    for (int i = 0; i < outputs; i++)
        out[i].data = x + (size_t)(i + 1) * bytes;
    cancel = went_on = false;
    tripwire = x + bytes / 4;
    mprotect(tripwire, page, PROT_NONE);
    mprotect(x + bytes / 4 * 3, page, PROT_NONE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &former);
    ASSERT_OK(hs_evaluate(&call, &err));
    sigaction(SIGSEGV, &former, NULL);
    ck_assert_msg(cancel && !went_on, "%s went on", op->name);
    munmap(x, 4 * bytes);
}

START_TEST(kernels_stop_within_one_long_fiber)
{
    static double ones[FIBER];
    const hs_tensor zero = {.dtype = HS_I64, .data = &(int64_t){0}},
                    few = {.dtype = HS_I64, .data = &(int64_t){5}},
                    all = {.dtype = HS_I64, .data = &(int64_t){FIBER}},
                    vector = {.dtype = HS_F64, .shape = SHAPE(FIBER), .data = ones};

    assert_stops_within_a_fiber(&hs_op_cumsum, &(hs_cumsum_attrs){0}, &zero, 1);
    assert_stops_within_a_fiber(&hs_op_top_k, &(hs_top_k_attrs){0}, &few, 2);
    assert_stops_within_a_fiber(&hs_op_top_k, &(hs_top_k_attrs){0}, &all, 2);
    assert_stops_within_a_fiber(&hs_op_distinct, &(hs_distinct_attrs){0}, NULL, 3);
    assert_stops_within_a_fiber(&hs_op_arg_max, &(hs_arg_attrs){0}, NULL, 1);
    assert_stops_within_a_fiber(&hs_op_running_arg_min, &(hs_axis_attrs){0}, NULL, 1);
    assert_stops_within_a_fiber(&hs_op_softmax, &(hs_axis_attrs){0}, NULL, 1);
    assert_stops_within_a_fiber(&hs_op_layer_norm, &(hs_norm_attrs){0}, NULL, 1);
    assert_stops_within_a_fiber(&hs_op_matmul, &(hs_matmul_attrs){0}, &vector, 1);
    for (int kind = 0; kind < HS_REDUCTION_COUNT; kind++)
        assert_stops_within_a_fiber(&hs_reduce_ops[kind], &(hs_reduce_attrs){.axes = {1, {0}}}, NULL, 1);
}

/* What need not be cancelled */

static void build_sort(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *inputs[] = {x, hs_emit_ints(b, &(int64_t){2}, 1)}, *results[2];

    hs_emit_node(b,
                 &(hs_node){.op = &hs_op_top_k,
                            .attrs = &(hs_top_k_attrs){0},
                            .inputs = inputs,
                            .input_count = 2,
                            .output_count = 2},
                 results);
    outputs[0] = results[0];
}

static void build_whole_power(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = hs_emit_binary(b, HS_POW, hs_emit_cast(b, x, HS_I64), hs_emit_cast(b, x, HS_I64));
}

static void build_remainder(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = hs_emit_with_number(b, HS_REM, x, 3);
}

static void build_arithmetic(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = hs_emit(b, &hs_op_softmax, &(hs_axis_attrs){0}, hs_emit_binary(b, HS_POW, x, x));
}

static bool is_steady(hs_model *model)
{
    hs_test_run test_run;

    hs_test_run_start(&test_run, model, SHAPE(6));

    const bool answer = hs_variant_describe(test_run.variant)->has_steady_time;

    hs_test_run_end(&test_run);
    hs_model_free(model);
    return answer;
}

START_TEST(only_work_that_the_shapes_fix_has_a_steady_time)
{
    const hs_model_options options = hs_test_options(1);

    ck_assert(is_steady(vector_model(build_arithmetic)));
    ck_assert(!is_steady(vector_model(build_sort)));
    ck_assert(!is_steady(vector_model(build_whole_power)));
    ck_assert(!is_steady(vector_model(build_remainder)));
    ck_assert(!is_steady(hs_make_model(&hs_late_model, &options)));
}

Suite *hs_cancel_suite(void)
{
    return HS_SUITE("cancelling", a_stalled_compile_holds_only_its_own_shapes_and_leaves_nothing_behind,
                    a_load_that_is_cancelled_within_a_fold_fails_and_frees_all,
                    a_run_cancels_the_compile_of_its_late_stage, kernels_stop_within_one_long_fiber,
                    only_work_that_the_shapes_fix_has_a_steady_time);
}
