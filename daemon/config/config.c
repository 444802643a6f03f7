#include "daemon/config/config.h"

#include <stdlib.h>

#include "api/json/envelope.h"
#include "daemon/config/settings_file.h"
#include "daemon/config/systemd_credentials.h"

enum {
    MIB = 1 << 20,
    DAY_SECONDS = 24 * 60 * 60,
    MAX_THREADS = 1024,
    /* Past this many threads one run gains little, and the cores do more as another worker. */
    FULL_TEAM = 8,
};

#define MAX_BYTES 0x1p48

static hs_status read_addresses(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    const size_t count = json_is_array(value) ? json_array_size(value) : 1;
    hs_addresses *addresses = field;

    if (count < (size_t)setting->min || count > HS_MAX_ADDRESSES)
        return hs_fail(err, HS_INVALID, "give from %g to %d addresses", setting->min, HS_MAX_ADDRESSES);
    addresses->count = (int)count;
    addresses->is_default = false;
    for (size_t i = 0; i < count; i++) {
        const json_t *each = json_is_array(value) ? json_array_get(value, i) : value;

        if (!json_is_string(each))
            return hs_json_mismatch(err, "a string such as \"127.0.0.1:8000\"", each);
        HS_TRY(hs_address_parse(json_string_value(each), &addresses->at[i], err));
    }
    return HS_OK;
}

static hs_status read_hosts(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    HS_TRY(hs_read_texts(setting, value, field, err));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *text = json_string_value(json_array_get(value, i));
        hs_host_name host;

        if (!hs_host_parse(text, &host) || host.has_port)
            return hs_fail(
                err, HS_INVALID,
                "\"%s\" is not a host; give each name in ASCII, with no scheme, port or wildcard, as "
                "in \"models.example.com\"",
                text);
    }
    return HS_OK;
}

static hs_status read_log_level(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    int level;

    (void)setting;
    HS_TRY(hs_read_choice(value, "level", hs_log_level_names, HS_LOG_LEVEL_COUNT, &level, err));
    *(hs_log_level *)field = (hs_log_level)level;
    return HS_OK;
}

static hs_status read_log_format(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const char *const formats[] = {"text", "json"};
    int format;

    (void)setting;
    HS_TRY(hs_read_choice(value, "format", formats, HS_COUNT_OF(formats), &format, err));
    *(bool *)field = format == 1;
    return HS_OK;
}

static hs_status read_access_log(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    (void)setting;
    if (!json_is_boolean(value) && json_string_length(value) == 0)
        return hs_json_mismatch(err, "true, false or a file's path", value);
    *(hs_access_log *)field =
        (hs_access_log){.is_on = !json_is_false(value), .file = json_string_value(value)};
    return HS_OK;
}

#define SETTING(field, reader) HS_SETTING(hs_config, field, reader)

