/* string_text.h - JSON strings, to and from tensors of their numbers (hotshape/strings.h).
 *
 * Threads: any thread, with a table and a cursor of its own. */
#ifndef HS_API_STRING_TEXT_H
#define HS_API_STRING_TEXT_H

#include "api/json/cursor.h"

/* Steps over a string, which may hold NUL and has no terminator. It lies in the cursor's text if it is plain,
 * and otherwise in `scratch`, until that is next used. */
hs_status hs_string_text_take(hs_cursor *cursor, const char *wanted, hs_buffer *scratch, hs_string *out,
                              hs_error *err);
/* Steps over strings that are nested as the tensor's shape is, and adds the new ones to `table`. */
hs_status hs_string_text_read_nested(hs_cursor *cursor, const hs_tensor *tensor, hs_strings *table,
                                     hs_error *err);
/* As hs_tensor_text_read, for strings. The cursor must hold nothing else. */
hs_status hs_string_text_read(hs_cursor *cursor, const hs_tensor *tensor, hs_strings *table, hs_error *err);

/* Appends the strings, with commas between them and no brackets. Fails if one is not UTF-8. */
hs_status hs_string_text_write(hs_buffer *out, const hs_tensor *tensor, const hs_strings *table,
                               hs_error *err);

#endif
