/* cursor.h - steps through JSON text, for a reader that knows what should come next.
 *
 * Ownership: a cursor borrows its text, which needs no terminator.
 * Threads:   one thread at a time. */
#ifndef HS_API_CURSOR_H
#define HS_API_CURSOR_H

#include "api/json/json.h"

/* Every call first skips white space. A call that fails leaves `at` on the fault. */
typedef struct hs_cursor {
    const char *at, *end;
} hs_cursor;

/* Returns the next character, or NUL at the end of the text. */
char hs_cursor_peek(hs_cursor *cursor);
/* Steps over `token` if that is next. */
bool hs_cursor_take(hs_cursor *cursor, const char *token);
/* Reads a string that has no NUL in it, and gives a new reference to it. */
hs_status hs_cursor_take_string(hs_cursor *cursor, const char *wanted, json_t **out, hs_error *err);
/* Fails with "expected WANTED, but found ...". */
hs_status hs_cursor_mismatch(hs_cursor *cursor, const char *wanted, hs_error *err);

/* Counts the opening brackets that come next. It neither moves the caller's cursor nor checks the syntax. */
size_t hs_cursor_count_opening_brackets(hs_cursor cursor);
/* Counts the elements of the array that the cursor has just entered. It does not check the syntax. */
size_t hs_cursor_count_elements(hs_cursor cursor);

#endif
