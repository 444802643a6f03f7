#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "hotshape/base.h"

HS_PRINTF(3, 0) static void write_at(hs_error *err, size_t at, const char *format, va_list args)
{
    size_t room = sizeof err->message - at;
    int wanted = vsnprintf(err->message + at, room, format, args);

    if (wanted > 0 && (size_t)wanted >= room)
        memcpy(err->message + sizeof err->message - sizeof "...", "...", sizeof "...");
}

void hs_error_vset(hs_error *err, hs_status status, const char *format, va_list args)
{
    err->status = status;
    write_at(err, 0, format, args);
}

void hs_error_set(hs_error *err, hs_status status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    hs_error_vset(err, status, format, args);
    va_end(args);
}

hs_status hs_error_append(hs_error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_at(err, strlen(err->message), format, args);
    va_end(args);
    return err->status;
}

hs_status hs_error_prefix(hs_error *err, const char *format, ...)
{
    const hs_error cause = *err;
    va_list args;

    va_start(args, format);
    write_at(err, 0, format, args);
    va_end(args);
    return hs_error_append(err, ": %s", cause.message);
}
