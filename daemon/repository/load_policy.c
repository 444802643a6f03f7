#include "daemon/repository/load_policy.h"

#include <sys/stat.h>

#include "daemon/repository/triton_config.h"

hs_load_policy hs_load_policy_of(const hs_config *config, const hs_model_settings *settings, size_t bytes)
{
    const double seconds =
        settings->idle_unload_seconds >= 0 ? settings->idle_unload_seconds : config->idle_unload_seconds;

    return (hs_load_policy){.is_on_demand =
                                (settings->load != HS_LOAD_UNSET ? settings->load : config->load) ==
                                HS_LOAD_ON_DEMAND,
                            .idle_ns = (uint64_t)(seconds * 1e9),
                            .bytes = bytes};
}

/* With its external data, under the names that exporters give that. */
static size_t size_on_disk(const char *file)
{
    static const char *const endings[] = {"", ".data", "_data"};
    size_t bytes = 0;
    struct stat about;

    for (size_t i = 0; i < HS_COUNT_OF(endings); i++)
        if (stat(hs_path_of("%s%s", file, endings[i]).text, &about) == 0)
            bytes += (size_t)about.st_size;
    return bytes;
}

hs_load_policy hs_load_policy_read(const hs_config *config, const hs_source *source, hs_watch *watch)
{
    hs_model_settings settings;
    json_t *document;
    hs_error ignored;
    hs_path file;

    if (!source->configured)
        hs_watch_add(watch, hs_source_settings_file(source).text);
    if (source->is_folder)
        hs_watch_add(watch, hs_triton_config_file(source).text);
    if (hs_source_read_settings(source, &document, &settings, &ignored) != HS_OK)
        hs_model_settings_read(NULL, &settings, &ignored);

    hs_load_policy policy = hs_load_policy_of(config, &settings, 0);

    if (policy.is_on_demand && hs_source_model_file(source, settings.file, &file, &ignored) == HS_OK) {
        hs_watch_add(watch, file.text);
        policy.bytes = size_on_disk(file.text);
    }
    json_decref(document);
    return policy;
}
