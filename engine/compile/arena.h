/* arena.h - gives every buffer an offset in one block of memory.
 *
 * Two buffers share bytes only if no step needs both. */
#ifndef HS_COMPILE_ARENA_H
#define HS_COMPILE_ARENA_H

#include "hotshape/base.h"
#include "hotshape/delegate.h"

hs_status hs_plan_arena(hs_extent *buffers, size_t count, size_t *out_bytes, hs_error *err);

#endif
