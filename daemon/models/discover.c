#include "daemon/models/discover.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/names.h"

struct finder {
    hs_sources *sources;
    const hs_search *search;
    const hs_config *config; /* for its "paths" and "models" */
    bool may_be_empty;
    hs_log_level skips_level;
};

static hs_status append(hs_sources *sources, const hs_source *source, hs_error *err)
{
    if (sources->count == sources->capacity) {
        size_t capacity = 2 * sources->capacity + 1;
        hs_source *items = reallocarray(sources->items, capacity, sizeof *items);

        if (!items)
            return hs_out_of_memory(err);
        sources->items = items;
        sources->capacity = capacity;
    }
    sources->items[sources->count++] = *source;
    return HS_OK;
}

static hs_status append_versions(hs_sources *sources, hs_source *source, hs_error *err)
{
    hs_model_settings settings;
    hs_buffer versions = {0};
    hs_status status = HS_OK;
    json_t *document;

    /* The load will report what is wrong with them. */
    if (hs_source_read_settings(source, &document, &settings, err) != HS_OK)
        hs_model_settings_read(NULL, &settings, err);
    hs_source_list_versions(source, &settings, &versions);
    for (size_t i = 0; status == HS_OK && i < versions.length / sizeof(int64_t); i++) {
        hs_source_set_version(source, &settings, ((const int64_t *)(void *)versions.data)[i]);
        status = append(sources, source, err);
    }
    if (versions.failed)
        status = hs_out_of_memory(err);
    hs_buffer_free(&versions);
    json_decref(document);
    return status;
}

static hs_status add(const struct finder *finder, hs_source *source, hs_error *err)
{
    hs_sources *sources = finder->sources;

    for (size_t i = 0; i < sources->count; i++)
        if (strcmp(sources->items[i].name, source->name) == 0)
            return hs_fail(err, HS_INVALID,
                           "two models are named \"%s\": %s and %s; rename one, or give it as NAME=PATH",
                           source->name, sources->items[i].location.text, source->location.text);
    source->configured = json_object_get(finder->config->models, source->name);
    return append_versions(sources, source, err);
}

/* A folder with none of the usual files is still a model's if the server's settings pick its file. */
static bool is_model_folder(const hs_config *config, const char *name, const char *folder)
{
    return hs_is_model_folder(folder) || json_object_get(json_object_get(config->models, name), "file");
}

static hs_status add_entry(const struct finder *finder, const char *repository, const char *entry,
                           hs_error *err)
{
    hs_path path = hs_path_of("%s/%s", repository, entry);
    bool is_folder = hs_is_folder(path.text);
    hs_source source;

    if (!is_folder && entry[hs_model_stem_length(entry)] == '\0')
        return HS_OK;
    if (is_folder && !is_model_folder(finder->config, entry, path.text)) {
        hs_log(finder->skips_level, "%s is skipped: it %s", path.text,
               access(path.text, R_OK | X_OK) == 0 ? "has no model.onnx or model.pte" : "cannot be read");
        return HS_OK;
    }
    if (hs_source_init(&source, NULL, path.text, err) != HS_OK) {
        hs_log(finder->skips_level, "%s is skipped: %s", path.text, err->message);
        return HS_OK;
    }
    source.in_repository = true;
    return add(finder, &source, err);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
}

