/* threads_test.c - makes every two of `acts`, one after the other on two threads. TSan is not shown what
 * orders them, so its reports do not depend on timing, as a storm's do. A lock that both happen to take can
 * still hide a race. Check's assertions take one, so the acts make none. */
#include <sched.h>

#include "engine/ops/nonzero.h"
#include "engine/runtime/run.h"
#include "tests/unit/engine/support.h"

typedef struct side side;

typedef struct act {
    const char *name;
    hs_status (*perform)(side *);
} act;

struct side {
    const act *act;
    hs_model *model;
    hs_shape new_shape;
    hs_test_run listed, cached; /* only the first has been run */
    const side *leader;         /* or NULL */
    atomic_bool is_done;
    uint64_t sum; /* of what it has read */
    hs_status status;
    hs_error err;
};

static hs_status count(side *s)
{
    s->sum = hs_model_listed_count(s->model) + hs_model_weight_bytes(s->model) +
             hs_model_compile_count(s->model) + hs_model_fallback_count(s->model, HS_FALLBACK_DECLINED) +
             hs_variant_best_ns(s->cached.variant) + (uint64_t)hs_model_signature(s->model)->input_count;
    return HS_OK;
}

static hs_status draw(side *s)
{
    hs_variant **variants = hs_model_variants(s->model);
    FILE *nowhere = fopen("/dev/null", "w");

    for (hs_variant **each = variants; each && *each && nowhere; each++)
        hs_variant_print_dot(*each, nowhere);
    hs_variants_release(variants);
    return nowhere && fclose(nowhere) == 0 && variants ? HS_OK : hs_out_of_memory(&s->err);
}

static hs_status compile(side *s, hs_keeping keeping)
{
    hs_variant *variant;

    HS_TRY(hs_model_compile(s->model, &s->new_shape, "test", keeping, NULL, &variant, &s->err));
    hs_variant_release(variant);
    return HS_OK;
}

static hs_status find(side *s)
{
    hs_variant *variant =
        hs_model_find_variant(s->model, &hs_variant_describe(hs_model_listed(s->model, 0))->inputs->shape);

    hs_variant_release(variant);
    return variant ? HS_OK : hs_fail(&s->err, HS_NOT_FOUND, "the listed variant was not found");
}

static hs_status compile_and_evict(side *s)
{
    return compile(s, HS_CACHED);
}

static hs_status compile_apart(side *s)
{
    return compile(s, HS_NOT_KEPT);
}

static hs_status infer_outputs(side *s)
{
    hs_shape outputs[HS_MOST_TEST_OUTPUTS];

    return hs_model_infer_outputs(s->model, &s->new_shape, NULL, outputs, &s->err);
}

static hs_status run_again(side *s)
{
    return hs_run(s->listed.workspace, s->listed.variant, &s->listed.args, &s->err);
}

static hs_status run_first(side *s)
{
    return hs_run(s->cached.workspace, s->cached.variant, &s->cached.args, &s->err);
}

static hs_status release(side *s)
{
    hs_variant_release(s->cached.variant);
    s->cached.variant = NULL;
    return HS_OK;
}

static const act acts[] = {
    {"count", count},
    {"draw", draw},
    {"find", find},
    {"compile and evict", compile_and_evict},
    {"compile apart", compile_apart},
    {"infer outputs", infer_outputs},
    {"run again", run_again},
    {"run first", run_first},
    {"release", release},
};

static void *take_turn(void *context)
{
    side *s = context;

    while (s->leader && !atomic_load_explicit(&s->leader->is_done, memory_order_relaxed))
        sched_yield();
    s->status = s->act->perform(s);
    atomic_store_explicit(&s->is_done, true, memory_order_relaxed);
    return NULL;
}

static hs_shape with_rows(const hs_test_model *recipe, int64_t rows)
{
    hs_shape shape = recipe->input;

    shape.dims[0] = rows;
    return shape;
}

static void try_pair(const hs_test_model *recipe, const act *first, const act *second)
{
    const hs_shape listed = with_rows(recipe, 1);
    hs_model_options options = hs_test_options(1);
    side sides[] = {{first}, {second, .leader = sides}};
    pthread_t threads[HS_COUNT_OF(sides)];
    hs_error err;

    options.max_cached_variants = 2;
    options.keeps_graphs = true;

    hs_model *model = hs_make_model(recipe, &options);

    ASSERT_OK(hs_test_list(model, listed, &err));
    for (int i = 0; i < 2; i++) {
        sides[i].model = model;
        sides[i].new_shape = with_rows(recipe, 4 + i);
        hs_test_run_start(&sides[i].cached, model, with_rows(recipe, 2 + i));
        hs_test_run_start(&sides[i].listed, model, listed);
        hs_test_run_execute(&sides[i].listed);
    }
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, take_turn, &sides[i]), 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++) {
        ck_assert_msg(sides[i].status == HS_OK, "%s, then %s: %s", first->name, second->name,
                      sides[i].err.message);
        hs_test_run_end(&sides[i].cached);
        hs_test_run_end(&sides[i].listed);
    }
    hs_model_free(model);
}

