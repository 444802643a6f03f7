#include "pull/download.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/system/log.h"
#include "pull/digest.h"
#include "pull/progress.h"

struct part {
    hs_body_sink sink;
    hs_downloads *downloads;
    const hs_remote_file *file;
    int fd;
    bool is_wrong; /* what it holds is of no use */
};

/* Without the memory to note it, the file is only hashed again. */
static hs_whereabouts note(hs_downloads *downloads, const hs_remote_file *file, hs_whereabouts whereabouts)
{
    if (!downloads->known)
        downloads->known = json_object();
    json_object_set_new(downloads->known, file->path, json_integer(whereabouts));
    return whereabouts;
}

hs_whereabouts hs_downloads_locate(hs_downloads *downloads, const hs_remote_file *file)
{
    const json_t *known = json_object_get(downloads->known, file->path);

    if (known)
        return (hs_whereabouts)json_integer_value(known);
    if (hs_file_is_copy(downloads->folder->fd, file->path, file))
        return note(downloads, file, HS_COPY_IN_PLACE);
    if (hs_file_is_copy(downloads->folder->staging, hs_staged_name(file).text, file))
        return note(downloads, file, HS_COPY_STAGED);
    return note(downloads, file, HS_COPY_MISSING);
}

hs_path hs_downloads_path(hs_downloads *downloads, const hs_remote_file *file)
{
    const char *folder = downloads->folder->work.text;

    return hs_downloads_locate(downloads, file) == HS_COPY_IN_PLACE
               ? hs_path_of("%s/%s", folder, file->path)
               : hs_path_of("%s/" HS_STAGING_FOLDER "/%s", folder, hs_staged_name(file).text);
}

/* How much of a missing file an earlier pull has left. One of the whole size is known to be wrong. */
static uint64_t resumable_bytes(const hs_downloads *downloads, const hs_remote_file *file)
{
    struct stat about;
    const bool exists =
        fstatat(downloads->folder->staging, hs_staged_name(file).text, &about, AT_SYMLINK_NOFOLLOW) == 0;

    return exists && (uint64_t)about.st_size < file->size ? (uint64_t)about.st_size : 0;
}

static hs_status cannot_write(const struct part *part, hs_error *err)
{
    return hs_fail(err, HS_IO, "cannot write to %s: %m", part->downloads->folder->path.text);
}

static hs_status write_part(hs_body_sink *sink, uint64_t offset, const char *bytes, size_t count,
                            hs_error *err)
{
    struct part *part = HS_CONTAINER_OF(sink, struct part, sink);

    part->is_wrong = offset + count > part->file->size;
    if (part->is_wrong)
        return hs_fail(err, HS_INVALID, "it is longer than the %" PRIu64 " bytes that the hub lists",
                       part->file->size);
    if (offset == 0 && ftruncate(part->fd, 0) != 0)
        return cannot_write(part, err);
    for (size_t done = 0; done < count;) {
        const ssize_t written = pwrite(part->fd, bytes + done, count - done, (off_t)(offset + done));

        if (written < 0)
            return cannot_write(part, err);
        done += (size_t)written;
    }
    part->downloads->fetched_bytes += count;
    hs_progress_update(offset + count);
    return HS_OK;
}

static hs_status complete(struct part *part, hs_error *err)
{
    const hs_remote_file *file = part->file;

    if (ftruncate(part->fd, (off_t)part->sink.length) != 0)
        return cannot_write(part, err);
    hs_progress_begin(file->source, part->sink.length, file->size);

    const hs_status status = hs_hub_get_file(part->downloads->hub, file->source, &part->sink, err);

    hs_progress_make_room();
    /* A server that cannot give the rest may still give the whole. */
    part->is_wrong |= status != HS_OK && part->sink.is_range_refused;
    HS_TRY(status);
    if (fsync(part->fd) != 0)
        return cannot_write(part, err);
    part->is_wrong = !hs_file_is_copy(part->downloads->folder->staging, hs_staged_name(file).text, file);
    if (part->is_wrong)
        return hs_fail(err, HS_INVALID, "what arrived does not have the hash that the hub lists, %s",
                       file->hash.text);
    return HS_OK;
}

static hs_status fetch(hs_downloads *downloads, const hs_remote_file *file, hs_error *err)
{
    const int staging = downloads->folder->staging;
    const hs_path name = hs_staged_name(file);
    struct part part = {
        .sink = {.length = resumable_bytes(downloads, file), .can_resume = true, .write = write_part},
        .downloads = downloads,
        .file = file,
        .fd = openat(staging, name.text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666),
    };

    if (part.fd < 0)
        return cannot_write(&part, err);

    hs_status status = complete(&part, err);

    if (part.is_wrong) {
        hs_log(HS_LOG_WARNING, "%s: %s; fetching it once more from its start", file->source, err->message);
        part.sink.length = 0;
        part.is_wrong = false;
        status = complete(&part, err);
    }
    close(part.fd);
    if (status == HS_OK)
        note(downloads, file, HS_COPY_STAGED);
    else if (part.is_wrong || resumable_bytes(downloads, file) == 0)
        unlinkat(staging, name.text, 0);
    return status;
}

static hs_status check_room(hs_downloads *downloads, const hs_remote_file *files, size_t count, hs_error *err)
{
    uint64_t needed = 0;
    struct statvfs disk;

    for (size_t i = 0; i < count; i++)
        if (hs_downloads_locate(downloads, &files[i]) == HS_COPY_MISSING)
            needed += files[i].size - resumable_bytes(downloads, &files[i]);
    /* Some file systems give no figures at all. */
    if (fstatvfs(downloads->folder->staging, &disk) != 0 || disk.f_blocks == 0 ||
        needed <= (uint64_t)disk.f_bavail * disk.f_frsize)
        return HS_OK;
    return hs_fail(err, HS_IO, "there is not enough space for %s: it needs %s more, and the disk has %s free",
                   downloads->folder->path.text, hs_size_text_of(needed).text,
                   hs_size_text_of((uint64_t)disk.f_bavail * disk.f_frsize).text);
}

hs_status hs_downloads_fetch(hs_downloads *downloads, const hs_remote_file *files, size_t count,
                             hs_error *err)
{
    HS_TRY(check_room(downloads, files, count, err));
    for (size_t i = 0; i < count; i++)
        if (hs_downloads_locate(downloads, &files[i]) == HS_COPY_MISSING &&
            fetch(downloads, &files[i], err) != HS_OK)
            return hs_error_prefix(err, "%s", files[i].source);
    return HS_OK;
}

void hs_downloads_free(hs_downloads *downloads)
{
    json_decref(downloads->known);
}
