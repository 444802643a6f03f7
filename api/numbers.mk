api_libapi_a_SOURCES += \
	api/search.h api/tensor_text.h api/tensor_text_read.c api/tensor_text_write.c \
	api/number/bignum.c api/number/bignum.h api/number/digits.h api/number/float_format.h \
	api/number/nearest.c api/number/plain.c api/number/plain.h \
	api/number/numeral.c api/number/numeral.h api/number/powers.c api/number/powers.h \
	api/number/print.c api/number/print.h api/number/shortest.h
