check_PROGRAMS += tests/triton_configs/driver
tests_triton_configs_driver_SOURCES = tests/triton_configs/driver.c
tests_triton_configs_driver_CFLAGS = $(DAEMON_CFLAGS)
tests_triton_configs_driver_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS)
tests_triton_configs_driver_LDADD = $(DAEMON_LIBS)

EXTRA_DIST += %D%/__init__.py %D%/configs.py %D%/test_flags.py %D%/test_repository.py %D%/test_text_format.py
