/* support.h - seeded data, and models made in code, for the engine's tests. */
#ifndef HS_TESTS_ENGINE_SUPPORT_H
#define HS_TESTS_ENGINE_SUPPORT_H

#include "engine/ir/builder.h"
#include "engine/runtime/model.h"
#include "tests/unit/runner.h"

hs_suite_maker hs_arena_suite, hs_base_suite, hs_budget_suite, hs_cancel_suite, hs_composite_suite,
    hs_operators_suite, hs_delegate_suite, hs_graph_suite, hs_kernel_suite, hs_narrow_suite, hs_onnx_suite,
    hs_pass_suite, hs_pte_suite, hs_quantized_kernel_suite, hs_variant_suite;
hs_suite_maker hs_block_suite, hs_bytewise_suite, hs_product_suite, hs_convolution_suite;

/* A suite of the tests in a list that NULL ends. */
Suite *hs_suite_of(const char *name, const TTest *const *tests);
#define HS_SUITE(name, ...) hs_suite_of(name, (const TTest *const[]){__VA_ARGS__, NULL})

#define SHAPE(...) ((hs_shape){HS_COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* These use a variable `err`. */
#define ASSERT_OK(call) ck_assert_msg((call) == HS_OK, "%s", err.message)
#define ASSERT_FAILS(call, code, text)                                                                       \
    do {                                                                                                     \
        ck_assert_int_eq(call, code);                                                                        \
        ck_assert_msg(strstr(err.message, text), "\"%s\" is not in: %s", text, err.message);                 \
    } while (0)

/* One seeded stream for each thread. */
size_t hs_random_below(size_t limit);
#define PICK(...) ((int64_t[]){__VA_ARGS__})[hs_random_below(HS_COUNT_OF(((int64_t[]){__VA_ARGS__})))]
/* Floats are from -2 to 2; integers take any value. */
void hs_fill_randomly(const hs_tensor *tensor);
hs_value *hs_random_weights(hs_builder *b, hs_shape shape);

/* Integers must be equal, and floats within `tolerance` of the largest finite magnitude expected. */
void hs_assert_close(const hs_tensor *actual, const hs_tensor *expected, double tolerance, const char *what);

/* An FP32 model with one input "x", whose first dim is dynamic if it is HS_UNKNOWN. */
enum {
    HS_MOST_TEST_OUTPUTS = 8
};

typedef struct hs_test_model {
    hs_shape input;
    int output_count;
    void (*build)(hs_builder *b, hs_value *x, hs_value **outputs);
} hs_test_model;

hs_model_options hs_test_options(int threads);
/* Its weights are the same each time. */
hs_model *hs_make_model(const hs_test_model *recipe, const hs_model_options *options);
hs_status hs_test_list(hs_model *model, hs_shape shape, hs_error *err);
hs_status hs_try_model(const hs_test_model *recipe, const hs_model_options *options, hs_model **out,
                       hs_error *err);

/* Convolutions, pooling, attention and layer norm: nearly every fast kernel. Its input is [n, 8, 24, 24]. */
extern const hs_test_model hs_mixed_model;
/* NonZero, then a loop with an If and a stack. Its input is a vector. */
extern const hs_test_model hs_late_model;

/* A variant with a workspace, a seeded input, and buffers for its outputs. */
typedef struct hs_test_run {
    hs_variant *variant;
    hs_workspace *workspace;
    hs_tensor input, outputs[HS_MOST_TEST_OUTPUTS];
    void *buffers[HS_MOST_TEST_OUTPUTS];
    hs_run_args args;
} hs_test_run;

void hs_test_run_start(hs_test_run *test_run, hs_model *model, hs_shape shape);
void hs_test_run_execute(hs_test_run *test_run);
void hs_test_run_end(hs_test_run *test_run);
/* Compares the outputs with those of the model's graph, specialised with no other pass and run on the
 * reference kernels. */
void hs_test_run_check(const hs_test_run *test_run, const hs_test_model *recipe);

/* "Conv+bias Relu@mock", in static storage. Views are left out, and so is the name of the engine. */
const char *hs_placement_text(const hs_variant *variant);

#endif
