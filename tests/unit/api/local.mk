check_PROGRAMS += tests/unit/api/wire
TESTS += tests/unit/api/wire

tests_unit_api_wire_SOURCES = tests/unit/runner.c tests/unit/runner.h tests/unit/api/wire.c tests/unit/api/wire.h \
	tests/unit/api/predict_test.c tests/unit/api/request_test.c tests/unit/api/text_test.c
tests_unit_api_wire_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS) $(JANSSON_CFLAGS)
tests_unit_api_wire_LDADD = api/libapi.a $(ENGINE_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS) $(CHECK_LIBS)

include tests/unit/api/numbers.mk
