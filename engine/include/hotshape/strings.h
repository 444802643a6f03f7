/* strings.h - numbers for strings. A tensor of strings is an INT64 tensor of their numbers, so the engine
 * never holds text. Equal strings have equal numbers.
 *
 * Ownership: a table starts as {0}, or with only `base` set. It owns its copies, which count against the
 *            memory budget.
 * Threads:   any number may read a table that is no longer added to. */
#ifndef HOTSHAPE_STRINGS_H
#define HOTSHAPE_STRINGS_H

#include "hotshape/base.h"

/* Any bytes, NUL among them. One from a table is followed by a terminator. */
typedef struct hs_string {
    const char *bytes;
    size_t length;
} hs_string;

typedef struct hs_strings {
    const struct hs_strings *base; /* or NULL; its strings have the first numbers, and it must not grow */
    struct hs_string_store *store;
} hs_strings;

/* Returns false if the string has no number. */
bool hs_strings_find(const hs_strings *table, hs_string string, int64_t *out);
/* Gives the string's number, which is the next one if the string is new. */
hs_status hs_strings_add(hs_strings *table, hs_string string, int64_t *out, hs_error *err);
/* The empty string, if no string has this number. */
hs_string hs_strings_at(const hs_strings *table, int64_t number);
/* Those of the base included. */
size_t hs_strings_count(const hs_strings *table);
size_t hs_strings_own_count(const hs_strings *table);
/* The memory that the table itself holds. */
size_t hs_strings_bytes(const hs_strings *table);
void hs_strings_free(hs_strings *table);

#endif
