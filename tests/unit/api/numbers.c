#include "tests/unit/api/numbers.h"

#include <stdlib.h>
#include <string.h>

hs_suite_maker *const hs_test_suites[] = {float_text_suite, tensor_text_suite, NULL};

hs_status read_text(const char *text, const hs_tensor *tensor, size_t *error_at, hs_error *err)
{
    const size_t length = strlen(text);
    char *unterminated = malloc(HS_MAX(length, 1));

    for (size_t i = 0; i < length; i++)
        unterminated[i] = text[i];

    const hs_status status = hs_tensor_text_read(unterminated, length, tensor, error_at, err);

    free(unterminated);
    return status;
}

char *write_text(const hs_tensor *tensor, bool strict)
{
    char *text = malloc(hs_tensor_text_bound(tensor));

    *hs_tensor_text_write(tensor, strict, text) = '\0';
    return text;
}
