noinst_PROGRAMS = tests/fuzz/fuzz

tests_fuzz_fuzz_SOURCES = tests/fuzz/files.c tests/fuzz/fuzz.c tests/fuzz/fuzz.h tests/fuzz/mutators.c \
	tests/fuzz/pull.c tests/fuzz/requests.c tests/fuzz/text_folders.c tests/fuzz/text_protocols.c \
	tests/fuzz/photos.c tests/fuzz/sequences.c tests/fuzz/tokenizers.c
tests_fuzz_fuzz_CFLAGS = $(DAEMON_CFLAGS) $(CURL_CFLAGS) -fno-sanitize=fuzzer-no-link
tests_fuzz_fuzz_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS) -fsanitize=fuzzer -Wl,--wrap=malloc,--wrap=posix_memalign
tests_fuzz_fuzz_LDADD = pull/libpull.a $(DAEMON_LIBS) $(CURL_LIBS)
