/* numbers.h - what the tests of tensor text share. Text is always held in a block of exactly the size that
 * the interface promises to stay within, so that ASan sees any step past it. */
#ifndef HS_TESTS_API_NUMBERS_H
#define HS_TESTS_API_NUMBERS_H

#include "api/json/tensor_text.h"
#include "tests/unit/runner.h"

hs_status read_text(const char *text, const hs_tensor *tensor, size_t *error_at, hs_error *err);
/* Reads one element from among others, in a list that is long enough for the fast path. */
hs_status read_in_list(const char *element, hs_dtype dtype, void *value, hs_error *err);
/* The caller frees the string. */
char *write_text(const hs_tensor *tensor, bool strict);
/* The same sequence in every run. */
uint64_t random_bits(void);

hs_suite_maker float_text_suite, list_text_suite, tensor_text_suite;

#endif
