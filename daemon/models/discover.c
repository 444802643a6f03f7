#include "daemon/models/discover.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/names.h"

static hs_status add(hs_sources *sources, const hs_source *source, hs_error *err)
{
    for (size_t i = 0; i < sources->count; i++)
        if (strcmp(sources->items[i].name, source->name) == 0)
            return hs_fail(err, HS_INVALID,
                           "two models are named \"%s\": %s and %s; rename one, or give it as NAME=PATH",
                           source->name, sources->items[i].location.text, source->location.text);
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

/* A folder with none of the usual files is still a model's if the server's settings pick its file. */
static bool is_model_folder(const hs_config *config, const char *name, const char *folder)
{
    return hs_is_model_folder(folder) || json_object_get(json_object_get(config->models, name), "file");
}

static hs_status add_entry(hs_sources *sources, const hs_config *config, const char *repository,
                           const char *entry, hs_error *err)
{
    hs_path path = hs_path_of("%s/%s", repository, entry);
    bool is_folder = hs_is_folder(path.text);
    hs_source source;

    if (!is_folder && entry[hs_model_stem_length(entry)] == '\0')
        return HS_OK;
    if (is_folder && !is_model_folder(config, entry, path.text)) {
        hs_log(HS_LOG_WARNING, "%s is skipped: it %s", path.text,
               access(path.text, R_OK | X_OK) == 0 ? "has no model.onnx or model.pte" : "cannot be read");
        return HS_OK;
    }
    if (hs_source_init(&source, NULL, path.text, err) != HS_OK) {
        hs_log(HS_LOG_WARNING, "%s is skipped: %s", path.text, err->message);
        return HS_OK;
    }
    source.in_repository = true;
    return add(sources, &source, err);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
}

static hs_status add_repository(hs_sources *sources, const hs_config *config, const char *folder,
                                hs_error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, alphasort);
    size_t known = sources->count;
    hs_status status = HS_OK;

    if (count < 0)
        return hs_fail(err, HS_IO, "%s: %m", folder);
    for (int i = 0; i < count; i++) {
        if (status == HS_OK)
            status = add_entry(sources, config, folder, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    if (status == HS_OK && sources->count == known)
        return hs_fail(err, HS_NOT_FOUND,
                       "%s holds no model; a model is NAME.onnx, NAME.pte, NAME/model.EXT, "
                       "NAME/VERSION/model.EXT or NAME/onnx/model.onnx",
                       folder);
    return status;
}

/* `name` is NULL unless the user gave one. */
static hs_status add_location(hs_sources *sources, const hs_config *config, const char *name,
                              hs_path location, hs_error *err)
{
    char *path = location.text;
    hs_source source;

    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    if (access(path, F_OK) != 0)
        return hs_fail(err, HS_NOT_FOUND, "%s: %m", path);
    if (hs_is_folder(path) && !is_model_folder(config, name ? name : hs_path_leaf(path), path)) {
        if (name)
            return hs_fail(err, HS_INVALID, "%s cannot be named \"%s\": it is not one model's folder", path,
                           name);
        return add_repository(sources, config, path, err);
    }
    HS_TRY(hs_source_init(&source, name, path, err));
    return add(sources, &source, err);
}

/* A relative path starts from `base`, which is empty or ends in a slash. */
static hs_path resolve(const char *base, const char *path)
{
    return hs_path_of("%s%s", path[0] == '/' ? "" : base, path);
}

static hs_status add_path(hs_sources *sources, const hs_config *config, const char *base, const char *text,
                          hs_error *err)
{
    size_t name_length = strcspn(text, "=/");
    hs_path whole = resolve(base, text);

    /* A file's own name may have a "=" in it. */
    if (text[name_length] != '=' || access(whole.text, F_OK) == 0)
        return add_location(sources, config, NULL, whole, err);
    return add_location(sources, config, hs_path_of("%.*s", (int)name_length, text).text,
                        resolve(base, text + name_length + 1), err);
}

static hs_status add_configured(hs_sources *sources, const hs_config *config, hs_error *err)
{
    for (size_t i = 0; i < json_array_size(config->paths); i++) {
        hs_path base = hs_path_of("%.*s", (int)(hs_path_leaf(config->file) - config->file), config->file);

        HS_TRY(
            add_path(sources, config, base.text, json_string_value(json_array_get(config->paths, i)), err));
    }
    return HS_OK;
}

hs_status hs_discover(hs_sources *sources, const hs_config *config, char *const *paths, int path_count,
                      hs_error *err)
{
    for (int i = 0; i < path_count; i++)
        HS_TRY(add_path(sources, config, "", paths[i], err));
    return path_count > 0 ? HS_OK : add_configured(sources, config, err);
}

hs_status hs_check_configured_names(const hs_sources *sources, const hs_config *config, hs_error *err)
{
    const char **names = calloc(sources->count, sizeof *names);
    hs_status status = HS_OK;
    const char *name;
    json_t *settings;
    int index;

    if (!names)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < sources->count; i++)
        names[i] = sources->items[i].name;
    json_object_foreach (config->models, name, settings) {
        if (status == HS_OK)
            status = hs_names_find(HS_NAMES("model", names, sources->count), name, &index, err);
    }
    free(names);
    return status == HS_OK ? HS_OK : hs_error_prefix(err, "%s: \"models\"", config->file);
}

void hs_sources_free(hs_sources *sources)
{
    free(sources->items);
    *sources = (hs_sources){0};
}
