#include "tests/unit/runner.h"

#include <stdlib.h>

int main(void)
{
    SRunner *runner = srunner_create(NULL);

    /* Check's own 4 s would make a busy machine fail tests that are not about time. */
    setenv("CK_DEFAULT_TIMEOUT", "300", 0);
    for (hs_suite_maker *const *make = hs_test_suites; *make; make++)
        srunner_add_suite(runner, (*make)());
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);

    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
