#include "tests/unit/daemon/parts.h"

hs_suite_maker *const hs_test_suites[] = {
    hs_body_suite,      hs_config_suite, hs_cpu_sharing_suite, hs_npy_suite,
    hs_resources_suite, hs_route_suite,  hs_scheduler_suite,   NULL};
