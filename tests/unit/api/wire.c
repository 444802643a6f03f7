#include "tests/unit/api/wire.h"

hs_suite_maker *const hs_test_suites[] = {hs_predict_suite, hs_request_suite, hs_text_suite, NULL};
