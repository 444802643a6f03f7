/* budget_test.c - what models and variants take from the memory budget, and what gives way when it is short.
 */
#include "engine/ops/elementwise.h"
#include "engine/ops/matmul.h"
#include "tests/unit/engine/support.h"

enum {
    LAYERS = 200,
    WIDTH = 8
};

static hs_error err;

static void build_deep(hs_builder *b, hs_value *x, hs_value **outputs)
{
    for (int i = 0; i < LAYERS; i++) {
        hs_value *weights = hs_random_weights(b, SHAPE(WIDTH, WIDTH));

        x = hs_emit_unary(b, HS_SIN, hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, x, weights));
    }
    outputs[0] = x;
}

static hs_model *deep_model(void)
{
    static const hs_test_model recipe = {
        .input = {2, {HS_UNKNOWN, WIDTH}}, .output_count = 1, .build = build_deep};
    const hs_model_options options = hs_test_options(1);

    return hs_make_model(&recipe, &options);
}

static hs_variant *compile(hs_model *model, int64_t rows)
{
    hs_variant *variant;

    ASSERT_OK(hs_model_compile(model, &SHAPE(rows, WIDTH), "", HS_CACHED, NULL, &variant, &err));
    return variant;
}

static bool is_held(hs_model *model, int64_t rows)
{
    hs_variant *variant = hs_model_find_variant(model, &SHAPE(rows, WIDTH));

    hs_variant_release(variant);
    return variant != NULL;
}

START_TEST(a_variant_is_small_and_counted_and_all_comes_back)
{
    const size_t idle = hs_memory_used();
    hs_model *model = deep_model();

    hs_variant_release(compile(model, 1));

    const size_t used = hs_memory_used(), reported = hs_model_graph_bytes(model);

    hs_variant_release(compile(model, 2));

    const size_t each = hs_memory_used() - used;

    ck_assert(each > 2 * LAYERS * sizeof(hs_step) && each < 2 * LAYERS * 200);
    ck_assert_double_eq_tol((double)(hs_model_graph_bytes(model) - reported), (double)each,
                            0.05 * (double)each);
    hs_model_free(model);
    ck_assert_uint_eq(hs_memory_used(), idle);
    ck_assert_uint_eq(hs_cached_variant_bytes(), 0);
}

START_TEST(the_least_recently_used_idle_variant_of_any_model_gives_way)
{
    hs_model *first = deep_model(), *second = deep_model();
    hs_variant *running = compile(first, 1);

    ASSERT_OK(hs_test_list(second, SHAPE(9, WIDTH), &err));
    hs_variant_release(compile(first, 2));
    hs_variant_release(compile(second, 1));
    hs_variant_release(compile(first, 3));
    ck_assert(is_held(first, 2));
    hs_memory_set_limit(hs_memory_used());

    ck_assert(!hs_memory_take(hs_memory_limit() + 1));
    ck_assert(hs_memory_take(1));
    ck_assert(!is_held(second, 1) && is_held(first, 2) && is_held(first, 3));
    ck_assert(!hs_memory_take(hs_memory_limit()));
    ck_assert(!is_held(first, 2) && !is_held(first, 3) && is_held(first, 1) && is_held(second, 9));

    hs_memory_give(1);
    hs_memory_set_limit(SIZE_MAX);
    hs_variant_release(running);
    hs_model_free(first);
    hs_model_free(second);
}

START_TEST(cached_variants_leave_most_of_the_budget_free)
{
    hs_model *models[] = {deep_model(), deep_model()};

    hs_memory_set_limit(hs_memory_used() + (4 << 20));
    for (int64_t rows = 1; rows <= 60; rows++) {
        hs_variant_release(compile(models[rows % 2], rows));
        ck_assert_uint_le(hs_cached_variant_bytes(), hs_memory_limit() / 4);
    }
    ck_assert(!is_held(models[1], 1) && is_held(models[1], 59));
    hs_memory_set_limit(SIZE_MAX);
    hs_model_free(models[0]);
    hs_model_free(models[1]);
}

static bool give_back_some(void *context, size_t lacking)
{
    size_t *hoard = context;

    ck_assert(lacking > 0 && hs_cached_variant_bytes() == 0);
    if (*hoard == 0)
        return false;
    *hoard -= 1 << 20;
    hs_memory_give(1 << 20);
    return true;
}

START_TEST(the_reclaimer_comes_after_the_variants_and_for_as_long_as_it_helps)
{
    hs_model *model = deep_model();
    size_t hoard = 5 << 20;

    hs_variant_release(compile(model, 1));
    ck_assert(hs_memory_take(hoard));
    hs_memory_set_limit(hs_memory_used());
    hs_memory_set_reclaimer(give_back_some, &hoard);
    ck_assert(!hs_memory_take_spare(3 << 20));
    ck_assert_uint_eq(hoard, 5 << 20);
    ck_assert(hs_memory_take(3 << 20));
    ck_assert_uint_eq(hoard, 2 << 20);
    ck_assert(!hs_memory_take(3 << 20));
    ck_assert_uint_eq(hoard, 0);
    hs_memory_give(3 << 20);
    hs_memory_set_reclaimer(NULL, NULL);
    hs_memory_set_limit(SIZE_MAX);
    hs_model_free(model);
}

Suite *hs_budget_suite(void)
{
    return HS_SUITE("budget", a_variant_is_small_and_counted_and_all_comes_back,
                    the_least_recently_used_idle_variant_of_any_model_gives_way,
                    cached_variants_leave_most_of_the_budget_free,
                    the_reclaimer_comes_after_the_variants_and_for_as_long_as_it_helps);
}
