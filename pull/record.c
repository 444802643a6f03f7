#include "pull/record.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "pull/digest.h"

#define NEW_RECORD_FILE "record.new"

enum {
    MAX_RECORD_BYTES = 16 << 20,
};

hs_status hs_record_check(json_t *record, hs_error *err)
{
    const char *repository = hs_json_name(json_object_get(record, "repository")), *path;
    json_t *files = json_object_get(record, "files"), *hashes;
    bool is_valid = repository && hs_is_repository_name(repository) && json_is_object(files);

    json_object_foreach (files, path, hashes)
        is_valid &= hs_is_plain_path(path) && json_is_array(hashes);
    return is_valid ? HS_OK : hs_fail(err, HS_INVALID, "it is not the record of a pull");
}

hs_status hs_record_read(const hs_pull_folder *folder, json_t **out, hs_error *err)
{
    const hs_path path = hs_path_of("%s/" HS_STAGING_FOLDER "/" HS_RECORD_FILE, folder->work.text);
    hs_buffer text = {0};

    *out = NULL;
    if (!hs_is_file(path.text))
        return HS_OK;

    const bool is_read = hs_read_real_file(path.text, MAX_RECORD_BYTES, &text, err) == HS_OK &&
                         hs_parse_document(&text, out, err) == HS_OK && hs_record_check(*out, err) == HS_OK;

    hs_buffer_free(&text);
    if (is_read)
        return HS_OK;
    hs_error_prefix(err, "%s", path.text);
    return hs_error_append(err, "; delete that file, and pull again");
}

static bool add_hash(json_t *files, const hs_remote_file *file)
{
    size_t index;
    json_t *each;

    if (!json_object_get(files, file->path) && json_object_set_new(files, file->path, json_array()) != 0)
        return false;

    json_t *hashes = json_object_get(files, file->path);

    json_array_foreach(hashes, index, each)
    {
        if (hs_json_name(each) && strcmp(hs_json_name(each), file->hash.text) == 0)
            return true;
    }
    return json_array_append_new(hashes, json_string(file->hash.text)) == 0;
}

static hs_status save(const hs_pull_folder *folder, const json_t *record, hs_error *err)
{
    const int fd =
        openat(folder->staging, NEW_RECORD_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    const bool is_saved = file && json_dumpf(record, file, JSON_INDENT(2)) == 0 && fputc('\n', file) != EOF &&
                          fflush(file) == 0 && fsync(fd) == 0 &&
                          renameat(folder->staging, NEW_RECORD_FILE, folder->staging, HS_RECORD_FILE) == 0 &&
                          fsync(folder->staging) == 0;
    const hs_status status =
        is_saved ? HS_OK : hs_fail(err, HS_IO, "cannot write to %s: %m", folder->path.text);

    if (file)
        fclose(file);
    else if (fd >= 0)
        close(fd);
    return status;
}

hs_status hs_record_write(const hs_pull_folder *folder, const hs_hub *hub, const hs_pull_plan *plan,
                          const json_t *earlier, hs_error *err)
{
    json_t *files = earlier ? json_deep_copy(json_object_get(earlier, "files")) : json_object();
    json_t *record =
        json_pack("{ss ss so}", "repository", hub->repository, "commit", hub->commit.text, "files", files);
    bool is_whole = record != NULL;

    for (size_t i = 0; is_whole && i < plan->count; i++)
        is_whole = add_hash(files, &plan->files[i]);

    const hs_status status = is_whole ? save(folder, record, err) : hs_out_of_memory(err);

    json_decref(record);
    return status;
}

bool hs_record_vouches(const json_t *record, const hs_pull_folder *folder, const char *path)
{
    const json_t *hashes = json_object_get(json_object_get(record, "files"), path);
    hs_hash_text hash;

    for (size_t i = 0; i < json_array_size(hashes); i++)
        if (hs_hash_text_read(hs_json_name(json_array_get(hashes, i)), &hash) &&
            hs_file_has_hash(folder->fd, path, &hash))
            return true;
    return false;
}
