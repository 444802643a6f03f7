#include "pull/publish.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/system/log.h"
#include "pull/record.h"

/* Where the link that stands in for the model leads. It shows in ls -l. */
#define UNFINISHED HS_STAGING_FOLDER "/unfinished; run hotshape pull again"
#define NEW_LINK "link"

/* The files by which the server finds a model. */
static const char *const model_files[] = {"model.safetensors", "model.safetensors.index.json", "model.onnx",
                                          "model.pte", "onnx/model.onnx"};

struct publication {
    hs_downloads *downloads;
    const hs_pull_folder *folder;
    const hs_pull_plan *plan;
    const json_t *record;
    /* Each path whose file will be replaced or deleted, and whether that file must be kept as the user's. */
    json_t *leaving;
    size_t changes;
};

static bool exists(int at, const char *path)
{
    return fstatat(at, path, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_stand_in(const hs_pull_folder *folder, const char *path)
{
    char target[sizeof UNFINISHED + 1] = "";

    return readlinkat(folder->fd, path, target, sizeof target - 1) > 0 && strcmp(target, UNFINISHED) == 0;
}

static bool is_recorded(const json_t *record, const char *path)
{
    return json_object_get(json_object_get(record, "files"), path) != NULL;
}

/* Checking */

static hs_path escaped_for_glob(const char *text)
{
    hs_path out = {""};

    for (size_t length = 0; *text && length + 2 < sizeof out.text; text++) {
        if (strchr("\\*?[{},", *text))
            out.text[length++] = '\\';
        out.text[length++] = *text;
    }
    return out;
}

/* The usual mistake is to give a repository of models as the folder. */
static hs_status check_for_other_models(const hs_downloads *downloads, hs_error *err)
{
    const hs_pull_folder *folder = downloads->folder;
    const hs_path pattern = hs_path_of("%s/{*.onnx,*.pte,{*,*/*}/model.{onnx,pte,safetensors*}}",
                                       escaped_for_glob(folder->work.text).text);
    hs_status status = HS_OK;
    glob_t found = {0};

    glob(pattern.text, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; status == HS_OK && i < found.gl_pathc; i++)
        if (!json_object_get(downloads->hub->listing, found.gl_pathv[i] + strlen(folder->work.text) + 1))
            status = hs_fail(err, HS_INVALID,
                             "%s holds another model, %s; give this one a folder of its own, such as %s/%s",
                             folder->path.text, found.gl_pathv[i], folder->path.text,
                             hs_path_leaf(downloads->hub->repository));
    globfree(&found);
    return status;
}

static bool is_packaged_repository(const hs_pull_folder *folder)
{
    struct stat own, packaged;

    return fstat(folder->fd, &own) == 0 && stat(HS_PACKAGED_REPOSITORY, &packaged) == 0 &&
           own.st_dev == packaged.st_dev && own.st_ino == packaged.st_ino;
}

static hs_status check_place(hs_downloads *downloads, const hs_remote_file *file, const json_t *record,
                             hs_error *err)
{
    const hs_pull_folder *folder = downloads->folder;
    int parent;

    if (hs_downloads_locate(downloads, file) == HS_COPY_IN_PLACE)
        return HS_OK;
    if (hs_pull_folder_descend(folder, file->path, false, &parent, err) != HS_OK)
        return err->status == HS_NOT_FOUND ? HS_OK : err->status;
    close(parent);
    if (!exists(folder->fd, file->path) || is_recorded(record, file->path))
        return HS_OK;
    return hs_fail(
        err, HS_INVALID,
        "%s/%s differs from the repository's file, and no pull put it there; move it away, or give "
        "another FOLDER",
        folder->path.text, file->path);
}

hs_status hs_check_destination(hs_downloads *downloads, const hs_pull_plan *plan, const json_t *record,
                               hs_error *err)
{
    const char *earlier = json_string_value(json_object_get(record, "repository"));

    if (earlier && strcasecmp(earlier, downloads->hub->repository) != 0)
        return hs_fail(err, HS_INVALID, "%s holds %s; give another FOLDER, or remove that one",
                       downloads->folder->path.text, earlier);
    if (is_packaged_repository(downloads->folder))
        return hs_fail(
            err, HS_INVALID,
            "%s is for all of the service's models; give this one a folder of its own, such as %s/%s",
            HS_PACKAGED_REPOSITORY, HS_PACKAGED_REPOSITORY, hs_path_leaf(downloads->hub->repository));
    if (!record)
        HS_TRY(check_for_other_models(downloads, err));
    for (size_t i = 0; i < plan->count; i++)
        HS_TRY(check_place(downloads, &plan->files[i], record, err));
    return HS_OK;
}

/* Preparing. All that is slow happens here, while the old model is whole. */

static hs_status note_leaving(struct publication *p, const char *path, hs_error *err)
{
    if (!exists(p->folder->fd, path))
        return HS_OK;

    const bool is_ours = is_stand_in(p->folder, path) || hs_record_vouches(p->record, p->folder, path);

    return json_object_set_new(p->leaving, path, json_boolean(!is_ours)) == 0 ? HS_OK : hs_out_of_memory(err);
}

static hs_status prepare(struct publication *p, hs_error *err)
{
    const char *path;
    json_t *hashes;
    int parent;

    for (const hs_remote_file *file = p->plan->files; file < p->plan->files + p->plan->count; file++) {
        if (hs_downloads_locate(p->downloads, file) == HS_COPY_IN_PLACE)
            continue;
        HS_TRY(hs_pull_folder_descend(p->folder, file->path, true, &parent, err));
        close(parent);
        HS_TRY(note_leaving(p, file->path, err));
        p->changes++;
    }
    json_object_foreach (json_object_get(p->record, "files"), path, hashes) {
        /* What lies behind a link is outside the folder. */
        if (hs_pull_plan_has(p->plan, path) ||
            hs_pull_folder_descend(p->folder, path, false, &parent, err) != HS_OK)
            continue;
        close(parent);
        HS_TRY(note_leaving(p, path, err));
        p->changes += exists(p->folder->fd, path);
    }
    return hs_record_write(p->folder, p->downloads->hub, p->plan, p->record, err);
}

/* Moving */

static hs_status cannot_change(const struct publication *p, const char *path, hs_error *err)
{
    return hs_fail(err, HS_IO, "cannot change %s/%s: %m", p->folder->path.text, path);
}

/* Gives the file a second name. It loses its first only where the file system has no hard links. */
static bool set_aside(int from, const char *name, int to, const char *other_name)
{
    return linkat(from, name, to, other_name, 0) == 0 || renameat(from, name, to, other_name) == 0;
}

static hs_status keep_if_changed(const struct publication *p, int parent, const char *path, hs_error *err)
{
    const char *name = hs_path_leaf(path);
    hs_path backup;
    int number = 1;

    if (!json_is_true(json_object_get(p->leaving, path)))
        return HS_OK;
    do
        backup = hs_path_of("%s.~%d~", name, number++);
    while (exists(parent, backup.text));
    if (!set_aside(parent, name, parent, backup.text))
        return cannot_change(p, path, err);
    hs_log(HS_LOG_WARNING, "%s/%s has changed since it was pulled, so it is kept as %s", p->folder->path.text,
           path, backup.text);
    json_object_set_new(p->leaving, path, json_false());
    return HS_OK;
}

/* Puts the staging folder's `staged` at `path`. With NULL, it deletes the file there. */
static hs_status replace(const struct publication *p, const char *path, const char *staged, hs_error *err)
{
    const char *name = hs_path_leaf(path);
    int parent;

    HS_TRY(hs_pull_folder_descend(p->folder, path, false, &parent, err));

    hs_status status = keep_if_changed(p, parent, path, err);

    if (status == HS_OK) {
        const bool is_done = staged ? renameat(p->folder->staging, staged, parent, name) == 0
                                    : unlinkat(parent, name, 0) == 0 || errno == ENOENT;

        /* So that a power cut cannot keep a later change and lose this one. */
        status = is_done && fsync(parent) == 0 ? HS_OK : cannot_change(p, path, err);
    }
    close(parent);
    return status;
}

static hs_status withdraw(const struct publication *p, const char *path, hs_error *err)
{
    const int staging = p->folder->staging;

    unlinkat(staging, NEW_LINK, 0);
    /* A file system that has no links is left with no model for the moment. */
    return replace(p, path, symlinkat(UNFINISHED, staging, NEW_LINK) == 0 ? NEW_LINK : NULL, err);
}

/* A model's file that stays the same is withdrawn too, and waits in the staging folder like a download. */
static hs_status withdraw_unchanged(const struct publication *p, const hs_remote_file *model, hs_error *err)
{
    const hs_path staged = hs_staged_name(model);
    int parent;

    HS_TRY(hs_pull_folder_descend(p->folder, model->path, false, &parent, err));
    unlinkat(p->folder->staging, staged.text, 0);

    const hs_status status = set_aside(parent, hs_path_leaf(model->path), p->folder->staging, staged.text)
                                 ? withdraw(p, model->path, err)
                                 : cannot_change(p, model->path, err);

    close(parent);
    return status;
}

static void remove_empty_parents(const hs_pull_folder *folder, hs_path path)
{
    for (char *slash; (slash = strrchr(path.text, '/'));) {
        *slash = '\0';
        unlinkat(folder->fd, path.text, AT_REMOVEDIR);
    }
}

static hs_status delete_stale(const struct publication *p, bool are_stand_ins, hs_error *err)
{
    const char *path;
    json_t *is_kept;

    json_object_foreach (p->leaving, path, is_kept) {
        if (hs_pull_plan_has(p->plan, path) || !exists(p->folder->fd, path) ||
            is_stand_in(p->folder, path) != are_stand_ins)
            continue;
        HS_TRY(replace(p, path, NULL, err));
        remove_empty_parents(p->folder, hs_path_of("%s", path));
    }
    return HS_OK;
}

static hs_status move_in(const struct publication *p, hs_error *err)
{
    const hs_remote_file *model = &p->plan->files[p->plan->model];
    const bool is_model_in_place = hs_downloads_locate(p->downloads, model) == HS_COPY_IN_PLACE,
               takes_steps = p->changes > 1;

    for (size_t i = 0; takes_steps && i < HS_COUNT_OF(model_files); i++)
        if (json_object_get(p->leaving, model_files[i]))
            HS_TRY(withdraw(p, model_files[i], err));
    if (takes_steps && is_model_in_place)
        HS_TRY(withdraw_unchanged(p, model, err));
    for (const hs_remote_file *file = p->plan->files; file < p->plan->files + p->plan->count; file++)
        if (file != model && hs_downloads_locate(p->downloads, file) != HS_COPY_IN_PLACE)
            HS_TRY(replace(p, file->path, hs_staged_name(file).text, err));
    HS_TRY(delete_stale(p, false, err));
    if (takes_steps || !is_model_in_place)
        HS_TRY(replace(p, model->path, hs_staged_name(model).text, err));
    /* Until now, one stood in for an old model's file of another name. */
    return delete_stale(p, true, err);
}

/* The server prefers any graph to safetensors. */
static void warn_of_rivals(const struct publication *p)
{
    for (size_t i = 0; i < HS_COUNT_OF(model_files); i++)
        if (!strstr(model_files[i], "safetensors") && !hs_pull_plan_has(p->plan, model_files[i]) &&
            exists(p->folder->fd, model_files[i]))
            hs_log(HS_LOG_WARNING,
                   "%s/%s was not pulled, and may be served in place of %s; remove it, or choose with the "
                   "\"file\" setting",
                   p->folder->path.text, model_files[i], p->plan->files[p->plan->model].path);
}

hs_status hs_publish(hs_downloads *downloads, const hs_pull_plan *plan, const json_t *record, hs_error *err)
{
    struct publication p = {.downloads = downloads,
                            .folder = downloads->folder,
                            .plan = plan,
                            .record = record,
                            .leaving = json_object()};
    hs_status status = p.leaving ? prepare(&p, err) : hs_out_of_memory(err);

    if (status == HS_OK)
        status = move_in(&p, err);
    if (status == HS_OK)
        status = hs_record_write(p.folder, downloads->hub, plan, NULL, err);
    if (status == HS_OK)
        warn_of_rivals(&p);
    json_decref(p.leaving);
    return status;
}
