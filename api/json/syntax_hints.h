/* syntax_hints.h - explains text that is not valid JSON, and says how to correct it. Any thread may call
 * these. */
#ifndef HS_API_SYNTAX_HINTS_H
#define HS_API_SYNTAX_HINTS_H

#include "hotshape/engine.h"

/* Adds advice to the message if the parser stopped, at text[position], on a comment, a trailing comma or
 * another habit from Python or JavaScript. */
void hs_advise_on_json(const char *text, size_t length, size_t position, hs_error *err);
/* For a request body that did not parse, replaces the message if the body is not JSON at all. */
void hs_explain_body(const char *body, size_t length, hs_error *err);

#endif
