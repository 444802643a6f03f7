#include "daemon/config/model_settings.h"

#include <string.h>

enum {
    USUAL_BATCH = 8,
};

static hs_status read_unlisted(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const char *const names[] = {[HS_UNLISTED_COMPILE] = "compile", [HS_UNLISTED_REJECT] = "reject"};
    int index;

    (void)setting;
    HS_TRY(hs_read_choice(value, "value", names, HS_COUNT_OF(names), &index, err));
    *(hs_unlisted *)field = (hs_unlisted)index;
    return HS_OK;
}

static size_t count_stars(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == '*';
    return count;
}

static hs_status read_state(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const char *const words[] = {"reset"};
    hs_state_settings *state = field;
    const char *input, *output;
    json_t *name;

    if (json_is_string(value)) {
        state->is_reset = true;
        return hs_read_choice(value, "value", words, HS_COUNT_OF(words), &(int){0}, err);
    }
    if (json_object_size(value) == 0)
        return hs_json_mismatch(
            err, "\"reset\", or inputs with their outputs, as in {\"past.*\": \"present.*\"}", value);
    state->pairs = value;
    json_object_foreach (value, input, name) {
        if (hs_read_text(setting, name, &output, err) != HS_OK)
            return hs_error_prefix(err, "\"%s\"", input);
        if (count_stars(input) > 1 || count_stars(output) != count_stars(input))
            return hs_fail(err, HS_INVALID, "\"%s\" and \"%s\" must have one \"*\" each, or none", input,
                           output);
    }
    return HS_OK;
}

hs_status hs_read_load_time(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const char *const words[] = {"startup", "on_demand"};
    int word;

    (void)setting;
    HS_TRY(hs_read_choice(value, "value", words, HS_COUNT_OF(words), &word, err));
    *(hs_load_time *)field = word == 0 ? HS_LOAD_AT_STARTUP : HS_LOAD_ON_DEMAND;
    return HS_OK;
}

static hs_status read_task(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    const int first = HS_NO_TASK + 1;
    int index;

    (void)setting;
    HS_TRY(
        hs_read_choice(value, "task", hs_model_task_names + first, HS_MODEL_TASK_COUNT - first, &index, err));
    *(hs_model_task *)field = (hs_model_task)(first + index);
    return HS_OK;
}

static hs_status read_pooling(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const char *const names[] = {"mean", "cls", "max", "last"};
    int index;

    (void)setting;
    HS_TRY(hs_read_choice(value, "value", names, HS_COUNT_OF(names), &index, err));
    *(const char **)field = names[index];
    return HS_OK;
}

