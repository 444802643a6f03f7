check_PROGRAMS += tests/tokenizer/driver
tests_tokenizer_driver_SOURCES = tests/tokenizer/driver.c
tests_tokenizer_driver_CFLAGS = $(DAEMON_CFLAGS)
tests_tokenizer_driver_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS)
tests_tokenizer_driver_LDADD = $(DAEMON_LIBS)
