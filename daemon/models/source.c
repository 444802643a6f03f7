#include "daemon/models/source.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/text.h"

static const char *const extensions[] = {".onnx", ".pte"};
/* The last is how Triton keeps a model that has external data. */
static const char *const usual_files[] = {"model.onnx", "model.pte", "onnx/model.onnx",
                                          "model.onnx/model.onnx"};

size_t hs_model_stem_length(const char *file)
{
    const char *dot = strrchr(file, '.');

    for (size_t i = 0; dot && i < HS_COUNT_OF(extensions); i++)
        if (strcmp(dot, extensions[i]) == 0)
            return (size_t)(dot - file);
    return strlen(file);
}

static bool holds(const char *folder, const char *file)
{
    return hs_is_file(hs_path_of("%s/%s", folder, file).text);
}

static const char *usual_file(const char *folder)
{
    for (size_t i = 0; i < HS_COUNT_OF(usual_files); i++)
        if (holds(folder, usual_files[i]))
            return usual_files[i];
    return NULL;
}

static bool has_usual_file(const char *folder)
{
    return usual_file(folder) != NULL;
}

/* The highest-numbered subfolder that `counts`, or 0. */
static int64_t latest_version(const char *folder, bool (*counts)(const char *subfolder))
{
    DIR *listing = opendir(folder);
    int64_t latest = 0, version;

    if (!listing)
        return 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '0' && hs_parse_decimal(entry->d_name, &version) && version > latest &&
            counts(hs_path_of("%s/%s", folder, entry->d_name).text))
            latest = version;
    closedir(listing);
    return latest;
}

bool hs_is_model_folder(const char *folder)
{
    return has_usual_file(folder) || holds(folder, "model.json") ||
           latest_version(folder, has_usual_file) > 0;
}

static int64_t served_version(const char *folder)
{
    int64_t version = latest_version(folder, has_usual_file);

    /* With no usual file anywhere, the "file" setting will have to say what a version holds. */
    if (version == 0 && !has_usual_file(folder))
        version = latest_version(folder, hs_is_folder);
    return HS_MAX(version, 1);
}

static hs_path own_name(const hs_source *source)
{
    const char *leaf = hs_path_leaf(source->location.text);
    hs_path resolved;

    if (!source->is_folder)
        return hs_path_of("%.*s", (int)hs_model_stem_length(leaf), leaf);
    if ((strcmp(leaf, ".") == 0 || strcmp(leaf, "..") == 0) && realpath(source->location.text, resolved.text))
        leaf = hs_path_leaf(resolved.text);
    return hs_path_of("%s", leaf);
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
    *source = (hs_source){.location = hs_path_of("%s", location), .is_folder = hs_is_folder(location)};
    snprintf(source->version, sizeof source->version, "%" PRId64,
             source->is_folder ? served_version(location) : 1);
    return set_name(source, name ? name : own_name(source).text, err);
}

hs_path hs_source_settings_file(const hs_source *source)
{
    const char *location = source->location.text;

    if (source->is_folder)
        return hs_path_of("%s/model.json", location);
    return hs_path_of("%.*s.json", (int)hs_model_stem_length(location), location);
}

static hs_status file_in_folder(const char *folder, const char *chosen, hs_path *out, hs_error *err)
{
    const char *file = chosen ? chosen : usual_file(folder);

    if (!file)
        return hs_fail(err, HS_NOT_FOUND,
                       "the folder has no model.onnx, model.pte, onnx/model.onnx or VERSION/model.EXT; "
                       "name the model's file with the \"file\" setting");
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
    const char *location = source->location.text;

    if (!source->is_folder && !chosen) {
        *out = source->location;
        return HS_OK;
    }
    if (!source->is_folder)
        return file_in_folder(hs_path_folder(location).text, chosen, out, err);

    hs_path version = hs_path_of("%s/%s", location, source->version);
    bool versioned = chosen ? holds(version.text, chosen) : has_usual_file(version.text);

    return file_in_folder(versioned ? version.text : location, chosen, out, err);
}
