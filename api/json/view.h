/* view.h - reads JSON where it lies. Nothing here allocates, so a body of any size or form costs no memory
 * until a reader keeps part of it.
 *
 * hs_json_view_open checks the syntax once. Whether a string is valid UTF-8 is checked when it is read, so
 * that the reader can say which one is not.
 *
 * Ownership: a view borrows its text, which needs no terminator.
 * Threads:   any thread. */
#ifndef HS_API_VIEW_H
#define HS_API_VIEW_H

#include "api/json/cursor.h"

/* The text of one value. {0} is a value that is absent. */
typedef struct hs_json_view {
    const char *at, *end;
} hs_json_view;

typedef enum hs_json_kind {
    HS_JSON_NOTHING, /* absent or null */
    HS_JSON_BOOLEAN,
    HS_JSON_NUMBER,
    HS_JSON_STRING,
    HS_JSON_LIST,
    HS_JSON_OBJECT,
} hs_json_kind;

/* Checks that the text is one value, after any byte-order mark. Messages give the line and column. */
hs_status hs_json_view_open(const char *text, size_t length, int max_depth, hs_json_view *out, hs_error *err);
/* Checks the string whose opening quote the cursor is on, and steps over it. */
hs_status hs_json_view_take_string(hs_cursor *cursor, hs_json_view *out, hs_error *err);
hs_json_kind hs_json_view_kind(hs_json_view value);
/* Fails with "expected WANTED, but found ...". */
hs_status hs_json_view_mismatch(hs_json_view found, const char *wanted, hs_error *err);

/* Returns a cursor before the first item of a list or an object. */
hs_cursor hs_json_view_enter(hs_json_view container);
/* Steps over the next item, or returns false. In an object, keys and values are items by turns. */
bool hs_json_view_next(hs_cursor *items, hs_json_view *out);
/* Returns a list's first item, which is absent if the list is empty. */
hs_json_view hs_json_view_first(hs_json_view list);
size_t hs_json_view_count(hs_json_view list);
/* Returns the first value that has this key, or an absent one. */
hs_json_view hs_json_view_field(hs_json_view object, const char *key);

/* Writes a string's text, which may hold NUL, and a terminator. `out` has room for as many bytes as the view
 * has. Fails on what is not UTF-8. */
hs_status hs_json_view_string(hs_json_view string, char *out, size_t *out_length, hs_error *err);
/* Reads a string that has no NUL and fits in `size` bytes with its terminator. `size` is at most 256. */
bool hs_json_view_name(hs_json_view value, char *out, size_t size);
/* Reads a whole number that is not negative. It accepts 3.0 as 3. */
bool hs_json_view_size(hs_json_view value, int64_t *out);

#endif
