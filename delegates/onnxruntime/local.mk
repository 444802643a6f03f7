if HAVE_ONNXRUNTIME
delegate_PROGRAMS += delegates/onnxruntime.so
delegates_onnxruntime_so_SOURCES = \
	delegates/onnxruntime/library.c delegates/onnxruntime/library.h delegates/onnxruntime/math_ops.c \
	delegates/onnxruntime/module.c delegates/onnxruntime/move_ops.c delegates/onnxruntime/program.c \
	delegates/onnxruntime/program.h delegates/onnxruntime/provider.c delegates/onnxruntime/translate.c \
	delegates/onnxruntime/translate.h delegates/onnxruntime/window_ops.c delegates/onnxruntime/writer.c \
	delegates/onnxruntime/writer.h
delegates_onnxruntime_so_CFLAGS = $(AM_CFLAGS) $(ONNXRUNTIME_CFLAGS) -fPIC -fvisibility=hidden
delegates_onnxruntime_so_LDFLAGS = $(AM_LDFLAGS) -shared
endif
