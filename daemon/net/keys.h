/* keys.h - bearer keys, read from a file with one on each line. Only their hashes are kept.
 *
 * Ownership: a set starts as {0}.
 * Threads:   one thread at a time. */
#ifndef HS_DAEMON_KEYS_H
#define HS_DAEMON_KEYS_H

#include "api/base/buffer.h"

enum {
    HS_KEY_HASH_BYTES = 32
};

typedef struct hs_keys {
    hs_buffer hashes;
} hs_keys;

/* Replaces the keys, or keeps the old ones if it fails. A file with no keys leaves the set empty. Messages
 * never show a key. */
hs_status hs_keys_read(hs_keys *keys, const char *path, hs_error *err);
/* Whether the set holds `key`, which may be NULL. The time taken depends neither on the keys nor on whether
 * one matches. */
bool hs_keys_have(const hs_keys *keys, const char *key);
/* Gives the hash of a key. Returns false if there is no memory. */
bool hs_key_hash(const char *key, size_t length, char out[HS_KEY_HASH_BYTES]);
void hs_keys_free(hs_keys *keys);

#endif
