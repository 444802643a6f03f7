daemon_libdaemon_a_SOURCES += \
	daemon/pipelines/text/backend.h daemon/pipelines/text/entities.c daemon/pipelines/text/entities.h \
	daemon/pipelines/text/packed.c \
	daemon/pipelines/text/padded.c daemon/pipelines/text/pooling.c daemon/pipelines/text/pooling.h \
	daemon/pipelines/text/prepare.c daemon/pipelines/text/recipe.c daemon/pipelines/text/recipe.h \
	daemon/pipelines/text/stages.c daemon/pipelines/text/stages.h daemon/pipelines/text/text_model.c \
	daemon/pipelines/text/text_model.h daemon/pipelines/text/work.c daemon/pipelines/text/work.h

if !HAVE_TEXT
daemon_libdaemon_a_SOURCES += daemon/pipelines/text/no_tokenizer.c
endif
