/* parts.h - the suites that test those parts of the daemon that need no socket. */
#ifndef HS_TESTS_PARTS_H
#define HS_TESTS_PARTS_H

#include "tests/unit/runner.h"

hs_suite_maker hs_body_suite, hs_config_suite, hs_cpu_sharing_suite, hs_npy_suite, hs_resources_suite,
    hs_route_suite, hs_scheduler_suite;

#endif
