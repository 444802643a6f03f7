# A module is linked as a program with -shared, which keeps libtool and its wrappers out of the build.
if HAVE_DNNL
delegate_PROGRAMS += delegates/dnnl.so
delegates_dnnl_so_SOURCES = \
	delegates/dnnl/compat.c delegates/dnnl/compat.h delegates/dnnl/module.c \
	delegates/dnnl/problem.c delegates/dnnl/problem.h delegates/dnnl/program.c delegates/dnnl/program.h \
	delegates/dnnl/weights.c delegates/dnnl/weights.h
delegates_dnnl_so_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) $(DNNL_CFLAGS) -fPIC -fvisibility=hidden
delegates_dnnl_so_LDFLAGS = $(AM_LDFLAGS) -shared
delegates_dnnl_so_LDADD = $(DNNL_LIBS)
endif

include delegates/onnxruntime/local.mk
include delegates/vulkan/local.mk

# What a delegate that is built elsewhere needs.
pkginclude_HEADERS = engine/include/hotshape/delegate.h engine/include/hotshape/types.h
exampledir = $(docdir)/examples
dist_example_DATA = delegates/example/example.c
pkgconfigdir = $(libdir)/pkgconfig
nodist_pkgconfig_DATA = delegates/hotshape-delegate.pc

EXTRA_DIST += delegates/hotshape-delegate.pc.in
CLEANFILES += delegates/hotshape-delegate.pc

delegates/hotshape-delegate.pc: delegates/hotshape-delegate.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) delegates && \
	$(SED) -e 's|@prefix[@]|$(prefix)|; s|@includedir[@]|$(includedir)|' \
		-e 's|@delegatedir[@]|$(delegatedir)|; s|@VERSION[@]|$(VERSION)|' \
		$(srcdir)/delegates/hotshape-delegate.pc.in >$@

# Even with no delegate of our own.
installdirs-local install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(delegatedir)"
