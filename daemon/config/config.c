#include "daemon/config/config.h"

#include "api/names.h"

enum {
    MIB = 1 << 20,
    DAY_SECONDS = 24 * 60 * 60,
    MAX_THREADS = 1024,
    /* Past this many threads one run gains little, and the cores do more as another worker. */
    FULL_TEAM = 8,
};

#define MAX_BYTES 0x1p48

static hs_status read_address(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    (void)setting;
    if (!json_is_string(value))
        return hs_json_mismatch(err, "a string such as \"127.0.0.1:8000\"", value);
    return hs_address_parse(json_string_value(value), field, err);
}

static hs_status read_log_level(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    const char *name;
    int level;

    HS_TRY(hs_read_text(setting, value, &name, err));
    HS_TRY(hs_names_find(HS_NAMES("level", hs_log_level_names, HS_LOG_LEVEL_COUNT), name, &level, err));
    *(hs_log_level *)field = (hs_log_level)level;
    return HS_OK;
}

#define SETTING(field, reader) HS_SETTING(hs_config, field, reader)

static const hs_setting table[] = {
    {SETTING(paths, hs_read_texts)},
    {SETTING(models, hs_read_object)},
    {SETTING(listen, read_address)},
    {SETTING(workers, hs_read_count), .min = 1, .max = MAX_THREADS},
    {SETTING(threads, hs_read_count), .min = 1, .max = MAX_THREADS},
    {SETTING(delegates, hs_read_placement)},
    {SETTING(profiles, hs_read_profiles)},
    {SETTING(strict_placement, hs_read_flag)},
    {SETTING(delegate_small_regions, hs_read_flag)},
    {SETTING(cache_folder, hs_read_text)},
    {SETTING(strict_readiness, hs_read_flag)},
    {SETTING(strict_json, hs_read_flag)},
    {SETTING(log_level, read_log_level)},
    {SETTING(max_body_bytes, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(max_bytes_in_flight, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(max_connections, hs_read_count), .min = 1, .max = 1e6},
    {SETTING(max_queue, hs_read_count), .min = 0, .max = 1e6},
    {SETTING(max_cached_variants, hs_read_count), .min = 1, .max = 1e6},
    {SETTING(max_cached_bytes, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(max_run_bytes, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(request_timeout_seconds, hs_read_seconds), .min = 0.001, .max = DAY_SECONDS},
    {SETTING(stop_timeout_seconds, hs_read_seconds), .min = 0, .max = DAY_SECONDS},
    {SETTING(idle_timeout_seconds, hs_read_count), .min = 1, .max = DAY_SECONDS},
};

void hs_config_init(hs_config *config)
{
    *config = (hs_config){
        .listen = {.text = "127.0.0.1:8000", .host = "127.0.0.1", .port = "8000"},
        .delegates = {.kind = HS_PLACEMENT_AUTO},
        .delegate_small_regions = true,
        .strict_readiness = true,
        .log_level = HS_LOG_INFO,
        .max_body_bytes = 256 * (size_t)MIB,
        .max_connections = 16384,
        .max_queue = 1024,
        .max_cached_variants = 256,
        .max_cached_bytes = 128 * (size_t)MIB,
        .request_timeout_seconds = 60,
        .stop_timeout_seconds = 60,
        .idle_timeout_seconds = 75,
    };
}

hs_status hs_config_read_file(hs_config *config, const char *path, hs_error *err)
{
    config->file = path;
    if (hs_settings_parse_file(path, &config->document, err) != HS_OK ||
        hs_settings_read(table, HS_COUNT_OF(table), config->document, config, err) != HS_OK)
        return hs_error_prefix(err, "%s", path);
    return HS_OK;
}

hs_status hs_config_read_flags(hs_config *config, json_t *flags, hs_error *err)
{
    config->delegates_forced = json_object_get(flags, "delegates") != NULL;
    return hs_settings_read(table, HS_COUNT_OF(table), flags, config, err);
}

void hs_config_complete(hs_config *config, hs_resources resources)
{
    size_t cpus = resources.cpus;

    if (config->workers == 0)
        config->workers =
            config->threads ? HS_MAX(cpus / config->threads, 1) : (cpus + FULL_TEAM - 1) / FULL_TEAM;
    if (config->threads == 0)
        config->threads = HS_MAX(cpus / config->workers, 1);
    /* Half of the memory is for runs and an eighth for bodies, which leaves the rest to the weights. */
    if (config->max_run_bytes == 0)
        config->max_run_bytes = resources.memory_bytes / 2 / config->workers;
    if (config->max_bytes_in_flight == 0)
        config->max_bytes_in_flight = HS_MAX(resources.memory_bytes / 8, config->max_body_bytes);
}

void hs_config_free(hs_config *config)
{
    json_decref(config->document);
}
