/* wire.h - the suites that test the wire formats, apart from the numbers. */
#ifndef HS_TESTS_WIRE_H
#define HS_TESTS_WIRE_H

#include "tests/unit/runner.h"

hs_suite_maker hs_predict_suite, hs_request_suite, hs_text_suite;

#endif
