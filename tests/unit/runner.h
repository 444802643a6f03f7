/* runner.h - the main function of every unit test program. Each program defines hs_test_suites. */
#ifndef HS_TESTS_RUNNER_H
#define HS_TESTS_RUNNER_H

#include <check.h>

#ifndef HS_SOURCE_FOLDER
#define HS_SOURCE_FOLDER "."
#endif
#define HS_DEMO_MODEL HS_SOURCE_FOLDER "/conf/models/digits/model.onnx"

typedef Suite *hs_suite_maker(void);

/* NULL ends the list. */
extern hs_suite_maker *const hs_test_suites[];

#endif
