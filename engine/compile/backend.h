/* backend.h - the back ends that a model uses, and the limits that its variants are compiled under. */
#ifndef HS_COMPILE_BACKEND_H
#define HS_COMPILE_BACKEND_H

#include "engine/ir/op.h"
#include "hotshape/engine.h"

/* A delegate, as one model uses it. */
typedef struct hs_backend {
    const char *name;
    const hs_delegate *delegate;
    hs_delegate_device *device;
    hs_delegate_model *model;
    hs_device *owner;
    const atomic_bool *is_lost; /* the owner's */
} hs_backend;

/* What a model's variants are compiled for. */
typedef struct hs_target {
    hs_backend backends[HS_MAX_DEVICES];
    const hs_op *kept[8]; /* the composites that any of them wants; NULL ends them */
    int backend_count, threads;
    bool only_where_faster, returns_small_regions, forbids_fallback, keeps_graphs;
    size_t max_run_bytes;
    size_t fold_budget;                /* the most bytes of folded constants that one variant may hold */
    _Atomic uint64_t *fallback_counts; /* by kind */
} hs_target;

#endif
