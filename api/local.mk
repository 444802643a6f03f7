noinst_LIBRARIES += api/libapi.a

api_libapi_a_CFLAGS = $(AM_CFLAGS) $(JANSSON_CFLAGS) $(ZLIB_CFLAGS)
api_libapi_a_SOURCES = \
	api/base/buffer.c api/base/buffer.h api/base/compression.c api/base/compression.h api/base/names.c \
	api/base/names.h api/base/tensor_list.c api/base/tensor_list.h api/base/text.c api/base/text.h \
	api/codec.h api/constant_inputs.c api/constant_inputs.h api/message.c api/message.h api/model_metadata.h \
	api/sequence_mark.c api/sequence_mark.h \
	api/request.c api/request.h api/signature.h api/task.c api/task.h api/text_request.c \
	api/text_request.h \
	api/json/cursor.c api/json/cursor.h api/json/envelope.c api/json/envelope.h api/json/json.c \
	api/json/json.h api/json/json_load.c api/json/json_load.h api/json/memo.c api/json/memo.h \
	api/json/search.h api/json/string_text.c api/json/string_text.h \
	api/json/syntax_hints.c api/json/syntax_hints.h api/json/tensor_text.h \
	api/json/tensor_text_read.c api/json/tensor_text_write.c api/json/view.c api/json/view.h \
	api/json/number/bignum.c api/json/number/bignum.h api/json/number/digits.h \
	api/json/number/float_format.h api/json/number/nearest.c api/json/number/numeral.c \
	api/json/number/numeral.h api/json/number/plain.c api/json/number/plain.h api/json/number/powers.c \
	api/json/number/powers.h api/json/number/print.c api/json/number/print.h api/json/number/shortest.h \
	api/oip/classification.c api/oip/classification.h api/oip/codec.h api/oip/decode.c api/oip/description.c \
	api/oip/description.h api/oip/encode.c api/oip/metadata.c api/oip/metadata.h \
	api/oip/repository_requests.c api/oip/repository_requests.h api/oip/statistics.c api/oip/statistics.h \
	api/oip/answered.c api/oip/answered.h api/oip/ports.c api/oip/ports.h \
	api/oip/photos.c api/oip/task.c api/oip/task.h \
	api/oip/bytes.c api/oip/bytes.h api/oip/text.c \
	api/grpc/answers.c api/grpc/answers.h api/grpc/codec.h api/grpc/contents.c api/grpc/contents.h \
	api/grpc/decode.c api/grpc/encode.c api/grpc/fields.c api/grpc/fields.h \
	api/protobuf/schema.h api/protobuf/text_format.c api/protobuf/tokens.c api/protobuf/tokens.h \
	api/protobuf/writer.c api/protobuf/writer.h api/triton/schema.c api/triton/schema.h \
	api/cohere/codec.c api/cohere/codec.h api/huggingface/codec.h api/huggingface/decode.c \
	api/huggingface/encode.c api/openai/codec.c api/openai/codec.h api/tei/codec.c api/tei/codec.h \
	api/tei/info.c api/text/decoder.c api/text/decoder.h api/text/encoder.c api/text/encoder.h \
	api/text/inputs.c api/text/options.c \
	api/v1/codec.h api/v1/decode.c api/v1/encode.c api/v1/metadata.c api/v1/metadata.h \
	api/v1/values.c api/v1/values.h api/v1/photos.c api/v1/photos.h \
	api/huggingface/photos.c api/image/photos.h api/image/read.c api/image/write.c api/image_request.c \
	api/image_request.h

nodist_api_libapi_a_SOURCES = api/openapi_text.c
EXTRA_DIST += api/openapi.json api/openapi.yaml
CLEANFILES += api/openapi_text.c

api/openapi_text.c: api/openapi.json
	$(AM_V_GEN)$(MKDIR_P) api && { echo 'const unsigned char hs_openapi_text[] = {' && \
	od -An -v -tu1 $(srcdir)/api/openapi.json | $(SED) 's/[0-9][0-9]*/&,/g' && echo '0};'; } >$@
