#include "daemon/config/placement.h"

#include <string.h>

static hs_status add_name(hs_placement *placement, const char *name, size_t length, hs_error *err)
{
    /* A name becomes part of a library's path, so it must not be able to leave the delegates' folder. */
    if (length == 0 || length > HS_MAX_DELEGATE_NAME ||
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") < length)
        return hs_fail(err, HS_INVALID,
                       "\"%.*s\" is not a delegate's name, which has only a-z, 0-9 and _; give auto, none, "
                       "or names such as dnnl",
                       (int)length, name);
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
