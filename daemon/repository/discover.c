#include "daemon/repository/discover.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/base/names.h"
#include "daemon/repository/checkpoints.h"
#include "daemon/repository/strays.h"
#include "daemon/repository/triton_config.h"

struct finder {
    hs_sources *sources;
    const hs_search *search;
    const hs_config *config; /* for its "paths" and "models" */
    bool may_be_empty;
};

HS_PRINTF(3, 4) static hs_status warn(const struct finder *finder, hs_error *err, const char *format, ...)
{
    hs_sources *sources = finder->sources;
    hs_error warning;
    va_list args;

    va_start(args, format);
    hs_error_vset(&warning, HS_OK, format, args);
    va_end(args);
    if (!sources->warnings)
        sources->warnings = json_object();
    return json_object_set_new_nocheck(sources->warnings, warning.message, json_true()) == 0
               ? HS_OK
               : hs_out_of_memory(err);
}

static hs_status warn_if_stray(const struct finder *finder, const char *path, hs_error *err)
{
    hs_error advice;

    if (!hs_is_file_or_bundle(path) || !hs_is_stray(path, &advice))
        return HS_OK;
    return warn(finder, err, "%s is skipped: %s", path, advice.message);
}

/* Adding one model */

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
    if (hs_source_read_settings(source, &document, &settings, err) != HS_OK) {
        status = err->status == HS_NO_MEMORY ? HS_NO_MEMORY : HS_OK;
        hs_model_settings_read(NULL, &settings, err);
    }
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

/* In a repository, M.ONNX, a package and a checkpoint's folder give way to any other model of their name. */
static bool gives_way(const hs_source *source)
{
    const char *extension = source->location.text + hs_model_stem_length(source->location.text);

    return source->in_repository &&
           (source->is_folder ? source->is_checkpoint_folder
                              : hs_is_named_as_package(extension) || strpbrk(extension, "ONXPTE"));
}

static hs_status warn_of_misnamed_settings(const struct finder *finder, const hs_source *source,
                                           hs_error *err)
{
    const char *location = source->location.text;

    HS_TRY(warn_if_stray(finder, hs_path_of("%s.json", location).text, err));
    if (!source->is_folder)
        return HS_OK;
    HS_TRY(warn_if_stray(finder, hs_path_of("%s/model.onnx.json", location).text, err));
    HS_TRY(warn_if_stray(finder, hs_path_of("%s/model.mlpackage.json", location).text, err));
    return warn_if_stray(finder, hs_path_of("%s/model.pte.json", location).text, err);
}

static hs_status add(const struct finder *finder, hs_source *source, hs_error *err)
{
    hs_sources *sources = finder->sources;
    const bool is_known = json_object_get(sources->names, source->name) != NULL;

    if (!sources->names)
        sources->names = json_object();
    if (json_object_set_new_nocheck(sources->names, source->name, json_true()) != 0)
        return hs_out_of_memory(err);
    for (size_t i = 0; is_known && i < sources->count; i++)
        if (strcmp(sources->items[i].name, source->name) == 0 && !gives_way(source) &&
            !gives_way(&sources->items[i]))
            return hs_fail(err, HS_INVALID,
                           "two models are named \"%s\": %s and %s; rename one, or give it as NAME=PATH",
                           source->name, sources->items[i].location.text, source->location.text);
    source->configured = json_object_get(finder->config->models, source->name);
    HS_TRY(warn_of_misnamed_settings(finder, source, err));
    return append_versions(sources, source, err);
}

/* Adding a repository */

static hs_status warn_of_no_model(const struct finder *finder, const char *folder, hs_error *err)
{
    const hs_path compiled = hs_path_of("%s/model.mlmodelc", folder);

    if (access(folder, R_OK | X_OK) != 0)
        return warn(finder, err, "%s is skipped: it cannot be read", folder);
    if (hs_is_folder(compiled.text))
        return warn_if_stray(finder, compiled.text, err);
    return warn(finder, err,
                "%s is skipped: it has no model.onnx, model.pte or model.mlpackage, and no model.safetensors "
                "with a config.json; export or save the model as one of those, or name its file with the "
                "\"file\" setting",
                folder);
}

static hs_status add_entry(const struct finder *finder, const char *repository, const char *entry,
                           hs_error *err)
{
    hs_path path = hs_path_of("%s/%s", repository, entry);
    bool is_folder = hs_is_plain_folder(path.text);
    hs_source source;

    if (!is_folder && entry[hs_model_stem_length(entry)] == '\0')
        return warn_if_stray(finder, path.text, err);
    if (is_folder && !hs_folder_has_model(finder->config, entry, path.text) &&
        !hs_holds_triton_config(path.text)) {
        if (!hs_is_checkpoint_folder(path.text))
            return warn_of_no_model(finder, path.text, err);
        if (hs_checkpoint_is_unsupported(path.text, err))
            return warn(finder, err, "%s is skipped: %s", path.text, err->message);
    }
    if (hs_source_init(&source, NULL, path.text, err) != HS_OK)
        return warn(finder, err, "%s is skipped: %s", path.text, err->message);
    source.in_repository = true;
    return add(finder, &source, err);
}

static int is_visible(const struct dirent *entry)
{
    return hs_is_visible_entry(entry->d_name);
}

