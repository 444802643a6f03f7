daemon_libdaemon_a_SOURCES += %D%/grpc.h %D%/reader.c %D%/reader.h %D%/status.c %D%/status.h
if HAVE_GRPC
daemon_libdaemon_a_SOURCES += %D%/answers.c %D%/call.c %D%/connection.c %D%/grpc.c %D%/session.c %D%/state.h
else
daemon_libdaemon_a_SOURCES += %D%/no_nghttp2.c
endif
