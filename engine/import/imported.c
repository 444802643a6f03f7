#include "engine/import/imported.h"

#include <string.h>

hs_status hs_add_property(hs_imported *imported, hs_zone *names, const void *key, size_t key_size,
                          const void *value, size_t value_size, hs_error *err)
{
    if (imported->property_count == HS_MAX_PROPERTIES)
        return HS_OK;
    if (!imported->properties)
        imported->properties = hs_zone_new(names, hs_property, HS_MAX_PROPERTIES);

    const hs_property added = {.key = hs_zone_copy(names, key, key_size),
                               .value = hs_zone_copy(names, value, value_size)};

    if (!imported->properties || !added.key || !added.value)
        return hs_out_of_memory(err);
    imported->properties[imported->property_count++] = added;
    return HS_OK;
}

hs_status hs_add_note(hs_imported *imported, hs_zone *names, const char *text, hs_error *err)
{
    if (!imported->note)
        imported->note = text;
    else if (!strstr(imported->note, text))
        imported->note = hs_zone_printf(names, "%s; and %s", imported->note, text);
    return imported->note ? HS_OK : hs_out_of_memory(err);
}
