/* move.h - copies whose size is known only during the run, and is often too small to repay a call. */
#ifndef HS_OPS_MOVE_H
#define HS_OPS_MOVE_H

#include <string.h>

/* Two moves of a fixed size, which may overlap. */
static inline __attribute__((always_inline)) void hs_move_ends(char *to, const char *from, size_t bytes,
                                                               const size_t size)
{
    memcpy(to, from, size);
    memcpy(to + bytes - size, from + bytes - size, size);
}

/* As memcpy, for at least one byte. */
static inline __attribute__((always_inline)) void hs_move(char *to, const char *from, size_t bytes)
{
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes > 32)
        memcpy(to, from, bytes);
    else if (bytes >= 16)
        hs_move_ends(to, from, bytes, 16);
    else if (bytes >= 8)
        hs_move_ends(to, from, bytes, 8);
    else if (bytes >= 4)
        hs_move_ends(to, from, bytes, 4);
    else if (bytes >= 2)
        hs_move_ends(to, from, bytes, 2);
    else
        *to = *from;
}

/* Runs the statement with `name` a constant, if `bytes` is the size of a usual element. */
#define HS_WITH_SIZE(name, bytes, ...)                                                                       \
    do {                                                                                                     \
        if ((bytes) == 4) {                                                                                  \
            const size_t name = 4;                                                                           \
            __VA_ARGS__;                                                                                     \
        } else if ((bytes) == 8) {                                                                           \
            const size_t name = 8;                                                                           \
            __VA_ARGS__;                                                                                     \
        } else if ((bytes) == 1) {                                                                           \
            const size_t name = 1;                                                                           \
            __VA_ARGS__;                                                                                     \
        } else {                                                                                             \
            const size_t name = (bytes);                                                                     \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
    } while (0)

#endif
