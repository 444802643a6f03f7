/* names.h - finds a name in a table, or says which one was probably meant. Any thread may call it. */
#ifndef HS_API_NAMES_H
#define HS_API_NAMES_H

#include "api/signature.h"

/* An array whose elements each begin with their name, as a `const char *`. */
typedef struct hs_names {
    const char *kind; /* what messages call a row, such as "input" */
    const void *rows;
    size_t count, row_size;
    const hs_served_signature *inputs_of; /* the signature whose inputs the rows are, or NULL */
} hs_names;

#define HS_NAMES(word, table, length)                                                                        \
    ((hs_names){.kind = (word), .rows = (table), .count = (size_t)(length), .row_size = sizeof *(table)})
#define HS_INPUT_NAMES(signature)                                                                            \
    ((hs_names){.kind = "input",                                                                             \
                .rows = (signature)->inputs,                                                                 \
                .count = (size_t)(signature)->input_count,                                                   \
                .row_size = sizeof(hs_served_port),                                                          \
                .inputs_of = (signature)})
#define HS_OUTPUT_NAMES(signature) HS_NAMES("output", (signature)->outputs, (signature)->output_count)

/* Finds the first row with this name. Returns false if there is none. */
bool hs_names_have(hs_names names, const char *wanted, int *out_index);
/* Finds the first row with this name. If there is none, it fails with HS_INVALID, and the message suggests
 * the nearest name and lists the others. */
hs_status hs_names_find(hs_names names, const char *wanted, int *out_index, hs_error *err);

#endif
