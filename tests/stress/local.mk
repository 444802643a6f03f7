check_PROGRAMS += tests/stress/hotshape

tests_stress_hotshape_SOURCES = daemon/main.c tests/stress/scarcity.c
tests_stress_hotshape_CFLAGS = $(DAEMON_CFLAGS)
tests_stress_hotshape_LDFLAGS = $(hotshape_LDFLAGS) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=posix_memalign,--wrap=mmap \
	-Wl,--wrap=strdup,--wrap=open_memstream,--wrap=fopen,--wrap=opendir,--wrap=scandir,--wrap=free
tests_stress_hotshape_LDADD = $(DAEMON_LIBS)
