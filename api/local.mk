noinst_LIBRARIES += api/libapi.a

api_libapi_a_CFLAGS = $(AM_CFLAGS) $(JANSSON_CFLAGS)
api_libapi_a_SOURCES = \
	api/buffer.c api/buffer.h api/envelope.c api/envelope.h api/json.c api/json.h api/metadata.c \
	api/metadata.h api/names.c api/names.h api/reply.c api/reply.h api/request.c api/request.h \
	api/response.c api/response.h api/route.c api/route.h api/tensor_list.c api/tensor_list.h api/text.c \
	api/text.h

include api/numbers.mk
