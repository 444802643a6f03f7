#include "daemon/system/files.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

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
