#include "daemon/config/setting.h"

#include "api/names.h"
#include "api/text.h"
#include "daemon/system/files.h"

enum {
    MAX_FILE_BYTES = 16 << 20,
};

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

hs_status hs_read_seconds(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    if (!json_is_number(value))
        return hs_json_mismatch(err, "a number of seconds", value);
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

hs_status hs_read_nothing(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    (void)setting, (void)value, (void)field;
    return hs_fail(err, HS_UNSUPPORTED, "this setting is not supported by this version");
}

hs_status hs_settings_read(const hs_setting *table, size_t count, json_t *object, void *target, hs_error *err)
{
    const char *key;
    json_t *value;

    if (!json_is_object(object))
        return hs_json_mismatch(err, "an object of settings", object);
    json_object_foreach (object, key, value) {
        int row;

        HS_TRY(hs_names_find(HS_NAMES("key", table, count), key, &row, err));
        if (table[row].read(&table[row], value, (char *)target + table[row].offset, err) != HS_OK)
            return hs_error_prefix(err, "\"%s\"", key);
    }
    return HS_OK;
}

static hs_status parse(const char *text, size_t length, json_t **out, hs_error *err)
{
    json_error_t fault;

    HS_TRY(hs_text_skip_mark(&text, &length, err));
    *out = json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);
    if (!*out)
        return hs_fail(err, HS_INVALID, "line %d, column %d: not valid JSON: %s", fault.line,
                       HS_MAX(fault.column, 1), fault.text);
    return HS_OK;
}

hs_status hs_settings_parse_file(const char *path, json_t **out, hs_error *err)
{
    hs_buffer text = {0};
    hs_status status = hs_read_whole_file(path, MAX_FILE_BYTES, &text, err);

    if (status == HS_OK)
        status = parse(text.data, text.length, out, err);
    hs_buffer_free(&text);
    return status;
}
