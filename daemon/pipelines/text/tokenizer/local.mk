daemon_libdaemon_a_SOURCES += daemon/pipelines/text/tokenizer/tokenizer.h
