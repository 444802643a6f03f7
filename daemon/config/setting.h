/* setting.h - reads a JSON object into a struct, by a table with one row for each key.
 *
 * Ownership: the strings and JSON values that end up in the struct are borrowed from the object.
 * Threads:   any thread. */
#ifndef HS_DAEMON_SETTING_H
#define HS_DAEMON_SETTING_H

#include "api/json/json.h"

typedef struct hs_setting hs_setting;
typedef hs_status hs_setting_reader(const hs_setting *setting, json_t *value, void *field, hs_error *err);

struct hs_setting {
    const char *key;
    hs_setting_reader *read;
    size_t offset;
    double min, max; /* for numbers */
};

/* Begins a row of the table, for a field that has the same name as its key. */
#define HS_SETTING(type, field, reader) .key = #field, .read = (reader), .offset = offsetof(type, field)

hs_setting_reader hs_read_flag;   /* bool */
hs_setting_reader hs_read_count;  /* size_t */
hs_setting_reader hs_read_number; /* double */
hs_setting_reader hs_read_text;   /* const char * */
hs_setting_reader hs_read_texts;  /* json_t *: a list of strings */
hs_setting_reader hs_read_object; /* json_t * */

/* Reads a value that must be one of `words`. `kind` is what messages call it, as in hs_names. */
hs_status hs_read_choice(json_t *value, const char *kind, const char *const *words, size_t count, int *out,
                         hs_error *err);

/* Reads `object` into `target`. Fields whose keys are absent keep their values. The key "$schema", which
 * editors read, is ignored. */
hs_status hs_settings_read(const hs_setting *table, size_t count, json_t *object, void *target,
                           hs_error *err);

#endif
