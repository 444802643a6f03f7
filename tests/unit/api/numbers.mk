check_PROGRAMS += tests/unit/api/numbers
TESTS += tests/unit/api/numbers

tests_unit_api_numbers_SOURCES = tests/unit/runner.c tests/unit/runner.h \
	tests/unit/api/numbers.c tests/unit/api/numbers.h \
	tests/unit/api/float_text_test.c tests/unit/api/list_text_test.c tests/unit/api/tensor_text_test.c
tests_unit_api_numbers_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_api_numbers_LDADD = api/libapi.a $(ENGINE_LIBS) $(CHECK_LIBS)
