/* text.h - text that came from a client or a file, and so may hold anything. Any thread may call these. */
#ifndef HS_API_TEXT_H
#define HS_API_TEXT_H

#include "hotshape/base.h"

/* Returns the length of the UTF-8 character at the start of a terminated string, or 0 if it is malformed. */
size_t hs_utf8_length(const char *text);
/* Fails unless the text is UTF-8. It may hold NUL, and a terminator follows it. */
hs_status hs_utf8_check(const char *text, size_t length, hs_error *err);
/* Writes a code point, and returns where it ends. */
char *hs_utf8_put(uint32_t code, char *out);
/* Steps over a well-formed character, and returns its code point. */
uint32_t hs_utf8_next(const char **text);
/* Counts the code points of UTF-8. */
size_t hs_utf8_count(const char *text, size_t length);
/* Returns the length of the first UTF-8 character, or 0 if it is malformed or a control character. */
size_t hs_printable_length(const char *text);

/* Whether these bytes are all ASCII that a JSON string can hold without escapes. */
bool hs_needs_no_escape(const char *text, size_t length);

/* Steps over a UTF-8 byte-order mark. Refuses UTF-16, which some Windows tools write. */
hs_status hs_text_skip_mark(const char **text, size_t *length, hs_error *err);

/* Puts the line and column of text[offset] before the message. Returns the error's status. */
hs_status hs_error_locate(hs_error *err, const char *text, size_t offset);

/* Reads text that is only decimal digits, up to INT64_MAX. */
bool hs_parse_decimal(const char *text, int64_t *out);
/* Reads the digits at *cursor and steps over them. */
bool hs_scan_decimal(const char **cursor, int64_t *out);

#endif
