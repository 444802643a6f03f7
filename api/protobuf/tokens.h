/* tokens.h - the words, numbers and strings of Protocol Buffers' text format.
 *
 * Every call first skips white space and comments. A call that fails leaves the cursor on the fault. */
#ifndef HS_API_PROTOBUF_TOKENS_H
#define HS_API_PROTOBUF_TOKENS_H

#include "api/json/cursor.h"
#include "api/protobuf/schema.h"

/* A name or a number. */
typedef struct hs_pb_word {
    char text[128];
    const char *start;
} hs_pb_word;

/* Returns the next character, or EOF. */
int hs_pb_peek(hs_cursor *text);
/* Steps over `mark` if that is next. */
bool hs_pb_take(hs_cursor *text, char mark);
/* The word is empty if something else is next. */
hs_pb_word hs_pb_take_word(hs_cursor *text);
/* Reads a value that is not a message, and gives a new reference. */
hs_status hs_pb_take_scalar(hs_cursor *text, const hs_pb_member *member, json_t **out, hs_error *err);
/* Fails with "expected WANTED, but found ...". */
hs_status hs_pb_mismatch(hs_cursor *text, const char *wanted, hs_error *err);

#endif
