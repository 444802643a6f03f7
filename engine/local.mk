# Whatever uses the engine links $(ENGINE_LIBS), with $(OPENMP_CFLAGS) among its linker flags.
ENGINE_LIBS = engine/libengine.a
noinst_LIBRARIES += engine/libengine.a

engine_libengine_a_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
engine_libengine_a_SOURCES = \
	engine/include/hotshape/base.h engine/include/hotshape/engine.h engine/include/hotshape/types.h \
	engine/base/clock.c engine/base/dtype.c engine/base/error.c engine/base/shape.c
