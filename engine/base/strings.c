#include "hotshape/strings.h"

#include <string.h>

#include "engine/base/budget.h"
#include "engine/base/hash.h"
#include "engine/base/zone.h"

enum {
    FIRST_CAPACITY = 16
};

typedef struct hs_string_store {
    uint64_t seed; /* unknown to clients, so that they cannot choose strings that collide */
    size_t count, capacity;
    hs_zone copies;
    hs_string *items;
    uint32_t *slots; /* twice `capacity` of them, each 0 or an item's index plus one; they follow the items */
} store;

static const size_t bytes_each = sizeof(hs_string) + 2 * sizeof(uint32_t);

static size_t base_count(const hs_strings *table)
{
    return table->base ? hs_strings_count(table->base) : 0;
}

size_t hs_strings_own_count(const hs_strings *table)
{
    return table->store ? table->store->count : 0;
}

size_t hs_strings_count(const hs_strings *table)
{
    return base_count(table) + hs_strings_own_count(table);
}

/* The slot that holds the string, or the free one where it belongs. */
static uint32_t *slot_for(const store *s, hs_string string)
{
    for (size_t at = hs_hash_word(hs_hash_bytes(s->seed, string.bytes, string.length), s->seed);; at++) {
        uint32_t *slot = &s->slots[at & (2 * s->capacity - 1)];

        if (!*slot ||
            (s->items[*slot - 1].length == string.length &&
             (string.length == 0 || !memcmp(s->items[*slot - 1].bytes, string.bytes, string.length))))
            return slot;
    }
}

bool hs_strings_find(const hs_strings *table, hs_string string, int64_t *out)
{
    if (table->base && hs_strings_find(table->base, string, out))
        return true;

    const uint32_t found = hs_strings_own_count(table) > 0 ? *slot_for(table->store, string) : 0;

    if (found)
        *out = (int64_t)(base_count(table) + found - 1);
    return found;
}

static bool grow(store *s)
{
    const size_t capacity = HS_MAX(2 * s->capacity, FIRST_CAPACITY);
    hs_string *items = capacity <= INT32_MAX ? hs_counted_array(capacity, bytes_each) : NULL;

    if (!items)
        return false;
    if (s->count > 0)
        memcpy(items, s->items, s->count * sizeof *items);
    hs_counted_free(s->items);
    s->items = items;
    s->capacity = capacity;
    s->slots = (uint32_t *)(items + capacity);
    for (size_t i = 0; i < s->count; i++)
        *slot_for(s, items[i]) = (uint32_t)i + 1;
    return true;
}

hs_status hs_strings_add(hs_strings *table, hs_string string, int64_t *out, hs_error *err)
{
    if (hs_strings_find(table, string, out))
        return HS_OK;
    if (!table->store && (table->store = hs_counted_array(1, sizeof *table->store)))
        table->store->seed = hs_hash_word(hs_now_ns(), (uintptr_t)table->store);

    store *s = table->store;

    if (!s || (s->count == s->capacity && !grow(s)))
        return hs_out_of_memory(err);
    string.bytes = hs_zone_copy(&s->copies, string.bytes, string.length);
    if (!string.bytes)
        return hs_out_of_memory(err);
    *out = (int64_t)hs_strings_count(table);
    s->items[s->count] = string;
    *slot_for(s, string) = (uint32_t)++s->count;
    return HS_OK;
}

hs_string hs_strings_at(const hs_strings *table, int64_t number)
{
    if ((uint64_t)number >= hs_strings_count(table))
        return (hs_string){"", 0};
    if ((size_t)number < base_count(table))
        return hs_strings_at(table->base, number);
    return table->store->items[(size_t)number - base_count(table)];
}

size_t hs_strings_bytes(const hs_strings *table)
{
    const store *s = table->store;

    return s ? sizeof *s + s->copies.bytes + s->capacity * bytes_each : 0;
}

void hs_strings_free(hs_strings *table)
{
    if (table->store) {
        hs_zone_free(&table->store->copies);
        hs_counted_free(table->store->items);
        hs_counted_free(table->store);
    }
    table->store = NULL;
}
