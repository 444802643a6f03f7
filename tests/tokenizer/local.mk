if HAVE_TEXT
check_PROGRAMS += tests/tokenizer/driver
tests_tokenizer_driver_SOURCES = tests/tokenizer/driver.c
tests_tokenizer_driver_CFLAGS = $(DAEMON_CFLAGS)
tests_tokenizer_driver_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS)
tests_tokenizer_driver_LDADD = $(DAEMON_LIBS)
endif

EXTRA_DIST += %D%/__init__.py %D%/auto.py %D%/driver.py %D%/library.py %D%/parts.py %D%/test_agreement.py \
	%D%/test_folders.py %D%/test_limits.py %D%/texts.py %D%/unicode_table.py %D%/zoo.py