static bool is_sought(const struct finder *finder, const char *entry)
{
    const char *name = finder->search->only_name;

    return !name || strcmp(entry, name) == 0 ||
           (hs_model_stem_length(entry) == strlen(name) && strncmp(entry, name, strlen(name)) == 0);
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
        if (status == HS_OK && is_sought(finder, entries[i]->d_name))
            status = add_entry(finder, folder, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    if (status == HS_OK && finder->sources->count == known && !finder->may_be_empty)
        return hs_fail(
            err, HS_NOT_FOUND,
            "%s holds no model; a model is NAME.onnx, NAME.pte, NAME.mlpackage, NAME/model.EXT, "
            "NAME/VERSION/model.EXT, NAME/onnx/model.onnx, or NAME/model.safetensors with its config.json",
            folder);
    return status;
}

/* Adding paths */

/* `name` is NULL unless the user gave one. */
static hs_status add_model(const struct finder *finder, const char *name, const char *path, hs_error *err)
{
    hs_source source;

    HS_TRY(hs_source_init(&source, name, path, err));
    return add(finder, &source, err);
}

static hs_status warn_of_restart(const struct finder *finder, const char *folder, hs_folder_verdict verdict,
                                 hs_error *err)
{
    if (verdict.kind != HS_MODEL_FOLDER && verdict.after_restart == HS_MODEL_FOLDER)
        return warn(finder, err,
                    "%s is a repository, but a restart would take it for one model's folder; to keep it a "
                    "repository, move that model's files into a folder named after it",
                    folder);
    if (verdict.kind == HS_MODEL_FOLDER && verdict.after_restart >= HS_REPOSITORY)
        return warn(
            finder, err,
            "%s is one model's folder, so no other model in it is served until a restart takes it for a "
            "repository; to keep it one model's, give it as NAME=PATH",
            folder);
    return HS_OK;
}

static hs_status add_alias(const struct finder *finder, const char *folder, hs_error *err)
{
    const hs_path name = hs_folder_name(folder);

    if (!hs_holds_usual_file(folder) || strlen(name.text) > HS_MAX_NAME)
        return HS_OK;
    memcpy(finder->sources->alias, name.text, sizeof finder->sources->alias);
    return warn(
        finder, err,
        "%s is taken for a repository, whose model \"model\" answers to \"%s\" too; to serve that one "
        "alone, give the folder as NAME=PATH",
        folder, name.text);
}

static hs_status add_folder(const struct finder *finder, const char *folder, hs_error *err)
{
    const bool has_model = hs_folder_has_model(finder->config, hs_folder_name(folder).text, folder) ||
                           hs_is_checkpoint_folder(folder);
    hs_folder_verdict verdict;

    if (has_model ? finder->search->wants_one_model : hs_is_triton_folder(folder))
        return add_model(finder, NULL, folder, err);
    HS_TRY(hs_folder_judge(finder->search->verdicts, finder->config, folder, &verdict, err));
    HS_TRY(warn_of_restart(finder, folder, verdict, err));
    if (verdict.kind == HS_MODEL_FOLDER)
        return has_model ? add_model(finder, NULL, folder, err) : warn_of_no_model(finder, folder, err);
    HS_TRY(add_repository(finder, folder, err));
    return verdict.kind == HS_AMBIGUOUS_REPOSITORY ? add_alias(finder, folder, err) : HS_OK;
}

static hs_status add_location(const struct finder *finder, const char *name, hs_path location, hs_error *err)
{
    char *path = location.text;

    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    if (access(path, F_OK) != 0)
        return hs_fail(err, HS_NOT_FOUND, "%s: %m", path);
    if (hs_is_plain_folder(path) && !name)
        return add_folder(finder, path, err);
    if (hs_is_plain_folder(path) && !hs_folder_has_model(finder->config, name, path) &&
        !hs_is_checkpoint_folder(path) && !hs_holds_triton_config(path))
        return hs_fail(err, HS_INVALID, "%s cannot be named \"%s\": it is not one model's folder", path,
                       name);
    return add_model(finder, name, path, err);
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

/* Of two that both give way, the first stays. */
static const hs_source *find_rival(const hs_sources *sources, const hs_source *source)
{
    for (const hs_source *other = sources->items; other < sources->items + sources->count; other++)
        if (strcmp(other->name, source->name) == 0 &&
            strcmp(other->location.text, source->location.text) != 0 && (other < source || !gives_way(other)))
            return other;
    return NULL;
}

/* Once every path is in. */
static hs_status settle_names(const struct finder *finder, hs_error *err)
{
    hs_sources *sources = finder->sources;
    hs_status status = HS_OK;

    for (size_t i = sources->count; i-- > 0;) {
        hs_source *source = &sources->items[i];
        const hs_source *rival = gives_way(source) ? find_rival(sources, source) : NULL;

        if (strcmp(source->name, sources->alias) == 0)
            *sources->alias = '\0';
        if (!rival)
            continue;
        if (warn(finder, err, "%s is skipped: %s has the same name; rename one", source->location.text,
                 rival->location.text) != HS_OK)
            status = err->status;
        memmove(source, source + 1, (--sources->count - i) * sizeof *source);
    }
    return status;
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
    return settle_names(finder, status == HS_OK ? err : &later) == HS_OK ? status : err->status;
}

hs_status hs_discover(hs_sources *sources, const hs_search *search, hs_error *err)
{
    const hs_status status = add_paths(&(struct finder){.sources = sources,
                                                        .search = search,
                                                        .config = search->config,
                                                        .may_be_empty = search->may_be_empty},
                                       err);

    hs_sources_warn(sources, NULL);
    return status;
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
    struct finder finder = {
        .sources = sources, .search = search, .config = search->config, .may_be_empty = true};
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

void hs_sources_warn(const hs_sources *sources, const json_t *earlier)
{
    const char *warning;
    json_t *value;

    json_object_foreach (sources->warnings, warning, value) {
        if (!json_object_get(earlier, warning))
            hs_log(HS_LOG_WARNING, "%s", warning);
    }
}

void hs_sources_free(hs_sources *sources)
{
    json_decref(sources->names);
    json_decref(sources->warnings);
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
