/* digest.h - hashes files as the hub does. */
#ifndef HS_PULL_DIGEST_H
#define HS_PULL_DIGEST_H

#include "pull/listing.h"

/* Whether `path`, which is relative to the folder `at`, is a regular file with this hash. A file that cannot
 * be read has none. */
bool hs_file_has_hash(int at, const char *path, const hs_hash_text *hash);
/* Whether that file is a copy of `file`. It compares sizes first. */
bool hs_file_is_copy(int at, const char *path, const hs_remote_file *file);
hs_hash_text hs_hash_of_text(const char *text);

#endif