static void try_all_pairs(const hs_test_model *recipe)
{
    for (const act *first = acts; first < acts + HS_COUNT_OF(acts); first++)
        for (const act *second = acts; second < acts + HS_COUNT_OF(acts); second++)
            try_pair(recipe, first, second);
}

START_TEST(calls_on_a_static_model_do_not_race)
{
    try_all_pairs(&hs_mixed_model);
}

START_TEST(calls_on_a_model_with_late_steps_do_not_race)
{
    try_all_pairs(&hs_late_model);
}

/* A run reads the weights with no lock, as an output, and each new variant pins them again. */
static void build_sharing(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *weights = hs_random_weights(b, SHAPE(HS_SMALL_CONSTANT_BYTES));

    outputs[0] = hs_emit_binary(b, HS_ADD, x, weights);
    outputs[1] = hs_emit(b, &hs_op_nonzero, NULL, hs_emit_with_number(b, HS_LESS, x, 0));
    outputs[2] = weights;
}

START_TEST(calls_do_not_race_over_weights_that_late_steps_read)
{
    try_all_pairs(&(hs_test_model){.input = {2, {HS_UNKNOWN, 1}}, .output_count = 3, .build = build_sharing});
}

/* TSan's build has no OpenMP, and so would keep no thread pool. */
bool __wrap_hs_intra_op_thread_pool_may_be_kept(void);
bool __wrap_hs_intra_op_thread_pool_may_be_kept(void)
{
    return true;
}

START_TEST(the_threads_that_share_a_step_do_not_race)
{
    const hs_model_options options = hs_test_options(3);
    hs_model *model = hs_make_model(&hs_mixed_model, &options);
    hs_test_run test_run;

    hs_test_run_start(&test_run, model, with_rows(&hs_mixed_model, 3));
    for (int i = 0; i < 10; i++)
        hs_test_run_execute(&test_run);
    ck_assert_ptr_nonnull(test_run.workspace->thread_pool);
    hs_test_run_check(&test_run, &hs_mixed_model);
    hs_test_run_end(&test_run);
    hs_model_free(model);
}

static atomic_int churners;

static void *churn(void *recipe)
{
    const hs_model_options options = hs_test_options(1);

    for (int round = 0; round < 8; round++) {
        hs_model *model = hs_make_model(recipe, &options);
        hs_shape shape = ((const hs_test_model *)recipe)->input;

        for (shape.dims[0] = 1; shape.dims[0] <= 2; shape.dims[0]++) {
            hs_test_run test_run;

            hs_test_run_start(&test_run, model, shape);
            hs_test_run_execute(&test_run);
            hs_test_run_end(&test_run);
        }
        hs_model_free(model);
    }
    churners--;
    return NULL;
}

START_TEST(eviction_does_not_race_with_compiling_running_or_freeing_a_model)
{
    const hs_test_model *recipes[] = {&hs_mixed_model, &hs_late_model};
    const size_t idle = hs_memory_used();
    pthread_t threads[HS_COUNT_OF(recipes)];

    churners = HS_COUNT_OF(threads);
    hs_memory_set_limit(1 << 30);
    ck_assert(hs_memory_take(1));
    for (size_t i = 0; i < HS_COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, (void *)recipes[i]), 0);
    /* It never fits, and evicts all that it can on the way. */
    while (churners > 0 && !hs_memory_take(hs_memory_limit()))
        sched_yield();
    for (size_t i = 0; i < HS_COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(hs_memory_used(), idle + 1);
    hs_memory_give(1);
    hs_memory_set_limit(SIZE_MAX);
}

static Suite *threads_suite(void)
{
    return HS_SUITE("threads", eviction_does_not_race_with_compiling_running_or_freeing_a_model,
                    calls_on_a_static_model_do_not_race, calls_on_a_model_with_late_steps_do_not_race,
                    calls_do_not_race_over_weights_that_late_steps_read,
                    the_threads_that_share_a_step_do_not_race);
}

hs_suite_maker *const hs_test_suites[] = {threads_suite, NULL};
