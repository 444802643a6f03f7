#include "daemon/system/tally.h"

#include <stdlib.h>
#include <string.h>

/* Only to spare most comparisons, so a client that makes keys collide gains little. */
static uint64_t hash_key(const char *key, size_t bytes)
{
    uint64_t hash = bytes;

    for (size_t at = 0; at < bytes; at += sizeof hash) {
        uint64_t word = 0;

        memcpy(&word, key + at, HS_MIN(sizeof word, bytes - at));
        hash = (hash << 5 | hash >> 59) * UINT64_C(0x9e3779b97f4a7c15) + word;
    }
    return hash;
}

hs_tally_row *hs_tally_find(const hs_tally *tally, const void *key, size_t key_bytes)
{
    const uint64_t hash = hash_key(key, key_bytes);

    for (size_t i = 0; i < tally->count; i++) {
        hs_tally_row *row = &tally->rows[i];

        if (row->hash == hash && row->key_bytes == key_bytes && memcmp(row->key, key, key_bytes) == 0)
            return row;
    }
    return NULL;
}

static void free_key(const hs_tally_row *row)
{
    hs_memory_give(row->counted_bytes);
    free(row->key);
}

/* A new row, or else the one of least rank. */
static hs_tally_row *make_room(hs_tally *tally)
{
    if (tally->count < tally->most) {
        hs_tally_row *rows = reallocarray(tally->rows, tally->count + 1, sizeof *rows);

        if (!rows)
            return NULL;
        tally->rows = rows;
        rows[tally->count] = (hs_tally_row){0};
        return &rows[tally->count++];
    }

    hs_tally_row *least = tally->rows;

    for (size_t i = 1; i < tally->count; i++)
        if (tally->rows[i].rank < least->rank)
            least = &tally->rows[i];
    free_key(least);
    return least;
}

static hs_tally_row *insert(hs_tally *tally, const void *key, size_t key_bytes, size_t note_bytes)
{
    const size_t counted_bytes = sizeof(hs_tally_row) + key_bytes + note_bytes;

    if (!hs_memory_take_spare(counted_bytes))
        return NULL;

    void *copy = malloc(key_bytes + note_bytes + 1);
    hs_tally_row *row = copy ? make_room(tally) : NULL;

    if (!row) {
        hs_memory_give(counted_bytes);
        free(copy);
        return NULL;
    }
    *row = (hs_tally_row){.hash = hash_key(key, key_bytes),
                          .count = 0,
                          .rank = row->rank,
                          .key_bytes = key_bytes,
                          .counted_bytes = counted_bytes,
                          .key = memcpy(copy, key, key_bytes)};
    return row;
}

hs_tally_row *hs_tally_add(hs_tally *tally, const void *key, size_t key_bytes, size_t note_bytes)
{
    hs_tally_row *row = hs_tally_find(tally, key, key_bytes);

    if (!row)
        row = insert(tally, key, key_bytes, note_bytes);
    if (row) {
        row->count++;
        row->rank++;
    }
    return row;
}

static int by_falling_count(const void *a, const void *b)
{
    const hs_tally_row *left = a, *right = b;

    return (left->count < right->count) - (left->count > right->count);
}

hs_status hs_tally_copy_sorted(const hs_tally *tally, hs_tally *out, hs_error *err)
{
    *out = (hs_tally){.most = tally->most, .count = 0, .rows = calloc(tally->count + 1, sizeof *out->rows)};
    for (size_t i = 0; out->rows && i < tally->count; i++) {
        hs_tally_row row = tally->rows[i];

        row.counted_bytes = 0;
        row.key = malloc(row.key_bytes + 1);
        if (!row.key)
            return hs_out_of_memory(err);
        memcpy(row.key, tally->rows[i].key, row.key_bytes);
        out->rows[out->count++] = row;
    }
    if (!out->rows)
        return hs_out_of_memory(err);
    qsort(out->rows, out->count, sizeof *out->rows, by_falling_count);
    return HS_OK;
}

void hs_tally_free(hs_tally *tally)
{
    for (size_t i = 0; i < tally->count; i++)
        free_key(&tally->rows[i]);
    free(tally->rows);
    *tally = (hs_tally){.most = tally->most};
}
