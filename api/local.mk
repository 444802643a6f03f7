noinst_LIBRARIES += api/libapi.a

api_libapi_a_CFLAGS = $(AM_CFLAGS) $(JANSSON_CFLAGS)
api_libapi_a_SOURCES = \
	api/baked.c api/baked.h api/buffer.c api/buffer.h api/cursor.c api/cursor.h api/envelope.c \
	api/envelope.h api/json.c api/json.h api/metadata.c api/metadata.h api/names.c api/names.h \
	api/predict.h api/predict_read.c api/predict_write.c api/reply.c api/reply.h api/request.c \
	api/request.h api/response.c api/response.h api/route.c api/route.h api/tensor_list.c \
	api/tensor_list.h api/text.c api/text.h

include api/numbers.mk
