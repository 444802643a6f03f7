#include "tests/unit/engine/support.h"

hs_suite_maker *const hs_test_suites[] = {
    hs_base_suite,
    hs_graph_suite,
    hs_kernel_suite,
    hs_product_suite,
    hs_convolution_suite,
    hs_block_suite,
    hs_quantized_kernel_suite,
    hs_pass_suite,
    hs_arena_suite,
    hs_onnx_suite,
    hs_pte_suite,
    hs_variant_suite,
    hs_delegate_suite,
    hs_composite_suite,
    hs_narrow_suite,
    hs_operators_suite,
    hs_budget_suite,
    hs_cancel_suite,
    hs_bytewise_suite,
    NULL,
};