static hs_status read_precision(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const char *const words[] = {"int8"};
    int word;

    (void)setting;
    HS_TRY(hs_read_choice(value, "value", words, HS_COUNT_OF(words), &word, err));
    *(hs_precision *)field = HS_PRECISION_INT8;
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
hs_status hs_read_model_file(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    HS_TRY(hs_read_text(setting, value, field, err));

    const char *path = json_string_value(value);

    if (path[0] == '/' || climbs(path))
        return hs_fail(err, HS_INVALID,
                       "\"%s\" must stay inside the model's folder: give a relative path with no \"..\"",
                       path);
    return HS_OK;
}

/* An object of files. */
static hs_status read_files(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    const char *key, *path;
    json_t *file;

    HS_TRY(hs_read_object(setting, value, field, err));
    json_object_foreach (value, key, file) {
        if (hs_read_model_file(setting, file, &path, err) != HS_OK)
            return hs_error_prefix(err, "\"%s\"", key);
    }
    return HS_OK;
}

static hs_status read_labels(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    const char *path;

    if (json_is_object(value))
        return read_files(setting, value, field, err);
    *(json_t **)field = value;
    return hs_read_model_file(setting, value, &path, err);
}

static hs_status read_pad(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const hs_setting table[] = {
        {HS_SETTING(hs_pad_settings, dims, hs_read_texts)},
        {HS_SETTING(hs_pad_settings, values, hs_read_object)},
    };

    (void)setting;
    HS_TRY(hs_settings_read(table, HS_COUNT_OF(table), value, field, err));
    if (json_array_size(((hs_pad_settings *)field)->dims) == 0)
        return hs_fail(err, HS_INVALID, "\"dims\" must name the dims to pad, as in [\"sequence\"]");
    return HS_OK;
}

static hs_status read_batching(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const hs_setting table[] = {
        {HS_SETTING(hs_batching_settings, dim, hs_read_text)},
        {HS_SETTING(hs_batching_settings, max_size, hs_read_count), .min = 1, .max = HS_MAX_BATCH},
        {HS_SETTING(hs_batching_settings, max_delay_us, hs_read_count), .min = 0, .max = HS_MAX_DELAY_US},
    };
    hs_batching_settings *batching = field;

    (void)setting;
    batching->max_size = USUAL_BATCH;
    HS_TRY(hs_settings_read(table, HS_COUNT_OF(table), value, batching, err));
    return batching->dim
               ? HS_OK
               : hs_fail(err, HS_INVALID, "\"dim\" must name the dim to join along, as in \"batch\"");
}

static hs_status read_probe(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const hs_setting table[] = {
        {HS_SETTING(hs_probe_settings, tolerance, hs_read_number), .min = 0, .max = 1e6},
        {HS_SETTING(hs_probe_settings, inputs, read_files)},
    };

    (void)setting;
    ((hs_probe_settings *)field)->is_off = json_is_false(value);
    return json_is_boolean(value) ? HS_OK : hs_settings_read(table, HS_COUNT_OF(table), value, field, err);
}

static hs_status check_versions(const json_t *list, hs_error *err)
{
    int64_t version;

    for (size_t i = 0; i < HS_MAX(json_array_size(list), 1); i++)
        if (!hs_json_read_size(json_array_get(list, i), &version) || version == 0)
            return hs_json_mismatch(err, "a version: a whole number from 1 up", json_array_get(list, i));
    return HS_OK;
}

static hs_status read_version_policy(const hs_setting *setting, json_t *value, void *field, hs_error *err)
{
    static const hs_setting table[] = {
        {HS_SETTING(hs_version_policy, latest, hs_read_count), .min = 1, .max = 1e6}};
    static const char *const words[] = {"latest", "all"};
    hs_version_policy *policy = field;
    int word;

    (void)setting;
    if (json_is_object(value))
        return hs_settings_read(table, HS_COUNT_OF(table), value, policy, err);
    if (json_is_array(value))
        return check_versions(policy->specific = value, err);
    HS_TRY(hs_read_choice(value, "value", words, HS_COUNT_OF(words), &word, err));
    policy->latest = word == 0 ? 1 : SIZE_MAX;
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
    {SETTING(file, hs_read_model_file)},
    {SETTING(method, hs_read_text)},
    {SETTING(precision, read_precision)},
    {SETTING(state, read_state)},
    {SETTING(sequence_idle_seconds, hs_read_number), .min = HS_LEAST_SEQUENCE_IDLE_SECONDS,
     .max = HS_MAX_IDLE_SECONDS},
    {SETTING(max_sequence_length, hs_read_count), .min = 1, .max = 1e9},
    {SETTING(inputs, hs_read_texts)},
    {SETTING(outputs, hs_read_texts)},
    {SETTING(columns, hs_read_texts)},
    {SETTING(pad, read_pad)},
    {SETTING(batching, read_batching)},
    {SETTING(probe, read_probe)},
    {SETTING(defaults, hs_read_object)},
    {SETTING(labels, read_labels)},
    {SETTING(version_policy, read_version_policy)},
    {SETTING(load, hs_read_load_time)},
    {SETTING(idle_unload_seconds, hs_read_number), .min = 0, .max = HS_MAX_IDLE_SECONDS},
    {SETTING(task, read_task)},
    {SETTING(pooling, read_pooling)},
    {SETTING(max_tokens, hs_read_count), .min = 1, .max = HS_MAX_TEXT_TOKENS},
    {SETTING(accept_token_ids, hs_read_flag)},
    {SETTING(image, hs_read_image_settings)},
};

hs_status hs_model_settings_read(json_t *object, hs_model_settings *out, hs_error *err)
{
    bool lists = json_object_get(object, "shapes") || json_object_get(object, "dims");

    *out = (hs_model_settings){.unlisted = lists ? HS_UNLISTED_REJECT : HS_UNLISTED_COMPILE,
                               .probe.tolerance = 1e-4,
                               .idle_unload_seconds = -1,
                               .version_policy.latest = 1};
    if (object)
        HS_TRY(hs_settings_read(table, HS_COUNT_OF(table), object, out, err));
    if (out->shapes && out->dims)
        return hs_fail(err, HS_INVALID, "give either \"shapes\" or \"dims\", not both");
    if (out->pooling && out->task != HS_NO_TASK && out->task != HS_FEATURE_EXTRACTION &&
        out->task != HS_IMAGE_FEATURE_EXTRACTION)
        return hs_fail(
            err, HS_INVALID,
            "\"pooling\" is only for the task \"feature-extraction\", or \"image-feature-extraction\"");
    if (hs_settings_ask_for_photos(out) &&
        (out->max_tokens || out->accept_token_ids || (out->task && !hs_is_image_task(out->task))))
        return hs_fail(err, HS_INVALID,
                       "some of the settings are for texts, and some for photos; a model takes only one");
    return HS_OK;
}

void hs_model_settings_follow_file(hs_model_settings *settings, const json_t *object,
                                   const hs_signature *file)
{
    if (file->listed_count > 0 && !json_object_get(object, "unlisted"))
        settings->unlisted = HS_UNLISTED_REJECT;
}
