/* cursor.h - steps through JSON text, for a reader that knows what should come next.
 *
 * Ownership: a cursor borrows its text, which needs no terminator.
 * Threads:   one at a time. */
#ifndef HS_API_CURSOR_H
#define HS_API_CURSOR_H

#include "api/json/json.h"

/* Every call first skips white space. One that fails leaves `at` on the fault. */
typedef struct hs_cursor {
    const char *at, *end;
} hs_cursor;

/* NUL at the end. */
char hs_cursor_peek(hs_cursor *cursor);
/* Steps over `token` if that is next. */
bool hs_cursor_take(hs_cursor *cursor, const char *token);
/* Gives a new reference to a string that has no NUL in it. */
hs_status hs_cursor_take_string(hs_cursor *cursor, const char *wanted, json_t **out, hs_error *err);
/* Fails with "expected WANTED, but found ...". */
hs_status hs_cursor_mismatch(hs_cursor *cursor, const char *wanted, hs_error *err);

/* These look ahead, and do not judge the syntax. */
size_t hs_cursor_count_opening_brackets(hs_cursor cursor);
size_t hs_cursor_count_elements(hs_cursor cursor); /* of the array that it is just inside */

/* From just after an opening quote to just after the closing one, or to `end`. */
const char *hs_string_end(const char *at, const char *end);

#endif
