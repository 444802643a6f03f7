#include "daemon/config/model_settings.h"

#include <string.h>

#include "api/names.h"

static hs_status read_unlisted(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const char *const names[] = {[HS_UNLISTED_COMPILE] = "compile", [HS_UNLISTED_REJECT] = "reject"};
    int index;

    (void)setting;
    if (!json_is_string(value))
        return hs_json_mismatch(err, "\"reject\" or \"compile\"", value);
    HS_TRY(
        hs_names_find(HS_NAMES("value", names, HS_COUNT_OF(names)), json_string_value(value), &index, err));
    *(hs_unlisted *)field = (hs_unlisted)index;
    return HS_OK;
}

static bool climbs(const char *path)
{
    for (; *path; path += strspn(path, "/")) {
        size_t length = strcspn(path, "/");

        if (length == 2 && memcmp(path, "..", 2) == 0)
            return true;
        path += length;
    }
    return false;
}

/* Only the text is checked. Links must be followed: a Hugging Face snapshot holds nothing else. */
static hs_status read_file(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    HS_TRY(hs_read_text(setting, value, field, err));

    const char *path = json_string_value(value);

    if (path[0] == '/' || climbs(path))
        return hs_fail(err, HS_INVALID,
                       "\"%s\" must stay inside the model's folder: give a relative path with no \"..\"",
                       path);
    return HS_OK;
}

#define SETTING(field, reader) HS_SETTING(hs_model_settings, field, reader)

static const hs_setting table[] = {
    {SETTING(shapes, hs_read_object)},
    {SETTING(dims, hs_read_object)},
    {SETTING(axes, hs_read_object)},
    {SETTING(unlisted, read_unlisted)},
    {SETTING(delegates, hs_read_placement)},
    {SETTING(strict_placement, hs_read_switch)},
    {SETTING(delegate_small_regions, hs_read_switch)},
    {SETTING(file, read_file)},
    {SETTING(method, hs_read_text)},
    {SETTING(inputs, hs_read_texts)},
    {SETTING(outputs, hs_read_texts)},
    {.key = "pad", .read = hs_read_nothing},
    {.key = "batching", .read = hs_read_nothing},
    {.key = "probe", .read = hs_read_nothing},
    {.key = "defaults", .read = hs_read_nothing},
};

hs_status hs_model_settings_read(json_t *object, hs_model_settings *out, hs_error *err)
{
    bool lists = json_object_get(object, "shapes") || json_object_get(object, "dims");

    *out = (hs_model_settings){.unlisted = lists ? HS_UNLISTED_REJECT : HS_UNLISTED_COMPILE};
    if (object)
        HS_TRY(hs_settings_read(table, HS_COUNT_OF(table), object, out, err));
    if (out->shapes && out->dims)
        return hs_fail(err, HS_INVALID, "give either \"shapes\" or \"dims\", not both");
    return HS_OK;
}
