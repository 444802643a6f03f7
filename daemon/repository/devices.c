#include "daemon/repository/devices.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/system/files.h"
#include "daemon/system/log.h"

#ifndef HS_DELEGATES_FROM_BINDIR /* make works it out from the configured folders */
#define HS_DELEGATES_FROM_BINDIR "../lib/hotshape"
#endif

/* What "auto" tries, in order. NULL ends the list. */
static const char *const automatic_delegates[] = {"dnnl", NULL};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Relative to the program, so that a build tree and a moved installation both work. */
static hs_status find_folder(hs_path *out, hs_error *err)
{
    hs_path home;

    HS_TRY(hs_program_folder(&home, err));
    *out = hs_path_of("%s/delegates", home.text);
    if (!hs_is_folder(out->text))
        *out = hs_path_of("%s/%s", home.text, HS_DELEGATES_FROM_BINDIR);
    return HS_OK;
}

/* Empty if there is none. systemd sets the first of these for a unit that has CacheDirectory. */
static hs_path find_cache_folder(const hs_config *config)
{
    static const char *const places[][2] = {
        {"CACHE_DIRECTORY", ""}, {"XDG_CACHE_HOME", "/hotshape"}, {"HOME", "/.cache/hotshape"}};

    if (config->cache_folder && config->cache_folder[0] == '/')
        return hs_path_of("%s", config->cache_folder);
    if (config->cache_folder)
        return hs_path_of("%s/%s", hs_path_folder(config->file).text, config->cache_folder);
    for (size_t i = 0; i < HS_COUNT_OF(places); i++) {
        const char *base = getenv(places[i][0]);

        if (base && base[0] == '/')
            return hs_path_of("%.*s%s", (int)strcspn(base, ":"), base, places[i][1]);
    }
    return (hs_path){""};
}

HS_PRINTF(2, 3) static void log_for_delegate(bool is_warning, const char *format, ...)
{
    hs_error line;
    va_list args;

    va_start(args, format);
    hs_error_vset(&line, HS_OK, format, args);
    va_end(args);
    hs_log(is_warning ? HS_LOG_WARNING : HS_LOG_INFO, "%s", line.message);
}

/* Adds each option to *flat as a string. Those within an object get its key and a dot before theirs. */
static void flatten(json_t **flat, const char *outer, json_t *options)
{
    const char *key;
    json_t *value;

    json_object_foreach (options, key, value) {
        const hs_path name = hs_path_of("%s%s%s", outer, *outer ? "." : "", key);

        if (json_is_object(value))
            flatten(flat, key, value);
        else if (json_is_number(value))
            hs_json_put(flat, name.text, json_sprintf("%.16g", json_number_value(value)));
        else if (json_is_boolean(value))
            hs_json_put(flat, name.text, json_string(json_is_true(value) ? "true" : "false"));
        else
            hs_json_put(flat, name.text, json_incref(value));
    }
}

static hs_status open_profile(const hs_config *config, hs_started *started, hs_device **out, hs_error *err)
{
    const char *name = started->name;
    const hs_profile profile = hs_profile_find(config->profiles, name);
    const hs_path cache = find_cache_folder(config);
    hs_device_setup setup = {
        .cache_folder = *cache.text ? cache.text : NULL, .log = log_for_delegate, .name = name};
    hs_path folder;

    HS_TRY(find_folder(&folder, err));

    json_t *flat = json_object(), *value;
    const char *key;

    flatten(&flat, "", profile.options);

    hs_device_option *options = flat ? calloc(json_object_size(flat) + 1, sizeof *options) : NULL;

    if (!options) {
        json_decref(flat);
        return hs_out_of_memory(err);
    }
    json_object_foreach (flat, key, value) {
        options[setup.option_count++] = (hs_device_option){.key = key, .value = json_string_value(value)};
    }
    setup.options = options;

    const hs_status status =
        hs_device_open(folder.text, profile.delegate, &setup, &started->health, out, err);

    free(options);
    json_decref(flat);
    return status;
}

/* The wait doubles while the device keeps failing, since a request that hangs it may be sent again and again.
 */
