/* allocation_test.c - a warmed run allocates nothing, and any allocation before it may fail. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engine/base/block.h"
#include "tests/unit/engine/support.h"

/* Counting sees the whole process, OpenMP's runtime included. */

static atomic_size_t allocations;

#if HS_ASAN
void __sanitizer_malloc_hook(const volatile void *block, size_t size);

void __sanitizer_malloc_hook(const volatile void *block, size_t size)
{
    (void)block, (void)size;
    allocations++;
}
#else
#define COUNTED(name, behind, parameters, ...)                                                               \
    void *behind parameters, *counted_##name parameters __asm__(#name);                                      \
    void *counted_##name parameters                                                                          \
    {                                                                                                        \
        allocations++;                                                                                       \
        return behind(__VA_ARGS__);                                                                          \
    }

COUNTED(malloc, __libc_malloc, (size_t size), size)
COUNTED(calloc, __libc_calloc, (size_t count, size_t size), count, size)
COUNTED(realloc, __libc_realloc, (void *block, size_t size), block, size)
COUNTED(memalign, __libc_memalign, (size_t alignment, size_t size), alignment, size)
COUNTED(aligned_alloc, __libc_memalign, (size_t alignment, size_t size), alignment, size)
#endif

/* Failing reaches only the engine's own calls, which the linker sends here. */

static long until_failure = -1;

#define FALLIBLE(type, name, failure, parameters, ...)                                                       \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters                                                                            \
    {                                                                                                        \
        allocations++;                                                                                       \
        return until_failure >= 0 && until_failure-- == 0 ? (failure) : __real_##name(__VA_ARGS__);          \
    }

FALLIBLE(void *, malloc, NULL, (size_t size), size)
FALLIBLE(void *, calloc, NULL, (size_t count, size_t size), count, size)
FALLIBLE(void *, reallocarray, NULL, (void *block, size_t count, size_t size), block, count, size)
FALLIBLE(int, posix_memalign, ENOMEM, (void **out, size_t alignment, size_t size), out, alignment, size)
FALLIBLE(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off_t offset), at,
         size, access, flags, fd, offset)

/* ASan allocates as a thread starts, and the engine does not wait for that. Here it does, so that the run
 * which made the thread is charged for it. */

struct launch {
    void *(*body)(void *), *context;
    sem_t has_started;
};

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*body)(void *), void *context);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*body)(void *), void *context);

static void *start(void *argument)
{
    struct launch *launch = argument;
    void *(*body)(void *) = launch->body, *context = launch->context;

    sem_post(&launch->has_started);
    return body(context);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*body)(void *), void *context)
{
    struct launch launch = {.body = body, .context = context};

    sem_init(&launch.has_started, 0, 0);

    const int failure = __real_pthread_create(thread, how, start, &launch);

    while (!failure && sem_wait(&launch.has_started) != 0)
        continue;
    sem_destroy(&launch.has_started);
    return failure;
}

static size_t allocations_in_a_run(hs_test_run *test_run)
{
    const size_t before = allocations;
    hs_error err;
    const hs_status status = hs_run(test_run->workspace, test_run->variant, &test_run->args, &err);
    const size_t made = allocations - before;

    ASSERT_OK(status);
    return made;
}

static void check_warmed_runs(hs_model *model, hs_shape shape)
{
    hs_test_run test_run;

    hs_test_run_start(&test_run, model, shape);
    ck_assert_uint_gt(allocations_in_a_run(&test_run), 0);
    for (int run = 0; run < 10; run++)
        ck_assert_uint_eq(allocations_in_a_run(&test_run), 0);
    hs_test_run_end(&test_run);
}

static hs_shape demo_shape(const hs_model *model)
{
    hs_shape shape = model->signature.inputs[0].shape;

    shape.dims[0] = 64;
    return shape;
}

START_TEST(the_count_sees_calls_inside_libraries)
{
    const size_t before = allocations;
    FILE *file = fopen(HS_DEMO_MODEL, "rb");
    const size_t made = allocations - before;

    fclose(file);
    ck_assert_uint_gt(made, 0);
}

