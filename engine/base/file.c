#include "engine/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static hs_status cannot_open(hs_error *err)
{
    const int cause = errno;

    if (cause == ENOMEM)
        return hs_out_of_memory(err);
    return hs_fail(err, cause == ENOENT ? HS_NOT_FOUND : HS_IO, "cannot open the file: %s", strerror(cause));
}

static uint64_t in_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static hs_status open_regular(const char *path, int flags, hs_file *out, hs_error *err)
{
    /* Without O_NONBLOCK a named pipe would hold the load for ever. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
    struct stat about;

    if (fd < 0)
        return cannot_open(err);
    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode)) {
        close(fd);
        return hs_fail(err, HS_INVALID, "it is not a regular file");
    }
    /* A write sets the file's times as it begins, so they would not show one that is under way. This waits
     * for it, since it takes the same lock. */
    lseek(fd, 0, SEEK_DATA);
    *out = (hs_file){.fd = fd,
                     .size = (size_t)about.st_size,
                     .identity = {.device = about.st_dev,
                                  .inode = about.st_ino,
                                  .size = (uint64_t)about.st_size,
                                  .modified_ns = in_ns(about.st_mtim),
                                  .changed_ns = in_ns(about.st_ctim)}};
    return HS_OK;
}

hs_status hs_file_open(const char *path, hs_file *out, hs_error *err)
{
    HS_TRY(open_regular(path, 0, out, err));
    out->path = path;
    return HS_OK;
}

/* Up to and including the last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? (int)(slash - path) + 1 : 0;
}

static bool path_beside(const char *model_path, const char *name, char out[PATH_MAX])
{
    errno = ENAMETOOLONG;
    return snprintf(out, PATH_MAX, "%.*s%s", folder_length(model_path), model_path, name) < PATH_MAX;
}

static bool is_beneath(const char *path, const char *folder, size_t length)
{
    return strncmp(path, folder, length) == 0 && (folder[length - 1] == '/' || path[length] == '/');
}

hs_status hs_resolve_beside(const char *folder, const char *model_path, const char *path, char *out_real,
                            hs_error *err)
{
    char real_folder[PATH_MAX], real_model[PATH_MAX];

    if (!realpath(path, out_real) || !realpath(*folder ? folder : ".", real_folder))
        return cannot_open(err);
    if (is_beneath(out_real, real_folder, strlen(real_folder)))
        return HS_OK;
    if (model_path && !realpath(model_path, real_model))
        return cannot_open(err);
    if (model_path && is_beneath(out_real, real_model, (size_t)folder_length(real_model)))
        return HS_OK;
    return hs_fail(err, HS_INVALID,
                   "the file lies outside the model's folder: put the file itself there, not a link to it");
}

hs_status hs_file_open_beside(const hs_file *model, const char *name, hs_file *out, hs_error *err)
{
    char path[PATH_MAX], folder[PATH_MAX], real[PATH_MAX];

    if (name[0] == '/')
        return hs_fail(err, HS_INVALID, "the path must be relative to the model's folder");
    if (!path_beside(model->path, name, path) || !path_beside(model->path, "", folder))
        return cannot_open(err);
    if (model->observer.will_read)
        model->observer.will_read(model->observer.context, path);
    HS_TRY(hs_resolve_beside(folder, model->path, path, real, err));
    HS_TRY(open_regular(real, O_NOFOLLOW, out, err));
    out->cancel = model->cancel;
    return HS_OK;
}

hs_status hs_file_read(const hs_file *file, size_t offset, size_t bytes, void *out, hs_error *err)
{
    const size_t between_polls = 4 << 20;

    for (size_t done = 0; done < bytes;) {
        if (file->cancel && *file->cancel)
            return hs_fail(err, HS_CANCELLED, "reading was cancelled");

        ssize_t got =
            pread(file->fd, (char *)out + done, HS_MIN(bytes - done, between_polls), (off_t)(offset + done));

        if (got == 0)
            return hs_fail(err, HS_IO, "the file shrank while it was being read");
        if (got < 0 && errno != EINTR)
            return hs_fail(err, HS_IO, "cannot read the file: %s", strerror(errno));
        done += (size_t)HS_MAX(got, 0);
    }
    return HS_OK;
}

void hs_file_close(hs_file *file)
{
    close(file->fd);
    file->fd = -1;
}