static void reopen_if_due(hs_started *started, const hs_config *config)
{
    const uint64_t first_delay_ns = 1000000000, longest_delay_ns = 60 * first_delay_ns;
    const uint64_t since_ns = hs_now_ns() - started->tried_ns;
    hs_device *device;
    hs_error err;

    if (started->health.is_up || since_ns < started->retry_delay_ns)
        return;
    started->retry_delay_ns =
        since_ns > 10 * longest_delay_ns
            ? first_delay_ns
            : HS_MIN(HS_MAX(2 * started->retry_delay_ns, first_delay_ns), longest_delay_ns);
    if (open_profile(config, started, &device, &err) == HS_OK) {
        hs_log(HS_LOG_INFO, "delegate \"%s\" has been opened again", started->name);
        hs_device_release(started->device);
        started->device = device;
    } else {
        hs_log(HS_LOG_WARNING, "%s; the next try is in %.0f s", err.message,
               (double)started->retry_delay_ns / 1e9);
    }
    started->tried_ns = hs_now_ns();
}

static hs_status add(hs_devices *devices, const hs_config *config, const char *name, hs_error *err)
{
    hs_started *started = calloc(1, sizeof *started);

    if (!started)
        return hs_out_of_memory(err);
    snprintf(started->name, sizeof started->name, "%s", name);
    if (open_profile(config, started, &started->device, err) != HS_OK) {
        free(started);
        return json_object_get(config->profiles, name) ? hs_error_prefix(err, "profile \"%s\"", name)
                                                       : err->status;
    }
    started->next = devices->first;
    devices->first = started;
    return HS_OK;
}

/* A device that is still lost is given as it is, and the engine then does its work. */
static hs_status find_or_start(hs_devices *devices, const hs_config *config, const char *name,
                               hs_device **out, hs_error *err)
{
    hs_started *started = devices->first;

    while (started && strcmp(started->name, name) != 0)
        started = started->next;
    if (started) {
        reopen_if_due(started, config);
    } else {
        HS_TRY(add(devices, config, name, err));
        started = devices->first;
    }
    hs_device_retain(started->device);
    *out = started->device;
    return HS_OK;
}

static hs_status start(hs_devices *devices, const hs_config *config, const char *name, hs_device **out,
                       hs_error *err)
{
    pthread_mutex_lock(&lock);

    const hs_status status = find_or_start(devices, config, name, out, err);

    pthread_mutex_unlock(&lock);
    return status;
}

static void choose_automatically(hs_devices *devices, const hs_config *config, hs_model_options *options)
{
    hs_error err;

    for (const char *const *name = automatic_delegates; *name; name++) {
        if (start(devices, config, *name, &options->devices[options->device_count], &err) == HS_OK)
            options->device_count++;
        else
            hs_log(err.status == HS_NOT_FOUND ? HS_LOG_DEBUG : HS_LOG_WARNING, "going on without %s: %s",
                   *name, err.message);
    }
}

static bool is_on(hs_switch own, bool otherwise)
{
    return own == HS_SWITCH_UNSET ? otherwise : own == HS_SWITCH_ON;
}

hs_status hs_devices_choose(hs_devices *devices, const hs_config *config, const hs_model_settings *model,
                            hs_model_options *options, hs_error *err)
{
    const bool own_applies = model->delegates.kind != HS_PLACEMENT_UNSET && !config->delegates_forced;
    const hs_placement *placement = own_applies ? &model->delegates : &config->delegates;

    options->returns_small_regions = !is_on(model->delegate_small_regions, config->delegate_small_regions);
    options->forbids_fallback =
        placement->count > 0 && is_on(model->strict_placement, config->strict_placement);
    options->only_where_faster = placement->kind == HS_PLACEMENT_AUTO;
    options->device_count = 0;
    if (placement->count > 0)
        devices->has_named = true;
    if (placement->kind == HS_PLACEMENT_AUTO)
        choose_automatically(devices, config, options);
    for (int i = 0; i < placement->count; i++, options->device_count++)
        HS_TRY(start(devices, config, placement->names[i], &options->devices[i], err));
    return HS_OK;
}

void hs_devices_release(const hs_model_options *options)
{
    for (int i = 0; i < options->device_count; i++)
        hs_device_release(options->devices[i]);
}

void hs_devices_reopen(hs_devices *devices, const hs_config *config)
{
    pthread_mutex_lock(&lock);
    for (hs_started *started = devices->first; started; started = started->next)
        reopen_if_due(started, config);
    pthread_mutex_unlock(&lock);
}

void hs_devices_close(hs_devices *devices)
{
    while (devices->first) {
        hs_started *started = devices->first;

        devices->first = started->next;
        hs_device_release(started->device);
        free(started);
    }
}
