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

include delegates/vulkan/local.mk
