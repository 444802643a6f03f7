/* syntax_hints.h - says what text that is not JSON is, and what to do about it. Any thread may call these. */
#ifndef HS_API_SYNTAX_HINTS_H
#define HS_API_SYNTAX_HINTS_H

#include "hotshape/engine.h"

/* Adds advice to the message if the parser stopped, at text[position], on a comment, a trailing comma or
 * another habit from Python or JavaScript. */
void hs_advise_on_json(const char *text, size_t length, size_t position, hs_error *err);
/* Replaces the message if a request's body, which did not parse, is something else altogether. */
void hs_explain_body(const char *body, size_t length, hs_error *err);

#endif
