#include "daemon/repository/sidecar_files.h"

#include <stdlib.h>
#include <string.h>

static hs_status resolve(const hs_source *source, const char *chosen, const char *path, hs_path *out,
                         hs_error *err)
{
    hs_path model;
    const bool has_model = hs_source_model_file(source, chosen, &model, err) == HS_OK;

    return hs_resolve_beside(hs_source_file(source, "").text, has_model ? model.text : NULL, path, out->text,
                             err);
}

hs_status hs_resolve_named_file(const hs_source *source, const char *chosen, const char *path, hs_path *out,
                                hs_error *err)
{
    HS_TRY(resolve(source, chosen, path, out, err));
    return hs_check_regular_file(out->text, err);
}

/* The Hugging Face cache keeps a model's files in blobs/, and links to them from snapshots/. This gives the
 * second, with its slash, for a file in the first; else an empty path. */
static hs_path snapshots_of(const char *path)
{
    hs_path real;

    if (!realpath(path, real.text))
        return (hs_path){""};

    const hs_path blobs = hs_path_folder(real.text),
                  snapshots = hs_path_of("%s/snapshots/", hs_path_folder(blobs.text).text);

    return strcmp(hs_path_leaf(blobs.text), "blobs") == 0 && hs_is_folder(snapshots.text) ? snapshots
                                                                                          : (hs_path){""};
}

static bool is_blob_of_own_snapshot(const hs_source *source, const char *path)
{
    const hs_path snapshots = snapshots_of(path);
    hs_path folder;

    return snapshots.text[0] && realpath(hs_source_file(source, "").text, folder.text) &&
           strncmp(folder.text, snapshots.text, strlen(snapshots.text)) == 0;
}

/* Until the settings are read, the model's file is taken to be the one that it would be without them. */
static hs_status resolve_without_settings(const hs_source *source, const char *path, hs_path *out,
                                          hs_error *err)
{
    hs_source latest = *source;
    hs_model_settings usual;
    hs_buffer versions = {0};

    HS_TRY(hs_model_settings_read(NULL, &usual, err));
    hs_source_list_versions(source, &usual, &versions);
    if (!versions.failed)
        hs_source_set_version(&latest, &usual, *(const int64_t *)(void *)versions.data);

    const hs_status status = versions.failed ? hs_out_of_memory(err) : resolve(&latest, NULL, path, out, err);

    hs_buffer_free(&versions);
    return status;
}

hs_status hs_resolve_settings_file(const hs_source *source, hs_path *out, hs_error *err)
{
    const hs_path path = *out;

    HS_TRY(hs_check_regular_file(path.text, err));
    if (hs_resolve_beside(hs_source_file(source, "").text, NULL, path.text, out->text, err) == HS_OK)
        return HS_OK;
    if (is_blob_of_own_snapshot(source, path.text))
        return realpath(path.text, out->text) ? HS_OK : hs_fail_errno(err);
    return resolve_without_settings(source, path.text, out, err);
}

/* A file in a cache has no neighbour to vouch for it, and is a model wherever its link is. */
hs_status hs_check_chosen_file(const hs_source *source, const char *path, hs_error *err)
{
    hs_path real;

    if (snapshots_of(path).text[0] || resolve_without_settings(source, path, &real, err) == HS_OK)
        return HS_OK;
    return hs_error_prefix(err, "\"file\": %s", hs_path_leaf(path));
}
