#include "daemon/config/placement.h"

#include <string.h>

static hs_status check_name(const char *name, size_t length, hs_error *err)
{
    /* A name becomes part of a library's path, so it must not be able to leave the delegates' folder. */
    if (length == 0 || length > HS_MAX_DELEGATE_NAME ||
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") < length)
        return hs_fail(err, HS_INVALID,
                       "\"%.*s\" is not a delegate's name, which has only a-z, 0-9 and _; give auto, none, "
                       "or names such as dnnl",
                       (int)length, name);
    return HS_OK;
}

static hs_status add_name(hs_placement *placement, const char *name, size_t length, hs_error *err)
{
    HS_TRY(check_name(name, length, err));
    if (placement->count == HS_MAX_DEVICES)
        return hs_fail(err, HS_INVALID, "at most %d delegates may be listed", HS_MAX_DEVICES);

    char *added = memcpy(placement->names[placement->count++], name, length);

    for (int i = 0; i < placement->count - 1; i++)
        if (strcmp(placement->names[i], added) == 0)
            return hs_fail(err, HS_INVALID, "\"%s\" is listed twice", added);
    return HS_OK;
}

static hs_status add_names(hs_placement *placement, const json_t *value, hs_error *err)
{
    const char *text = hs_json_name(value);

    if (!text)
        return hs_json_mismatch(err, "\"auto\", \"none\" or a list of delegates", value);
    do {
        size_t length = strcspn(text, ",");

        HS_TRY(add_name(placement, text, length, err));
        text += length;
    } while (*text++ == ',');
    return HS_OK;
}

static hs_status resolve_keywords(hs_placement *placement, hs_error *err)
{
    for (int i = 0; i < placement->count; i++) {
        bool automatic = strcmp(placement->names[i], "auto") == 0;

        if (!automatic && strcmp(placement->names[i], "none") != 0)
            continue;
        if (placement->count > 1)
            return hs_fail(err, HS_INVALID, "\"%s\" cannot be listed with others", placement->names[i]);
        *placement = (hs_placement){.kind = automatic ? HS_PLACEMENT_AUTO : HS_PLACEMENT_LISTED};
    }
    return HS_OK;
}

hs_status hs_read_placement(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    hs_placement *placement = field;

    (void)setting;
    *placement = (hs_placement){.kind = HS_PLACEMENT_LISTED};
    if (!json_is_array(value))
        HS_TRY(add_names(placement, value, err));
    for (size_t i = 0; i < json_array_size(value); i++)
        HS_TRY(add_names(placement, json_array_get(value, i), err));
    return resolve_keywords(placement, err);
}

hs_status hs_read_switch(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    bool is_on;

    HS_TRY(hs_read_flag(setting, value, &is_on, err));
    *(hs_switch *)field = is_on ? HS_SWITCH_ON : HS_SWITCH_OFF;
    return HS_OK;
}

/* Profiles */

static hs_status check_options(json_t *options, bool may_nest, hs_error *err)
{
    const char *key;
    json_t *value;

    json_object_foreach (options, key, value) {
        hs_status status = HS_OK;

        if (may_nest && json_is_object(value))
            status = check_options(value, false, err);
        else if (may_nest && strchr(key, '.'))
            status = hs_fail(err, HS_INVALID, "a key has no dot here; put what follows it in an object");
        else if (!json_is_string(value) && !json_is_number(value) && !json_is_boolean(value))
            status = hs_json_mismatch(err, "a string, a number, true or false", value);
        if (status != HS_OK)
            return hs_error_prefix(err, "\"%s\"", key);
    }
    return HS_OK;
}

static hs_status read_options(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    HS_TRY(hs_read_object(setting, value, field, err));
    return check_options(value, true, err);
}

static hs_status check_profile(const char *name, json_t *object, hs_error *err)
{
    static const hs_setting table[] = {
        {HS_SETTING(hs_profile, delegate, hs_read_text)},
        {HS_SETTING(hs_profile, options, read_options)},
    };
    hs_profile profile = {.delegate = name};

    HS_TRY(check_name(name, strlen(name), err));
    if (strcmp(name, "auto") == 0 || strcmp(name, "none") == 0)
        return hs_fail(err, HS_INVALID, "that name is taken");
    HS_TRY(hs_settings_read(table, HS_COUNT_OF(table), object, &profile, err));
    return check_name(profile.delegate, strlen(profile.delegate), err);
}

hs_status hs_read_profiles(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    const char *name;
    json_t *profile;

    HS_TRY(hs_read_object(setting, value, field, err));
    json_object_foreach (value, name, profile) {
        if (check_profile(name, profile, err) != HS_OK)
            return hs_error_prefix(err, "\"%s\"", name);
    }
    return HS_OK;
}

hs_profile hs_profile_find(json_t *profiles, const char *name)
{
    json_t *profile = json_object_get(profiles, name);
    const char *delegate = json_string_value(json_object_get(profile, "delegate"));

    return (hs_profile){.delegate = delegate ? delegate : name,
                        .options = json_object_get(profile, "options")};
}
