/* files.h - paths as values, and small files read whole. Any thread may call these. */
#ifndef HS_DAEMON_FILES_H
#define HS_DAEMON_FILES_H

#include <errno.h>
#include <limits.h>

#include "api/base/buffer.h"

/* The repository that the systemd unit serves. */
#define HS_PACKAGED_REPOSITORY "/var/lib/hotshape/models"

typedef struct hs_path {
    char text[PATH_MAX];
} hs_path;

/* Formats a path. A path too long for the system comes out empty, which names no file. */
hs_path hs_path_of(const char *format, ...) HS_PRINTF(1, 2);
/* Returns what comes before the path's last component. */
hs_path hs_path_folder(const char *path);
/* Returns the path's last component. */
const char *hs_path_leaf(const char *path);

/* Finds the folder that the running program is in. */
hs_status hs_program_folder(hs_path *out, hs_error *err);

bool hs_is_folder(const char *path);
/* A dangling link counts as a file, so that opening it reports an error and it is not silently skipped. */
bool hs_is_file(const char *path);
/* Fails unless the path is a regular file. Unlike a pipe, a regular file can be read again, and never keeps
 * its reader waiting for ever. */
hs_status hs_check_regular_file(const char *path, hs_error *err);

/* Appends the file to `out`, and a NUL that the length does not count. Messages do not repeat `path`. */
hs_status hs_read_whole_file(const char *path, size_t max_bytes, hs_buffer *out, hs_error *err);
/* Works like hs_read_whole_file, for a path whose links were resolved and checked. It fails if the file has
 * since become a link. */
hs_status hs_read_real_file(const char *real_path, size_t max_bytes, hs_buffer *out, hs_error *err);
/* Prepares to split a file that was read whole into lines, in place. Lines may end in CRLF, and the first may
 * start with a byte-order mark. */
hs_status hs_lines_begin(hs_buffer *file, char **out_rest, hs_error *err);
/* Returns the next line, or NULL after the last. */
char *hs_lines_next(char **rest);

/* Fails with the text of errno. */
#define hs_fail_errno(err) (errno == ENOMEM ? hs_out_of_memory(err) : hs_fail(err, HS_IO, "%m"))

#endif
