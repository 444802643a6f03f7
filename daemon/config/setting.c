#include "daemon/config/setting.h"

#include <string.h>

#include "api/base/names.h"

hs_status hs_read_flag(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    (void)setting;
    if (!json_is_boolean(value))
        return hs_json_mismatch(err, "true or false", value);
    *(bool *)field = json_is_true(value);
    return HS_OK;
}

static hs_status check_range(const hs_setting *setting, double number, hs_error *err)
{
    if (number < setting->min || number > setting->max)
        return hs_fail(err, HS_INVALID, "%.16g is out of range; it must be from %.16g to %.16g", number,
                       setting->min, setting->max);
    return HS_OK;
}

hs_status hs_read_count(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    int64_t count;

    if (json_is_number(value))
        HS_TRY(check_range(setting, json_number_value(value), err));
    if (!hs_json_read_size(value, &count))
        return hs_json_mismatch(err, "a whole number", value);
    *(size_t *)field = (size_t)count;
    return HS_OK;
}

hs_status hs_read_number(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    if (!json_is_number(value))
        return hs_json_mismatch(err, "a number", value);
    HS_TRY(check_range(setting, json_number_value(value), err));
    *(double *)field = json_number_value(value);
    return HS_OK;
}

hs_status hs_read_text(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    (void)setting;
    if (json_string_length(value) == 0)
        return hs_json_mismatch(err, "a string that is not empty", value);
    *(const char **)field = json_string_value(value);
    return HS_OK;
}

hs_status hs_read_texts(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    const char *text;

    if (!json_is_array(value))
        return hs_json_mismatch(err, "a list of strings", value);
    for (size_t i = 0; i < json_array_size(value); i++)
        HS_TRY(hs_read_text(setting, json_array_get(value, i), &text, err));
    *(json_t **)field = value;
    return HS_OK;
}

hs_status hs_read_object(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    (void)setting;
    if (!json_is_object(value))
        return hs_json_mismatch(err, "an object", value);
    *(json_t **)field = value;
    return HS_OK;
}

hs_status hs_read_choice(json_t *value, const char *kind, const char *const *words, size_t count, int *out,
                         hs_error *err)
{
    if (json_is_string(value))
        return hs_names_find(HS_NAMES(kind, words, count), json_string_value(value), out, err);
    hs_json_describe_mismatch(err, "a string", value);
    for (size_t i = 0; i < count; i++)
        hs_error_append(err, "%s\"%s\"", i == 0 ? "; give " : i + 1 < count ? ", " : " or ", words[i]);
    return HS_INVALID;
}

hs_status hs_settings_read(const hs_setting *table, size_t count, json_t *object, void *target, hs_error *err)
{
    const char *key;
    json_t *value;

    if (!json_is_object(object))
        return hs_json_mismatch(err, "an object of settings", object);
    json_object_foreach (object, key, value) {
        int row;

        if (strcmp(key, "$schema") == 0)
            continue;
        HS_TRY(hs_names_find(HS_NAMES("key", table, count), key, &row, err));
        if (table[row].read(&table[row], value, (char *)target + table[row].offset, err) != HS_OK)
            return hs_error_prefix(err, "\"%s\"", key);
    }
    return HS_OK;
}
