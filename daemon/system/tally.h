/* tally.h - counts how often each key is seen, in bounded memory.
 *
 * Once the tally is full, a new key replaces the key with the lowest rank. The new key inherits that rank but
 * not the count, so a key that has become common can overtake keys that were common earlier.
 *
 * Ownership: the caller sets `most`, and the other fields start as 0. A row is valid until the next key is
 *            added.
 * Threads:   one thread at a time. */
#ifndef HS_DAEMON_TALLY_H
#define HS_DAEMON_TALLY_H

#include "hotshape/base.h"

typedef struct hs_tally_row {
    uint64_t hash, count, rank;
    size_t key_bytes;
    size_t counted_bytes; /* taken from the memory budget */
    void *key;            /* followed by the caller's note */
} hs_tally_row;

typedef struct hs_tally {
    size_t most;
    size_t count;
    hs_tally_row *rows;
} hs_tally;

/* Returns the key's row, or NULL if the key is not there. */
hs_tally_row *hs_tally_find(const hs_tally *tally, const void *key, size_t key_bytes);
/* Counts the key once. A new row has `note_bytes` after its key, for the caller to fill. Returns NULL if
 * there is no memory. */
hs_tally_row *hs_tally_add(hs_tally *tally, const void *key, size_t key_bytes, size_t note_bytes);
/* Copies the tally without its notes, with the most counted key first. `out` needs hs_tally_free even if this
 * fails. */
hs_status hs_tally_copy_sorted(const hs_tally *tally, hs_tally *out, hs_error *err);
/* Frees the rows, and leaves the tally empty and usable. */
void hs_tally_free(hs_tally *tally);

#endif
