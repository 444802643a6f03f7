/* listing.h - what the hub says of a repository: its commit, and each file's size and hash. It is all
 * untrusted, and nothing here touches the network or the disk.
 *
 * Ownership: a listing is a JSON object from each file's path to its entry, and is the caller's. */
#ifndef HS_PULL_LISTING_H
#define HS_PULL_LISTING_H

#include "api/json/json.h"

enum {
    HS_MAX_LISTED_FILES = 100000,
    HS_MAX_REMOTE_PATH = 511,
    HS_SHA1_DIGITS = 40,
    HS_SHA256_DIGITS = 64,
};

/* In lower-case hexadecimal. A file in Git LFS has the SHA-256 of its content. Commits and other files have
 * Git's own SHA-1. */
typedef struct hs_hash_text {
    char text[HS_SHA256_DIGITS + 1];
} hs_hash_text;

typedef struct hs_remote_file {
    char source[HS_MAX_REMOTE_PATH + 1]; /* in the repository */
    char path[HS_MAX_REMOTE_PATH + 1];   /* in the model's folder */
    uint64_t size;
    hs_hash_text hash;
} hs_remote_file;

/* ORG/NAME, or NAME alone, as the oldest repositories are called. */
bool hs_is_repository_name(const char *text);
/* Whether it is relative and printable, and none of its parts is empty or starts with a dot. */
bool hs_is_plain_path(const char *text);
/* `text` may be NULL. */
bool hs_hash_text_read(const char *text, hs_hash_text *out);

/* Parses JSON that may start with a byte-order mark. */
hs_status hs_parse_document(const hs_buffer *text, json_t **out, hs_error *err);
/* Reads the hub's description of a revision. */
hs_status hs_commit_read(const json_t *description, hs_hash_text *out, hs_error *err);
/* Adds one page of the hub's tree. A file whose path is not plain is left out, so it can never be chosen. */
hs_status hs_listing_add_page(json_t *listing, const json_t *page, hs_error *err);
/* Sets `path` to the same as `source`. */
hs_status hs_listing_find(const json_t *listing, const char *source, hs_remote_file *out, hs_error *err);

#endif