static const hs_setting table[] = {
    {SETTING(paths, hs_read_texts)},
    {SETTING(models, hs_read_object)},
    {SETTING(poll_seconds, hs_read_number), .min = 0, .max = DAY_SECONDS},
    {SETTING(require_models, hs_read_flag)},
    {SETTING(strict_readiness, hs_read_flag)},
    {SETTING(load, hs_read_load_time)},
    {SETTING(idle_unload_seconds, hs_read_number), .min = 0, .max = HS_MAX_IDLE_SECONDS},
    {SETTING(listen, read_addresses), .min = 1},
    {SETTING(grpc_listen, read_addresses)},
    {SETTING(monitor_listen, read_addresses)},
    {SETTING(tls_certificate, hs_read_text)},
    {SETTING(tls_key, hs_read_text)},
    {SETTING(keys_file, hs_read_text)},
    {SETTING(admin_keys_file, hs_read_text)},
    {SETTING(allowed_hosts, read_hosts)},
    {SETTING(strict_json, hs_read_flag)},
    {SETTING(compress_answers, hs_read_flag)},
    {SETTING(workers, hs_read_count), .min = 1, .max = MAX_THREADS},
    {SETTING(threads, hs_read_count), .min = 1, .max = MAX_THREADS},
    {SETTING(delegates, hs_read_placement)},
    {SETTING(profiles, hs_read_profiles)},
    {SETTING(strict_placement, hs_read_flag)},
    {SETTING(delegate_small_regions, hs_read_flag)},
    {SETTING(cache_folder, hs_read_text)},
    {SETTING(log_level, read_log_level)},
    {SETTING(log_format, read_log_format)},
    {SETTING(access_log, read_access_log)},
    {SETTING(max_memory_bytes, hs_read_count), .min = MIB, .max = MAX_BYTES},
    {SETTING(max_body_bytes, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(max_inflated_bytes, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(max_image_pixels, hs_read_count), .min = 1, .max = UINT32_MAX},
    {SETTING(max_bytes_in_flight, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(max_run_bytes, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(max_connections, hs_read_count), .min = 1, .max = 1e6},
    {SETTING(max_queue, hs_read_count), .min = 0, .max = 1e6},
    {SETTING(max_sequences, hs_read_count), .min = 1, .max = 1e6},
    {SETTING(sequence_idle_seconds, hs_read_number), .min = HS_LEAST_SEQUENCE_IDLE_SECONDS,
     .max = HS_MAX_IDLE_SECONDS},
    {SETTING(max_cached_variants, hs_read_count), .min = 1, .max = 1e6},
    {SETTING(max_cached_bytes, hs_read_count), .min = 1, .max = MAX_BYTES},
    {SETTING(max_rank, hs_read_count), .min = 1, .max = HS_MAX_RANK},
    {SETTING(max_json_depth, hs_read_count), .min = 4, .max = 1024},
    {SETTING(request_timeout_seconds, hs_read_number), .min = 0.001, .max = DAY_SECONDS},
    {SETTING(transfer_timeout_seconds, hs_read_number), .min = 0.001, .max = DAY_SECONDS},
    {SETTING(load_timeout_seconds, hs_read_number), .min = 0.001, .max = DAY_SECONDS},
    {SETTING(drain_delay_seconds, hs_read_number), .min = 0, .max = DAY_SECONDS},
    {SETTING(stop_timeout_seconds, hs_read_number), .min = 0, .max = DAY_SECONDS},
    {SETTING(idle_timeout_seconds, hs_read_count), .min = 1, .max = DAY_SECONDS},
    {SETTING(grpc_max_connection_seconds, hs_read_number), .min = 0, .max = DAY_SECONDS},
};

void hs_config_init(hs_config *config)
{
    *config = (hs_config){
        .require_models = true,
        .strict_readiness = true,
        .listen = {.count = 1,
                   .at = {{.text = "127.0.0.1:8000", .host = "127.0.0.1", .port = "8000"}},
                   .is_default = true},
        .compress_answers = true,
        .delegates = {.kind = HS_PLACEMENT_AUTO},
        .delegate_small_regions = true,
        .log_level = HS_LOG_INFO,
        .max_body_bytes = 256 * (size_t)MIB,
        .max_connections = 16384,
        .max_queue = 1024,
        .max_sequences = 1024,
        .sequence_idle_seconds = 60,
        .max_cached_variants = 256,
        .max_cached_bytes = 128 * (size_t)MIB,
        .max_image_pixels = 1 << 27,
        .max_rank = HS_MAX_RANK,
        .max_json_depth = HS_USUAL_JSON_DEPTH,
        .request_timeout_seconds = 60,
        .transfer_timeout_seconds = 300,
        .load_timeout_seconds = 3600,
        .stop_timeout_seconds = 60,
        .idle_timeout_seconds = 75,
    };
}

static hs_status complete_secrets(hs_config *config, hs_error *err)
{
    HS_TRY(hs_config_take_credentials(config, err));
    if (!config->tls_certificate != !config->tls_key)
        return hs_fail(err, HS_INVALID, "\"%s\" needs \"%s\" too",
                       config->tls_key ? "tls_key" : "tls_certificate",
                       config->tls_key ? "tls_certificate" : "tls_key");
    return HS_OK;
}

hs_status hs_config_read_file(hs_config *config, const char *path, hs_error *err)
{
    config->file = path;
    if (hs_settings_parse_file(path, &config->document, err) == HS_OK) {
        if (hs_settings_read(table, HS_COUNT_OF(table), config->document, config, err) == HS_OK &&
            complete_secrets(config, err) == HS_OK)
            return HS_OK;
        hs_settings_locate(path, (const char *[]){NULL}, err);
    }
    return hs_error_prefix(err, "%s", path);
}

hs_status hs_config_read_no_file(hs_config *config, hs_error *err)
{
    return complete_secrets(config, err) == HS_OK ? HS_OK : hs_error_prefix(err, "systemd's credentials");
}

hs_status hs_config_read_flags(hs_config *config, json_t *flags, hs_error *err)
{
    config->delegates_forced = json_object_get(flags, "delegates") != NULL;
    return hs_settings_read(table, HS_COUNT_OF(table), flags, config, err);
}

void hs_config_complete(hs_config *config, hs_resources resources)
{
    const size_t cpus = resources.cpus;
    const size_t memory = config->max_memory_bytes ? config->max_memory_bytes : resources.memory_bytes;

    config->limits_runs = config->workers != 0;
    config->splits_teams = config->workers == 0 && config->threads == 0;
    if (config->workers == 0)
        config->workers =
            config->threads ? HS_MAX(cpus / config->threads, 1) : (cpus + FULL_TEAM - 1) / FULL_TEAM;
    if (config->threads == 0)
        config->threads = HS_MAX(cpus / config->workers, 1);
    /* The rest is for what the budget does not count: code, stacks, and sockets in the kernel. */
    if (config->max_memory_bytes == 0)
        config->max_memory_bytes = memory / 10 * 9;
    /* Runs may have half of the memory and bodies an eighth, so that neither crowds out the weights. */
    if (config->max_run_bytes == 0)
        config->max_run_bytes = memory / 2 / config->workers;
    if (config->max_bytes_in_flight == 0)
        config->max_bytes_in_flight = HS_MAX(memory / 8, config->max_body_bytes);
    if (config->max_inflated_bytes == 0)
        config->max_inflated_bytes = config->max_body_bytes;
}

void hs_config_free(hs_config *config)
{
    json_decref(config->document);
    for (int i = 0; i < HS_CREDENTIAL_COUNT; i++)
        free(config->credential_paths[i]);
}

hs_path hs_config_path(const hs_config *config, const char *path)
{
    if (path[0] == '/')
        return hs_path_of("%s", path);
    return hs_path_of("%.*s%s", (int)(hs_path_leaf(config->file) - config->file), config->file, path);
}

hs_status hs_explain_memory(const hs_config *config, hs_error *err)
{
    if (err->status == HS_NO_MEMORY)
        hs_error_append(err, " (the server's max_memory_bytes is %zu, and %zu are in use)",
                        config->max_memory_bytes, hs_memory_used());
    return err->status;
}
