/* environment.h - the variables and the token file that huggingface_hub reads, with the same meanings.
 *
 * Ownership: the strings that are pointers belong to the environment. */
#ifndef HS_PULL_ENVIRONMENT_H
#define HS_PULL_ENVIRONMENT_H

#include "daemon/system/files.h"

typedef struct hs_hub_options {
    hs_path endpoint;                /* with no slash at its end */
    char token[4096];                /* empty if there is none */
    const char *token_source;        /* what messages say in the token's place */
    const char *ca_file, *ca_folder; /* NULL for the system's */
    long stall_seconds;
} hs_hub_options;

/* It also respells HTTP_PROXY in the environment, since libcurl reads that one only in lower case. */
hs_status hs_hub_options_read(hs_hub_options *out, hs_error *err);

#endif
