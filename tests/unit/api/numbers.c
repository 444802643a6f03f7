#include "tests/unit/api/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

hs_suite_maker *const hs_test_suites[] = {float_text_suite, list_text_suite, tensor_text_suite, NULL};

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

hs_status read_in_list(const char *element, hs_dtype dtype, void *value, hs_error *err)
{
    enum {
        MOST_BEFORE = 8,
        AFTER = 12,
        LONGEST = 1024
    };
    static const char filler[] =
        "1,      0,      1,      0,      1,      0,      1,      0,      1,      0,      1,0";
    const size_t before = random_bits() % MOST_BEFORE;
    uint64_t data[MOST_BEFORE + AFTER];
    char text[LONGEST + 2 * sizeof filler];
    size_t error_at;

    snprintf(text, sizeof text, "[%.*s%s,%s]", 2 * (int)before, "1,0,1,0,1,0,1,0,", element, filler);
    HS_TRY(read_text(text, &(hs_tensor){dtype, {1, {(int64_t)before + 1 + AFTER}}, data}, &error_at, err));
    memcpy(value, (char *)data + before * hs_dtype_size(dtype), hs_dtype_size(dtype));
    return HS_OK;
}

char *write_text(const hs_tensor *tensor, bool strict)
{
    char *text = malloc(hs_tensor_text_bound(tensor));

    *hs_tensor_text_write(tensor, strict, text) = '\0';
    return text;
}

uint64_t random_bits(void)
{
    static unsigned short state[3] = {1, 2, 3};
    const uint64_t high = (uint32_t)jrand48(state);

    return high << 32 | (uint32_t)jrand48(state);
}
