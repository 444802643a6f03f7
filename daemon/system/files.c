#include "daemon/system/files.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/base/text.h"

hs_path hs_path_of(const char *format, ...)
{
    hs_path path;
    va_list args;

    va_start(args, format);
    if ((size_t)vsnprintf(path.text, sizeof path.text, format, args) >= sizeof path.text)
        path.text[0] = '\0';
    va_end(args);
    return path;
}

const char *hs_path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

hs_path hs_path_folder(const char *path)
{
    int length = (int)(hs_path_leaf(path) - path);

    return length == 0 ? hs_path_of(".") : hs_path_of("%.*s", HS_MAX(length - 1, 1), path);
}

hs_status hs_program_folder(hs_path *out, hs_error *err)
{
    hs_path program = {""};

    /* Not realpath, which fails once an upgrade has replaced the file. */
    if (readlink("/proc/self/exe", program.text, sizeof program.text - 1) < 0)
        return hs_fail(err, HS_IO, "the program's other files cannot be found without /proc/self/exe: %m");
    *out = hs_path_folder(program.text);
    return HS_OK;
}

bool hs_is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool hs_is_file(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && !hs_is_folder(path);
}

hs_status hs_check_regular_file(const char *path, hs_error *err)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return hs_fail_errno(err);
    return S_ISREG(status.st_mode) ? HS_OK : hs_fail(err, HS_INVALID, "it is not a regular file");
}

static hs_status read_stream(FILE *file, size_t max_bytes, hs_buffer *out, hs_error *err)
{
    enum {
        CHUNK = 1 << 16,
    };

    do {
        char *end = hs_buffer_reserve(out, CHUNK + 1);

        if (!end)
            return hs_out_of_memory(err);
        out->length += fread(end, 1, CHUNK, file);
        out->data[out->length] = '\0';
        if (ferror(file))
            return hs_fail_errno(err);
        if (out->length > max_bytes)
            return hs_fail(err, HS_TOO_LARGE, "the file is over %zu bytes", max_bytes);
    } while (!feof(file));
    return HS_OK;
}

hs_status hs_read_whole_file(const char *path, size_t max_bytes, hs_buffer *out, hs_error *err)
{
    FILE *file = fopen(path, "rbe");

    if (!file)
        return hs_fail_errno(err);

    hs_status status = read_stream(file, max_bytes, out, err);

    fclose(file);
    return status;
}

hs_status hs_read_real_file(const char *real_path, size_t max_bytes, hs_buffer *out, hs_error *err)
{
    const int fd = open(real_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "rb");
    const hs_status status = file ? read_stream(file, max_bytes, out, err) : hs_fail_errno(err);

    if (file)
        fclose(file);
    else if (fd >= 0)
        close(fd);
    return status;
}

hs_status hs_lines_begin(hs_buffer *file, char **out_rest, hs_error *err)
{
    const char *text = file->data;
    size_t length = file->length;

    HS_TRY(hs_text_skip_mark(&text, &length, err));
    if (memchr(text, '\0', length))
        return hs_fail(err, HS_INVALID, "it has a zero byte, so it is not UTF-8 text");
    *out_rest = file->data + (file->length - length);
    return HS_OK;
}

char *hs_lines_next(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");

    if (*line == '\0')
        return NULL;
    *rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}
