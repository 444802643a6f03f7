check_PROGRAMS += tests/unit/daemon/parts
TESTS += tests/unit/daemon/parts

tests_unit_daemon_parts_SOURCES = tests/unit/runner.c tests/unit/runner.h \
	tests/unit/daemon/parts.c tests/unit/daemon/parts.h tests/unit/daemon/body_test.c \
	tests/unit/daemon/config_test.c tests/unit/daemon/npy_test.c tests/unit/daemon/resources_test.c \
	tests/unit/daemon/cpu_sharing_test.c tests/unit/daemon/route_test.c tests/unit/daemon/scheduler_test.c
tests_unit_daemon_parts_CFLAGS = $(DAEMON_CFLAGS) $(CHECK_CFLAGS) -DHS_SOURCE_FOLDER='"$(abs_srcdir)"'
tests_unit_daemon_parts_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS)
tests_unit_daemon_parts_LDADD = $(DAEMON_LIBS) $(CHECK_LIBS)
