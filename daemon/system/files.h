/* files.h - paths as values, and small files read whole. Any thread may call these. */
#ifndef HS_DAEMON_FILES_H
#define HS_DAEMON_FILES_H

#include <errno.h>
#include <limits.h>

#include "api/base/buffer.h"

typedef struct hs_path {
    char text[PATH_MAX];
} hs_path;

/* A path too long for the system comes out empty, which names nothing. */
hs_path hs_path_of(const char *format, ...) HS_PRINTF(1, 2);
/* What comes before the last component, and that component. */
hs_path hs_path_folder(const char *path);
const char *hs_path_leaf(const char *path);

bool hs_is_folder(const char *path);
/* A dangling link counts, so that it is reported when opened and not silently passed over. */
bool hs_is_file(const char *path);
/* Unlike a pipe, a regular file can be read again, and never keeps its reader waiting for ever. */
hs_status hs_check_regular_file(const char *path, hs_error *err);

/* Appends the file to `out`, and a NUL that the length does not count. Messages do not repeat `path`. */
hs_status hs_read_whole_file(const char *path, size_t max_bytes, hs_buffer *out, hs_error *err);
/* The same for a path whose links were resolved and checked. It fails if the file has become a link since. */
hs_status hs_read_real_file(const char *real_path, size_t max_bytes, hs_buffer *out, hs_error *err);
/* Takes such a file apart in place. Lines may end in CRLF, and the first may start with a byte-order mark. */
hs_status hs_lines_begin(hs_buffer *file, char **out_rest, hs_error *err);
/* NULL after the last. */
char *hs_lines_next(char **rest);

/* Fails with the text of errno. */
#define hs_fail_errno(err) (errno == ENOMEM ? hs_out_of_memory(err) : hs_fail(err, HS_IO, "%m"))

#endif
