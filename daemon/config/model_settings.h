/* model_settings.h - one model's settings, checked as far as they can be without the model.
 *
 * Ownership: the fields borrow from the object that was read.
 * Threads:   any thread. */
#ifndef HS_DAEMON_MODEL_SETTINGS_H
#define HS_DAEMON_MODEL_SETTINGS_H

#include "api/task.h"
#include "daemon/config/image_settings.h"
#include "daemon/config/placement.h"
#include "hotshape/engine.h"

#define HS_TRITON_CONFIG "config.pbtxt"

#define HS_LEAST_SEQUENCE_IDLE_SECONDS 0.001

enum {
    HS_MAX_BATCH = 1 << 16,
    HS_MAX_DELAY_US = 60 * 1000 * 1000,
    /* The most listed variants. A few dims multiply quickly, and every variant is compiled and run at
     * load. */
    HS_MAX_LISTED = 4096,
    HS_MAX_IDLE_SECONDS = 365 * 24 * 60 * 60,
    HS_MAX_TEXT_TOKENS = 1 << 20, /* the highest "max_tokens" */
};

typedef enum hs_unlisted {
    HS_UNLISTED_COMPILE,
    HS_UNLISTED_REJECT,
} hs_unlisted;

typedef enum hs_load_time {
    HS_LOAD_UNSET,
    HS_LOAD_AT_STARTUP,
    HS_LOAD_ON_DEMAND,
} hs_load_time;

typedef struct hs_state_settings {
    bool is_reset;
    json_t *pairs; /* outputs, by input */
} hs_state_settings;

typedef enum hs_precision {
    HS_PRECISION_OF_FILE,
    HS_PRECISION_INT8,
} hs_precision;

typedef struct hs_pad_settings {
    json_t *dims, *values;
} hs_pad_settings;

typedef struct hs_batching_settings {
    const char *dim;
    size_t max_size, max_delay_us;
} hs_batching_settings;

typedef struct hs_probe_settings {
    bool is_off;
    double tolerance;
    json_t *inputs; /* files, by input */
} hs_probe_settings;

typedef struct hs_version_policy {
    size_t latest;    /* serve this many of the highest versions */
    json_t *specific; /* if not NULL, serve these versions instead */
} hs_version_policy;

/* A pointer is NULL where the key is absent. */
typedef struct hs_model_settings {
    json_t *shapes, *dims, *axes;
    hs_unlisted unlisted;
    hs_pad_settings pad;
    hs_batching_settings batching;
    hs_probe_settings probe;
    json_t *defaults;
    json_t *labels; /* a file for every output, or files by output */
    hs_placement delegates;
    hs_switch strict_placement, delegate_small_regions;
    hs_version_policy version_policy;
    hs_load_time load;
    double idle_unload_seconds; /* negative if the key is absent */
    const char *file, *method;
    hs_precision precision;
    hs_state_settings state;
    double sequence_idle_seconds; /* 0 if the key is absent, as the next is */
    size_t max_sequence_length;
    json_t *inputs, *outputs, *columns;
    json_t *triton; /* the folder's config.pbtxt, which is no key of the object */

    /* For texts and photos. A task or a length is 0 where the key is absent. */
    hs_model_task task;
    const char *pooling;
    size_t max_tokens;
    bool accept_token_ids;
    hs_image_settings image;
} hs_model_settings;

static inline bool hs_settings_ask_for_photos(const hs_model_settings *settings)
{
    return settings->image.is_set || hs_is_image_task(settings->task);
}

/* A string in a config.pbtxt, where one that is left out is empty. */
static inline const char *hs_triton_text(const json_t *message, const char *key)
{
    const char *text = json_string_value(json_object_get(message, key));

    return text ? text : "";
}

/* Reads "load", which the server's settings have too. */
hs_status hs_read_load_time(const hs_setting *setting, json_t *value, void *field, hs_error *err);
/* Reads the path of a file in the model's folder. */
hs_setting_reader hs_read_model_file;
/* A NULL `object` gives the defaults. */
hs_status hs_model_settings_read(json_t *object, hs_model_settings *out, hs_error *err);
/* Gives the defaults that depend on the model: shapes that its file enumerates count as a list. */
void hs_model_settings_follow_file(hs_model_settings *settings, const json_t *object,
                                   const hs_signature *file);

#endif