static hs_status add_repository(const struct finder *finder, const char *folder, hs_error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, alphasort);
    size_t known = finder->sources->count;
    hs_status status = HS_OK;

    if (count < 0)
        return errno == ENOMEM ? hs_out_of_memory(err) : hs_fail(err, HS_IO, "%s: %m", folder);
    for (int i = 0; i < count; i++) {
        if (status == HS_OK)
            status = add_entry(finder, folder, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    if (status == HS_OK && finder->sources->count == known && !finder->may_be_empty)
        return hs_fail(err, HS_NOT_FOUND,
                       "%s holds no model; a model is NAME.onnx, NAME.pte, NAME/model.EXT, "
                       "NAME/VERSION/model.EXT or NAME/onnx/model.onnx",
                       folder);
    return status;
}

/* `name` is NULL unless the user gave one. */
static hs_status add_location(const struct finder *finder, const char *name, hs_path location, hs_error *err)
{
    char *path = location.text;
    hs_source source;

    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    if (access(path, F_OK) != 0)
        return hs_fail(err, HS_NOT_FOUND, "%s: %m", path);
    if (hs_is_folder(path) && !is_model_folder(finder->config, name ? name : hs_path_leaf(path), path)) {
        if (name)
            return hs_fail(err, HS_INVALID, "%s cannot be named \"%s\": it is not one model's folder", path,
                           name);
        return add_repository(finder, path, err);
    }
    HS_TRY(hs_source_init(&source, name, path, err));
    return add(finder, &source, err);
}

static hs_path resolve(const struct finder *finder, const char *path)
{
    return finder->search->path_count > 0 ? hs_path_of("%s", path) : hs_config_path(finder->config, path);
}

static hs_status add_path(const struct finder *finder, const char *text, hs_error *err)
{
    size_t name_length = strcspn(text, "=/");
    hs_path whole = resolve(finder, text);

    /* A file's own name may have a "=" in it. */
    if (text[name_length] != '=' || access(whole.text, F_OK) == 0)
        return add_location(finder, NULL, whole, err);
    return add_location(finder, hs_path_of("%.*s", (int)name_length, text).text,
                        resolve(finder, text + name_length + 1), err);
}

/* A path that fails gives nothing, and the first failure is the one reported. */
static hs_status add_paths(const struct finder *finder, hs_error *err)
{
    const hs_search *search = finder->search;
    const json_t *configured = finder->config->paths;
    const size_t count = search->path_count > 0 ? (size_t)search->path_count : json_array_size(configured);
    hs_status status = HS_OK;
    hs_error later;

    finder->sources->settings = json_incref(finder->config->document);
    for (size_t i = 0; i < count; i++) {
        const char *path =
            search->path_count > 0 ? search->paths[i] : json_string_value(json_array_get(configured, i));
        const size_t known = finder->sources->count;

        if (add_path(finder, path, status == HS_OK ? err : &later) != HS_OK) {
            finder->sources->count = known;
            status = err->status;
        }
    }
    return status;
}

hs_status hs_discover(hs_sources *sources, const hs_search *search, hs_error *err)
{
    return add_paths(&(struct finder){sources, search, search->config, search->may_be_empty, HS_LOG_WARNING},
                     err);
}

static void warn_of_changes(json_t *used, json_t *unused)
{
    const char *key;
    json_t *value;

    json_object_foreach (unused, key, value) {
        if (strcmp(key, "paths") != 0 && strcmp(key, "models") != 0 &&
            !json_equal(value, json_object_get(used, key)))
            hs_log(HS_LOG_WARNING, "the setting \"%s\" has changed, but that takes a restart", key);
    }
}

hs_status hs_rediscover(hs_sources *sources, const hs_search *search, bool is_quiet, hs_error *err)
{
    struct finder finder = {sources, search, search->config, true, is_quiet ? HS_LOG_DEBUG : HS_LOG_WARNING};
    const char *file = search->config->file;
    hs_status status = HS_OK;
    hs_config fresh;

    hs_config_init(&fresh);
    if (file && hs_check_regular_file(file, err) == HS_OK) {
        finder.config = &fresh;
        status = hs_config_read_file(&fresh, file, err);
    }
    if (status == HS_OK && !is_quiet)
        warn_of_changes(search->config->document, fresh.document);
    if (status == HS_OK)
        status = add_paths(&finder, err);
    hs_config_free(&fresh);
    return status;
}

void hs_sources_free(hs_sources *sources)
{
    json_decref(sources->settings);
    free(sources->items);
    *sources = (hs_sources){0};
}

hs_status hs_sources_find(const hs_sources *sources, const char *name, hs_error *err)
{
    const char **names = calloc(sources->count + 1, sizeof *names);
    size_t count = 0;
    int index;

    if (!names)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < sources->count; i++)
        if (count == 0 || strcmp(names[count - 1], sources->items[i].name) != 0)
            names[count++] = sources->items[i].name;

    const hs_status status = hs_names_find(HS_NAMES("model", names, count), name, &index, err);

    free(names);
    return status;
}

hs_status hs_check_configured_names(const hs_sources *sources, const hs_config *config, hs_error *err)
{
    const char *name;
    json_t *settings;

    json_object_foreach (config->models, name, settings) {
        if (hs_sources_find(sources, name, err) != HS_OK)
            return hs_error_prefix(err, "%s: \"models\"", config->file);
    }
    return HS_OK;
}
