# A program of its own, so that the server does not link libcurl. All but main is a library, for the fuzzer.
PULL_CFLAGS = $(AM_CFLAGS) $(CURL_CFLAGS) $(GNUTLS_CFLAGS) $(JANSSON_CFLAGS)

pkglibexec_PROGRAMS = hotshape-pull
hotshape_pull_SOURCES = pull/main.c
hotshape_pull_CFLAGS = $(PULL_CFLAGS)
hotshape_pull_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS)
hotshape_pull_LDADD = pull/libpull.a daemon/libdaemon.a api/libapi.a $(ENGINE_LIBS) \
	$(CURL_LIBS) $(GNUTLS_LIBS) $(JANSSON_LIBS)

noinst_LIBRARIES += pull/libpull.a
pull_libpull_a_CFLAGS = $(PULL_CFLAGS)
pull_libpull_a_SOURCES = \
	pull/client.c pull/client.h pull/digest.c pull/digest.h pull/download.c pull/download.h \
	pull/environment.c pull/environment.h pull/folder.c pull/folder.h pull/hub.c pull/hub.h pull/listing.c \
	pull/listing.h pull/plan.c pull/plan.h pull/progress.c pull/progress.h pull/publish.c pull/publish.h \
	pull/record.c pull/record.h
