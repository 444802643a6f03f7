daemon_libdaemon_a_SOURCES += %D%/tokenizer.h
if HAVE_TEXT
daemon_libdaemon_a_SOURCES += \
	%D%/added_tokens.c %D%/added_tokens.h %D%/bpe.c %D%/builder.c %D%/builder.h %D%/classes.c \
	%D%/classes.h %D%/decoder.c %D%/decoder.h %D%/encode.c %D%/files.c %D%/files.h %D%/model.c %D%/model.h \
	%D%/normal_forms.c %D%/normalizer.c %D%/parts.h %D%/pattern.c %D%/pattern.h %D%/piece.c %D%/piece.h \
	%D%/post_processor.c %D%/post_processor.h %D%/pre_tokenizer.c %D%/precompiled.c %D%/regex.c \
	%D%/regex_syntax.c %D%/run.c %D%/run.h %D%/steps.h %D%/tables.c %D%/tables.h %D%/tokenizer.c \
	%D%/transformers.c %D%/unicode.c %D%/unicode.h %D%/unicode_table.inc %D%/unigram.c %D%/vocabulary.c \
	%D%/vocabulary.h
endif
