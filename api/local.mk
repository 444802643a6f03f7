noinst_LIBRARIES += api/libapi.a

api_libapi_a_CFLAGS = $(AM_CFLAGS) $(JANSSON_CFLAGS) $(ZLIB_CFLAGS)
api_libapi_a_SOURCES = \
	api/attachments.c api/attachments.h api/json_load.c api/json_load.h api/memo.c api/memo.h \
	api/constant_inputs.c api/constant_inputs.h api/buffer.c api/buffer.h api/classes.c api/classes.h api/coding.c api/coding.h \
	api/control.c api/control.h api/cursor.c api/cursor.h api/description.c api/description.h \
	api/envelope.c api/envelope.h api/face.h api/json.c api/json.h api/metadata.c api/metadata.h \
	api/mistakes.c api/mistakes.h \
	api/names.c api/names.h api/predict.h api/predict_read.c api/predict_write.c api/reply.c api/reply.h \
	api/request.c api/request.h api/response.c api/response.h api/route.c api/route.h api/statistics.c \
	api/statistics.h api/tensor_list.c api/tensor_list.h api/text.c api/text.h

nodist_api_libapi_a_SOURCES = api/openapi_text.c
EXTRA_DIST += api/openapi.json api/openapi.yaml
CLEANFILES += api/openapi_text.c

api/openapi_text.c: api/openapi.json
	$(AM_V_GEN)$(MKDIR_P) api && { echo 'const unsigned char hs_openapi_text[] = {' && \
	od -An -v -tu1 $(srcdir)/api/openapi.json | $(SED) 's/[0-9][0-9]*/&,/g' && echo '0};'; } >$@

include api/numbers.mk
