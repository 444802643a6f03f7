#include "daemon/repository/source.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/base/text.h"
#include "daemon/config/settings_file.h"
#include "daemon/repository/checkpoints.h"
#include "daemon/repository/sidecar_files.h"
#include "daemon/repository/triton_config.h"

static const char *const extensions[] = {".onnx", ".pte", ".mlpackage"};
/* In order of preference. The fourth is how Triton keeps a model that has external data. */
static const char *const usual_files[] = {"model.onnx", "model.pte", "onnx/model.onnx",
                                          "model.onnx/model.onnx", "model.mlpackage"};

size_t hs_model_stem_length(const char *file)
{
    const char *dot = strrchr(file, '.');

    for (size_t i = 0; dot && i < HS_COUNT_OF(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return (size_t)(dot - file);
    return strlen(file);
}

bool hs_is_named_as_package(const char *path)
{
    return fnmatch("*.mlpackage", path, FNM_CASEFOLD) == 0;
}

static bool is_named_as_bundle(const char *path)
{
    return hs_is_named_as_package(path) || fnmatch("*.mlmodelc", path, FNM_CASEFOLD) == 0;
}

bool hs_is_plain_folder(const char *path)
{
    return !is_named_as_bundle(path) && hs_is_folder(path);
}

bool hs_is_file_or_bundle(const char *path)
{
    return hs_is_file(path) || (is_named_as_bundle(path) && hs_is_folder(path));
}

int hs_count_model_files(const char *stem)
{
    int count = 0;

    for (size_t i = 0; i < HS_COUNT_OF(extensions); i++)
        count += hs_is_file_or_bundle(hs_path_of("%s%s", stem, extensions[i]).text);
    return count;
}

static bool holds(const char *folder, const char *file)
{
    return hs_is_file_or_bundle(hs_path_of("%s/%s", folder, file).text);
}

/* The same file with its extension in another case, or an empty path. */
static hs_path find_in_any_case(const char *folder, const char *file)
{
    const char *leaf = hs_path_leaf(file);
    const int subfolder = (int)(leaf - file);
    DIR *listing = opendir(hs_path_of("%s/%.*s", folder, subfolder, file).text);
    hs_path found = {""};

    if (!listing)
        return found;
    for (const struct dirent *entry; !*found.text && (entry = readdir(listing));)
        if (strcasecmp(entry->d_name, leaf) == 0 &&
            memcmp(entry->d_name, leaf, hs_model_stem_length(leaf)) == 0)
            found = hs_path_of("%.*s%s", subfolder, file, entry->d_name);
    closedir(listing);
    return *found.text && holds(folder, found.text) ? found : (hs_path){""};
}

/* Relative to the folder; empty if there is none. */
static hs_path usual_file(const char *folder)
{
    hs_path found = {""};

    for (size_t i = 0; i < HS_COUNT_OF(usual_files); i++)
        if (holds(folder, usual_files[i]))
            return hs_path_of("%s", usual_files[i]);
    for (size_t i = 0; i < HS_COUNT_OF(usual_files) && !*found.text; i++)
        found = find_in_any_case(folder, usual_files[i]);
    return found;
}

bool hs_holds_usual_file(const char *folder)
{
    return *usual_file(folder).text != '\0';
}

/* `chosen` is the "file" setting, or NULL. */
static bool holds_model(const char *folder, const char *chosen, bool counts_checkpoint)
{
    return chosen ? holds(folder, chosen)
                  : hs_holds_usual_file(folder) || (counts_checkpoint && hs_checkpoint_file(folder));
}

/* Training leaves numbered checkpoints beside the model that it ends with. */
static bool has_checkpoints_as_versions(const hs_source *source)
{
    return !holds_model(source->location.text, NULL, true);
}

/* Appends the number of each subfolder that holds a model. */
static void find_versions(const char *folder, const char *chosen, bool counts_checkpoints, hs_buffer *out)
{
    DIR *listing = opendir(folder);
    int64_t version;

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '0' && hs_parse_decimal(entry->d_name, &version) &&
            holds_model(hs_path_of("%s/%s", folder, entry->d_name).text, chosen, counts_checkpoints))
            hs_buffer_append(out, &version, sizeof version);
    closedir(listing);
}

static bool holds_any_version(const char *folder, bool counts_checkpoints)
{
    hs_buffer versions = {0};

    if (holds_model(folder, NULL, counts_checkpoints))
        return true;
    find_versions(folder, NULL, counts_checkpoints, &versions);

    const bool has_version = versions.length > 0 || versions.failed;

    hs_buffer_free(&versions);
    return has_version;
}

bool hs_is_model_folder(const char *folder)
{
    return holds(folder, "model.json") || holds_any_version(folder, false);
}

bool hs_is_checkpoint_folder(const char *folder)
{
    return !hs_is_model_folder(folder) && holds_any_version(folder, true);
}

static int highest_first(const void *a, const void *b)
{
    return (*(const int64_t *)a < *(const int64_t *)b) - (*(const int64_t *)a > *(const int64_t *)b);
}

void hs_source_list_versions(const hs_source *source, const hs_model_settings *settings, hs_buffer *out)
{
    const json_t *specific = settings->version_policy.specific;
    int64_t version = 1;
    size_t kept = 0;

    for (size_t i = 0; hs_json_read_size(json_array_get(specific, i), &version); i++)
        hs_buffer_append(out, &version, sizeof version);
    if (!specific && source->is_folder)
        find_versions(source->location.text, settings->file, has_checkpoints_as_versions(source), out);
    if (out->length == 0)
        hs_buffer_append(out, &(int64_t){1}, sizeof version);
    if (out->failed)
        return;

    int64_t *versions = (int64_t *)(void *)out->data;
    const size_t count = out->length / sizeof version;

    qsort(versions, count, sizeof version, highest_first);
    for (size_t i = 0; i < count && (specific || kept < settings->version_policy.latest); i++)
        if (kept == 0 || versions[i] != versions[kept - 1])
            versions[kept++] = versions[i];
    out->length = kept * sizeof version;
}

void hs_source_set_version(hs_source *source, const hs_model_settings *settings, int64_t version)
{
    snprintf(source->version, sizeof source->version, "%" PRId64, version);
    source->has_version_folder =
        version > 1 ||
        (source->is_folder && holds_model(hs_path_of("%s/1", source->location.text).text, settings->file,
                                          has_checkpoints_as_versions(source)));
}

hs_path hs_folder_name(const char *folder)
{
    const char *leaf = hs_path_leaf(folder);
    hs_path resolved;

    if ((strcmp(leaf, ".") == 0 || strcmp(leaf, "..") == 0) && realpath(folder, resolved.text))
        leaf = hs_path_leaf(resolved.text);
    return hs_path_of("%s", leaf);
}

static hs_path own_name(const hs_source *source)
{
    const char *leaf = hs_path_leaf(source->location.text);

    if (!source->is_folder && !hs_is_checkpoint_name(leaf))
        return hs_path_of("%.*s", (int)hs_model_stem_length(leaf), leaf);

    const hs_path folder = source->is_folder ? source->location : hs_path_folder(source->location.text),
                  cached = source->is_checkpoint_folder || !source->is_folder ? hs_snapshot_name(folder.text)
                                                                              : (hs_path){""};

    return *cached.text ? cached : hs_folder_name(folder.text);
}

static hs_status set_name(hs_source *source, const char *name, hs_error *err)
{
    const char *at = name;

    while (*at != '/' && hs_printable_length(at) > 0)
        at += hs_printable_length(at);
    if (*at || at == name || at - name > HS_MAX_NAME)
        return hs_fail(
            err, HS_INVALID,
            "\"%s\" cannot name a model: a name is 1 to %d bytes of printable UTF-8, with no \"/\"", name,
            HS_MAX_NAME);
    memcpy(source->name, name, (size_t)(at - name));
    return HS_OK;
}

hs_status hs_source_init(hs_source *source, const char *name, const char *location, hs_error *err)
{
    *source = (hs_source){.location = hs_path_of("%s", location), .is_folder = hs_is_plain_folder(location)};
    source->is_checkpoint_folder = source->is_folder && hs_is_checkpoint_folder(location);
    return set_name(source, name ? name : own_name(source).text, err);
}

hs_path hs_source_settings_file(const hs_source *source)
{
    const char *location = source->location.text;

    if (source->is_folder || hs_is_checkpoint_name(hs_path_leaf(location)))
        return hs_source_file(source, "model.json");
    return hs_path_of("%.*s.json", (int)hs_model_stem_length(location), location);
}

hs_path hs_source_file(const hs_source *source, const char *relative)
{
    return hs_path_of("%s/%s",
                      (source->is_folder ? source->location : hs_path_folder(source->location.text)).text,
                      relative);
}

hs_path hs_source_folder(const hs_source *source)
{
    if (source->has_version_folder)
        return hs_path_of("%s/%s", source->location.text, source->version);
    return source->is_folder ? source->location : hs_path_folder(source->location.text);
}

bool hs_source_task_folder(const hs_source *source, bool is_wanted, hs_path *out)
{
    const char *leaf = hs_path_leaf(source->location.text);

    *out = hs_source_folder(source);
    /* Versions that are only exports may share one tokenizer and configuration. */
    if (source->has_version_folder && !holds(out->text, "config.json") && !holds(out->text, "modules.json") &&
        !holds(out->text, "tokenizer.json") && !holds(out->text, "vocab.txt") &&
        !holds(out->text, "preprocessor_config.json"))
        *out = source->location;
    return source->is_folder || is_wanted ||
           (!source->in_repository && strncmp(leaf, "model", strlen("model")) == 0);
}

static hs_status file_in_folder(const char *folder, const char *chosen, hs_path *out, hs_error *err)
{
    const hs_path usual = chosen ? (hs_path){""} : usual_file(folder);
    const char *file = chosen ? chosen : *usual.text ? usual.text : hs_checkpoint_file(folder);

    if (!file)
        return hs_fail(
            err, HS_NOT_FOUND,
            "the folder has no model.onnx, model.pte, model.mlpackage, onnx/model.onnx or "
            "VERSION/model.EXT, and no model.safetensors with a config.json; name the model's file "
            "with the \"file\" setting");
    if (!holds(folder, file))
        return hs_fail(err, HS_NOT_FOUND, "\"file\" is \"%s\", but the model's folder has no such file",
                       file);
    if (!chosen && holds(folder, "model.onnx") && holds(folder, "model.pte"))
        return hs_fail(err, HS_INVALID,
                       "the folder has both model.onnx and model.pte; choose one with the \"file\" setting");
    *out = hs_path_of("%s/%s", folder, file);
    return HS_OK;
}

hs_status hs_source_model_file(const hs_source *source, const char *chosen, hs_path *out, hs_error *err)
{
    const hs_path folder = hs_source_folder(source);

    if (source->has_version_folder && !hs_is_folder(folder.text))
        return hs_fail(err, HS_NOT_FOUND, "there is no folder for version %s", source->version);
    if (source->is_folder || chosen)
        return file_in_folder(folder.text, chosen, out, err);
    *out = source->location;
    return HS_OK;
}

hs_status hs_source_read_own_settings(const hs_source *source, json_t **out_document, hs_model_settings *out,
                                      hs_error *err)
{
    hs_path file = hs_source_settings_file(source);

    *out_document = json_incref(source->configured);
    if (!*out_document && hs_is_file(file.text)) {
        HS_TRY(hs_resolve_settings_file(source, &file, err));
        HS_TRY(hs_settings_parse_file(file.text, out_document, err));
    }
    return hs_model_settings_read(*out_document, out, err);
}

hs_status hs_source_read_settings(const hs_source *source, json_t **out_document, hs_model_settings *out,
                                  hs_error *err)
{
    HS_TRY(hs_source_read_own_settings(source, out_document, out, err));
    return hs_triton_config_add(source, out_document, out, err);
}
