#include "pull/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pull/digest.h"

#define LOCK_FILE "lock"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static bool is_hidden(const hs_pull_folder *folder)
{
    return strcmp(folder->work.text, folder->path.text) != 0;
}

static bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

static int open_or_make(int at, const char *name)
{
    if (mkdirat(at, name, 0777) != 0 && errno != EEXIST)
        return -1;
    return openat(at, name, FOLDER_FLAGS | O_NOFOLLOW);
}

static void make_parents(hs_path path)
{
    for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path.text, 0777);
        *slash = '/';
    }
}

static void release(hs_pull_folder *folder)
{
    int *const descriptors[] = {&folder->lock, &folder->staging, &folder->fd};

    for (size_t i = 0; i < HS_COUNT_OF(descriptors); i++) {
        if (*descriptors[i] >= 0)
            close(*descriptors[i]);
        *descriptors[i] = -1;
    }
}

/* Sets errno if it fails. */
static bool take_lock(hs_pull_folder *folder)
{
    const char *path = folder->path.text, *name = hs_path_leaf(path);

    folder->work =
        exists(path) ? folder->path : hs_path_of("%.*s.%s.pulling", (int)(name - path), path, name);
    folder->fd = is_hidden(folder) ? open_or_make(AT_FDCWD, folder->work.text) : open(path, FOLDER_FLAGS);
    if (folder->fd < 0 || (folder->staging = open_or_make(folder->fd, HS_STAGING_FOLDER)) < 0 ||
        (folder->lock = openat(folder->staging, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) <
            0)
        return false;
    if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return false;
    fputs("Waiting for another pull into the same folder\n", stderr);
    return flock(folder->lock, LOCK_EX) == 0;
}

/* The pull that held it before deletes the lock, and may have renamed or removed the folder. */
static bool is_lock_current(const hs_pull_folder *folder)
{
    struct stat held, named;

    return fstat(folder->lock, &held) == 0 &&
           stat(hs_path_of("%s/" HS_STAGING_FOLDER "/" LOCK_FILE, folder->work.text).text, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

/* In a folder that all may write to, anyone could have made the hidden one beforehand. */
static bool is_planted(const hs_pull_folder *folder)
{
    struct stat own, parent;

    return is_hidden(folder) && fstat(folder->fd, &own) == 0 && own.st_uid != geteuid() &&
           fstatat(folder->fd, "..", &parent, 0) == 0 && (parent.st_mode & S_ISVTX);
}

hs_status hs_pull_folder_open(hs_pull_folder *out, const char *path, hs_error *err)
{
    enum {
        MAX_ATTEMPTS = 1000,
    };

    *out = (hs_pull_folder){.path = hs_path_of("%s", path), .fd = -1, .staging = -1, .lock = -1};
    for (size_t end = strlen(out->path.text); end > 1 && out->path.text[end - 1] == '/'; end--)
        out->path.text[end - 1] = '\0';
    if (!*out->path.text)
        return hs_fail(err, HS_INVALID, "the folder's name is too long");
    make_parents(out->path);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++, release(out)) {
        if (!take_lock(out)) {
            if (errno == ENOENT)
                continue;
            break;
        }
        if (is_planted(out)) {
            release(out);
            return hs_fail(err, HS_IO, "%s belongs to another user; remove it", out->work.text);
        }
        if (!is_lock_current(out))
            continue;
        if (!is_hidden(out) || !exists(out->path.text))
            return HS_OK;
        hs_pull_folder_close(out);
    }
    hs_error_set(err, HS_IO, "cannot write to %s: %m", out->path.text);
    release(out);
    return HS_IO;
}

hs_status hs_pull_folder_reveal(hs_pull_folder *folder, hs_error *err)
{
    /* If the name has been taken meanwhile, by anything but an empty folder, this fails. */
    if (is_hidden(folder) && rename(folder->work.text, folder->path.text) != 0)
        return hs_fail(err, HS_IO, "cannot rename %s to %s: %m", folder->work.text, folder->path.text);
    folder->work = folder->path;
    return HS_OK;
}

static int is_download(const struct dirent *entry)
{
    return *entry->d_name != '.' && strcmp(entry->d_name, LOCK_FILE) != 0 &&
           strcmp(entry->d_name, HS_RECORD_FILE) != 0;
}

static int count_downloads(const hs_pull_folder *folder, bool deletes)
{
    struct dirent **entries = NULL;
    const int count = scandirat(folder->staging, ".", &entries, is_download, NULL);

    for (int i = 0; i < count; i++) {
        if (deletes)
            unlinkat(folder->staging, entries[i]->d_name, 0);
        free(entries[i]);
    }
    free(entries);
    return count;
}

bool hs_pull_folder_has_downloads(const hs_pull_folder *folder)
{
    return count_downloads(folder, false) > 0;
}

void hs_pull_folder_clear(const hs_pull_folder *folder)
{
    count_downloads(folder, true);
}

void hs_pull_folder_close(hs_pull_folder *folder)
{
    unlinkat(folder->staging, LOCK_FILE, 0);
    if (unlinkat(folder->fd, HS_STAGING_FOLDER, AT_REMOVEDIR) == 0 && is_hidden(folder))
        rmdir(folder->work.text);
    release(folder);
}

hs_path hs_staged_name(const hs_remote_file *file)
{
    return hs_path_of("%s-%.16s.part", file->hash.text, hs_hash_of_text(file->path).text);
}

hs_status hs_pull_folder_descend(const hs_pull_folder *folder, const char *path, bool may_make, int *out,
                                 hs_error *err)
{
    int fd = openat(folder->fd, ".", FOLDER_FLAGS);
    const char *part = path;

    for (const char *slash; fd >= 0 && (slash = strchr(part, '/')); part = slash + 1) {
        const hs_path name = hs_path_of("%.*s", (int)(slash - part), part);
        const int inner =
            may_make ? open_or_make(fd, name.text) : openat(fd, name.text, FOLDER_FLAGS | O_NOFOLLOW);
        const int cause = errno;

        close(fd);
        fd = inner;
        errno = cause;
    }
    *out = fd;
    if (fd >= 0)
        return HS_OK;
    if (errno == ENOTDIR || errno == ELOOP)
        return hs_fail(err, HS_INVALID,
                       "%s/%.*s is a link or a file, where the model needs a folder; move it",
                       folder->path.text, (int)(part - path - 1), path);
    return hs_fail(err, errno == ENOENT ? HS_NOT_FOUND : HS_IO, "%s/%s: %m", folder->path.text, path);
}
