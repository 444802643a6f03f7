/* keys.h - bearer keys, read from a file with one on each line. Only their hashes are kept.
 *
 * Ownership: a set starts as {0}.
 * Threads:   one at a time. */
#ifndef HS_DAEMON_KEYS_H
#define HS_DAEMON_KEYS_H

#include "api/base/buffer.h"

typedef struct hs_keys {
    hs_buffer hashes;
} hs_keys;

/* Replaces the keys, unless it fails. A file with none leaves none. Messages never show a key. */
hs_status hs_keys_read(hs_keys *keys, const char *path, hs_error *err);
/* Its time does not depend on the keys, nor on whether one matches. `key` may be NULL. */
bool hs_keys_have(const hs_keys *keys, const char *key);
void hs_keys_free(hs_keys *keys);

#endif
