#include "api/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_CAPACITY = 512,
};

static bool charge(hs_buffer *buffer, size_t bytes)
{
    if (bytes < buffer->charged)
        hs_memory_give(buffer->charged - bytes);
    else if (bytes > buffer->charged && !hs_memory_take(bytes - buffer->charged))
        return false;
    buffer->charged = bytes;
    return true;
}

bool hs_buffer_grow(hs_buffer *buffer, size_t extra)
{
    if (extra > PTRDIFF_MAX - buffer->length)
        return false;

    size_t doubled = buffer->data ? 2 * buffer->capacity : FIRST_CAPACITY;
    size_t capacity = HS_MAX(doubled, buffer->length + extra);
    char *data = !buffer->is_budgeted || charge(buffer, capacity) ? realloc(buffer->data, capacity) : NULL;

    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool hs_buffer_settle(hs_buffer *buffer)
{
    return charge(buffer, buffer->length);
}

void hs_buffer_printf(hs_buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *end = hs_buffer_reserve(buffer, length + 1);

    if (!end)
        return;
    va_start(args, format);
    vsnprintf(end, length + 1, format, args);
    va_end(args);
    buffer->length += length;
}

void hs_buffer_free(hs_buffer *buffer)
{
    charge(buffer, 0);
    free(buffer->data);
    *buffer = (hs_buffer){0};
}
