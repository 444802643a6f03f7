daemon_libdaemon_a_SOURCES += \
	daemon/pipelines/image/detection.c daemon/pipelines/image/finish.c daemon/pipelines/image/framing.c \
	daemon/pipelines/image/framing.h daemon/pipelines/image/image_model.c daemon/pipelines/image/image_model.h \
	daemon/pipelines/image/outputs.c daemon/pipelines/image/prepare.c daemon/pipelines/image/recipe.c \
	daemon/pipelines/image/recipe.h daemon/pipelines/image/steps.h daemon/pipelines/image/timm.c \
	daemon/pipelines/image/transformers.c daemon/pipelines/image/ultralytics.c \
	daemon/pipelines/image/formats/photo_file.h

if HAVE_IMAGES
daemon_libdaemon_a_SOURCES += \
	daemon/pipelines/image/formats/exif.c daemon/pipelines/image/formats/formats.h \
	daemon/pipelines/image/formats/jpeg.c daemon/pipelines/image/formats/photo_file.c \
	daemon/pipelines/image/formats/png.c daemon/pipelines/image/formats/webp.c
else
daemon_libdaemon_a_SOURCES += daemon/pipelines/image/formats/no_libraries.c
endif
