/* config.h - the server's settings: defaults, then hotshape.json, then flags.
 *
 * Ownership: a configuration owns `document` and `credential_paths`. It borrows the file's path and the
 *            flags' object.
 * Threads:   a complete configuration never changes, and any thread may read it. */
#ifndef HS_DAEMON_CONFIG_H
#define HS_DAEMON_CONFIG_H

#include "daemon/config/address.h"
#include "daemon/config/model_settings.h"
#include "daemon/system/files.h"
#include "daemon/system/log.h"
#include "daemon/system/resources.h"

enum {
    HS_MAX_ADDRESSES = 8,
    HS_CREDENTIAL_COUNT = 4,
};

typedef struct hs_addresses {
    int count;
    hs_address at[HS_MAX_ADDRESSES];
    bool is_default;
} hs_addresses;

typedef struct hs_access_log {
    bool is_on;
    const char *file; /* NULL for standard error */
} hs_access_log;

/* docs/settings.md describes the fields under these names. */
typedef struct hs_config {
    json_t *paths, *models;
    double poll_seconds;
    bool require_models, strict_readiness;
    hs_load_time load;
    double idle_unload_seconds, sequence_idle_seconds;

    hs_addresses listen, grpc_listen, monitor_listen;
    const char *tls_certificate, *tls_key, *keys_file, *admin_keys_file;
    json_t *allowed_hosts;
    bool strict_json, compress_answers;

    size_t workers, threads;
    /* Set if neither `workers` nor `threads` was given. Each thread of a worker's team may then take a
     * request of its own when many are waiting. */
    bool splits_teams;
    bool limits_runs; /* `workers` was given, so no request overtakes another */
    hs_placement delegates;
    json_t *profiles;
    bool strict_placement, delegate_small_regions;
    const char *cache_folder;

    hs_log_level log_level;
    bool log_format; /* set for JSON */
    hs_access_log access_log;

    size_t max_memory_bytes, max_body_bytes, max_inflated_bytes, max_bytes_in_flight, max_run_bytes;
    size_t max_connections, max_queue, max_sequences, max_cached_variants, max_cached_bytes;
    size_t max_rank, max_json_depth, max_image_pixels;
    double request_timeout_seconds, transfer_timeout_seconds, load_timeout_seconds;
    double drain_delay_seconds, stop_timeout_seconds, grpc_max_connection_seconds;
    size_t idle_timeout_seconds;

    bool delegates_forced; /* the flag was given, and overrides each model's own setting */
    const char *file;      /* NULL if there is none */
    json_t *document;
    char *credential_paths[HS_CREDENTIAL_COUNT]; /* for the settings that systemd's credentials gave */
} hs_config;

/* Sets the defaults. It cannot fail, and the configuration then needs hs_config_free. After it, read the
 * file, then read the flags, and then call hs_config_complete. */
void hs_config_init(hs_config *config);
hs_status hs_config_read_file(hs_config *config, const char *path, hs_error *err);
/* Call this instead of hs_config_read_file if there is no file. */
hs_status hs_config_read_no_file(hs_config *config, hs_error *err);
/* Applies the command line's settings. `flags` is an object with the same keys as the file. */
hs_status hs_config_read_flags(hs_config *config, json_t *flags, hs_error *err);
/* Fills in the settings whose defaults depend on the machine. */
void hs_config_complete(hs_config *config, hs_resources resources);
void hs_config_free(hs_config *config);

/* Resolves a path from the settings file. A relative path starts from that file's folder. */
hs_path hs_config_path(const hs_config *config, const char *path);
/* The part of the budget that loads leave to requests, so that a load that will not fit runs out first. */
static inline size_t hs_load_headroom(const hs_config *config)
{
    return config->max_memory_bytes / 16;
}

/* Adds the state of the memory budget to the message of an HS_NO_MEMORY error. Returns the error's status. */
hs_status hs_explain_memory(const hs_config *config, hs_error *err);

#endif