START_TEST(a_warmed_variant_allocates_nothing_on_one_or_two_threads)
{
    for (int threads = 1; threads <= 2; threads++) {
        const hs_model_options options = hs_test_options(threads);
        hs_model *mixed = hs_make_model(&hs_mixed_model, &options),
                 *late = hs_make_model(&hs_late_model, &options), *demo = NULL;
        hs_error err;

        ASSERT_OK(hs_model_load(HS_DEMO_MODEL, &options, &demo, &err));
        check_warmed_runs(mixed, SHAPE(2, 8, 24, 24));
        check_warmed_runs(demo, demo_shape(demo));
        check_warmed_runs(late, SHAPE(100));
        hs_model_free(late);
        hs_model_free(mixed);
        hs_model_free(demo);
    }
}

static void *place_output(void *context, int output, size_t bytes)
{
    static float room[HS_MOST_TEST_OUTPUTS][1 << 12];

    (void)context;
    return bytes <= sizeof room[0] ? room[output] : NULL;
}

static hs_status compile_and_run(hs_model *model, hs_shape shape, hs_error *err)
{
    static float zeros[1 << 14];
    hs_tensor outputs[HS_MOST_TEST_OUTPUTS];
    const hs_run_args args = {.inputs = &(hs_tensor){.dtype = HS_F32, .shape = shape, .data = zeros},
                              .outputs = outputs,
                              .place_output = place_output};
    hs_variant *variant = NULL;
    hs_workspace *workspace = NULL;
    hs_status status = hs_model_compile(model, &shape, "test", HS_CACHED, NULL, &variant, err);

    if (status == HS_OK)
        status = hs_workspace_create(&workspace, err);
    if (status == HS_OK)
        status = hs_run(workspace, variant, &args, err);
    hs_workspace_free(workspace);
    hs_variant_release(variant);
    return status;
}

/* Whether the failure that was arranged came about. */
static bool failed_cleanly(hs_status status, const hs_error *err)
{
    const bool reached = until_failure < 0;

    until_failure = -1;
    ck_assert_msg(status == (reached ? HS_NO_MEMORY : HS_OK), "status %d: %s", status,
                  status ? err->message : "");
    return reached;
}

START_TEST(any_allocation_of_a_load_may_fail)
{
    const hs_model_options options = hs_test_options(1);
    long nth = 0;

    for (bool reached = true; reached; nth++) {
        hs_model *model = NULL;
        hs_error err;

        until_failure = nth;
        reached = failed_cleanly(hs_model_load(HS_DEMO_MODEL, &options, &model, &err), &err);
        hs_model_free(model);
    }
    ck_assert_int_gt(nth, 30);
}

START_TEST(any_allocation_of_a_compile_may_fail_and_the_next_works)
{
    const hs_model_options options = hs_test_options(1);
    long nth = 0;

    for (bool reached = true; reached; nth++) {
        hs_model *model = hs_make_model(&hs_mixed_model, &options);
        hs_error err;

        until_failure = nth;
        reached = failed_cleanly(compile_and_run(model, SHAPE(1, 8, 24, 24), &err), &err);
        ASSERT_OK(compile_and_run(model, SHAPE(1, 8, 24, 24), &err));
        hs_model_free(model);
    }
    ck_assert_int_gt(nth, 100);
}

START_TEST(any_allocation_for_late_steps_may_fail)
{
    const hs_model_options options = hs_test_options(1);
    long nth = 0;

    for (bool reached = true; reached; nth++) {
        hs_model *model = NULL;
        hs_error err;

        until_failure = nth;

        const hs_status status = hs_try_model(&hs_late_model, &options, &model, &err);

        reached = failed_cleanly(status == HS_OK ? compile_and_run(model, SHAPE(9), &err) : status, &err);
        if (model)
            ASSERT_OK(compile_and_run(model, SHAPE(9), &err));
        hs_model_free(model);
    }
    ck_assert_int_gt(nth, 300);
}

static Suite *allocation_suite(void)
{
    return HS_SUITE(
        "allocation", the_count_sees_calls_inside_libraries,
        a_warmed_variant_allocates_nothing_on_one_or_two_threads, any_allocation_of_a_load_may_fail,
        any_allocation_of_a_compile_may_fail_and_the_next_works, any_allocation_for_late_steps_may_fail);
}

hs_suite_maker *const hs_test_suites[] = {allocation_suite, NULL};
