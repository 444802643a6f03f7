/* decoder.h - what the decoders of requests about texts share. A protocol is a table of its fields, and each
 * row names one of the readers here or one of its own.
 *
 * A field that is not in the table is refused, since it may be an option that would have changed the answer.
 *
 * Threads: any thread. */
#ifndef HS_API_TEXT_DECODER_H
#define HS_API_TEXT_DECODER_H

#include "api/base/names.h"
#include "api/json/view.h"
#include "api/request.h"

/* How the message about a list with no inputs ends. */
#define HS_EMPTY_LIST "the list is empty; send at least one"

typedef struct hs_text_decoder {
    hs_text_request *request;
    const hs_model_metadata *model;
    hs_error *err;
    hs_names fields;      /* at most 32 rows of hs_text_field */
    bool skips_unknown;   /* the protocol says that other fields are ignored */
    uint32_t seen;        /* a bit for each of the fields */
    hs_json_view inputs;  /* set by hs_keep_inputs */
    hs_json_view query;   /* set by hs_keep_query */
    hs_json_view setting; /* for a protocol's own use */
} hs_text_decoder;

/* The value is not null. */
typedef hs_status hs_field_reader(hs_text_decoder *decoder, hs_json_view value);

typedef struct hs_text_field {
    const char *name;
    hs_field_reader *read; /* NULL if the field cannot change the answer */
} hs_text_field;

#define HS_TEXT_FIELDS(table) HS_NAMES("field", table, HS_COUNT_OF(table))

/* The whole body (decoder.c) */

/* Does the work of a codec's `decode`. It checks that the model can take the action, reads the fields, and
 * calls `read_inputs`. */
hs_status hs_text_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                         hs_text_action action, hs_names fields, hs_status (*read_inputs)(hs_text_decoder *),
                         hs_error *err);
/* Reads an object's fields by the decoder's table. */
hs_field_reader hs_read_fields;
/* Whether a model of this task can take the action. Every text model takes HS_TEXT_TOKENIZE. */
bool hs_task_takes(hs_model_task task, hs_text_action action);
/* Fails, saying what the model does instead, unless it can take the action. */
hs_status hs_check_action(const hs_model_metadata *model, hs_text_action action, hs_error *err);
/* Finds the "model" of a body, and gives its NAME if it is ORG/NAME. The name is empty if there is none. */
hs_status hs_find_model_name(hs_request_body body, char out[HS_MAX_NAME + 1], hs_error *err);
/* Returns the NAME of ORG/NAME. Any other name is returned as it is. */
const char *hs_without_organisation(const char *name);

/* Fields (options.c) */

hs_field_reader hs_keep_inputs, hs_keep_query, hs_keep_setting, hs_check_model_field, hs_read_truncate,
    hs_read_truncation_direction, hs_read_normalize, hs_read_dimensions, hs_read_prompt_name, hs_read_top,
    hs_read_raw_scores, hs_read_return_text;

hs_status hs_read_boolean(hs_text_decoder *decoder, hs_json_view value, bool *out);
hs_status hs_read_positive(hs_text_decoder *decoder, hs_json_view value, size_t *out);
/* Finds a string among `choices`, whatever its case. A NULL in `choices` matches nothing. */
hs_status hs_read_keyword(hs_text_decoder *decoder, hs_json_view value, const char *const *choices,
                          size_t count, int *out_index);

/* Inputs (inputs.c) */

typedef hs_status hs_input_reader(hs_text_decoder *decoder, hs_json_view value, hs_text_input *out);

hs_input_reader hs_read_text_input; /* a string */
hs_input_reader hs_read_pair_input; /* a string, or a list of one or two */

/* Copies a string into the request. A terminator follows the copy. */
hs_status hs_read_utf8(hs_text_decoder *decoder, hs_json_view value, hs_utf8 *out);
/* Makes room for the inputs, unless there are none or too many. `key` is the protocol's name for them. */
hs_status hs_begin_inputs(hs_text_decoder *decoder, const char *key, size_t count);
/* Reads the decoder's `inputs` as one input. */
hs_status hs_read_one_input(hs_text_decoder *decoder, const char *key, hs_input_reader *read);
/* Reads the decoder's `inputs` as a list of inputs, or as one input if they are not a list. */
hs_status hs_read_inputs(hs_text_decoder *decoder, const char *key, hs_input_reader *read);
/* Reads the decoder's `inputs` as a text, a list of token ids, or a list of either. */
hs_status hs_read_texts_or_ids(hs_text_decoder *decoder, const char *key);
/* Makes a pair of the decoder's `query` and each text in the list that is its `inputs`. */
hs_status hs_read_passages(hs_text_decoder *decoder, const char *query_key, const char *key,
                           hs_input_reader *read);

#endif
