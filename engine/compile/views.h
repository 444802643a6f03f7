/* views.h - finds the tensors that can live inside others, so that Concat and Slice need not copy.
 *
 * The pieces of a Concat are written straight into its result, and a Slice is read where it lies. A part that
 * is one run of bytes suits every step. A part of the last axis has gaps between its rows, so it needs all
 * the steps that touch it to take a pitch (kernels/pitch.h). */
#ifndef HS_COMPILE_VIEWS_H
#define HS_COMPILE_VIEWS_H

#include "engine/compile/variant.h"

typedef struct hs_view {
    int root;      /* the value that it lies in, which may be itself */
    size_t offset; /* in bytes */
    size_t pitch;  /* in elements; 0 if it is dense */
} hs_view;

/* Fills `views`, by value. The steps that are left with nothing to copy get a kernel that does nothing. */
hs_status hs_find_views(hs_variant *variant, hs_zone *temporary, hs_view *views, hs_error *err);

#endif
