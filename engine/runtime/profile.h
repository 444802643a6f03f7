/* profile.h - how the executor fills in a profile. */
#ifndef HS_RUNTIME_PROFILE_H
#define HS_RUNTIME_PROFILE_H

#include "engine/compile/variant.h"
#include "hotshape/profile.h"

/* Adds one call of a static step. */
hs_status hs_profile_step(hs_profile *profile, const hs_variant *variant, const hs_step *step, uint64_t ns,
                          hs_error *err);

/* A late step that is running. The steps that are added meanwhile lie within it. */
typedef struct hs_profile_scope {
    struct hs_profile_entry *entry, *outer;
    uint64_t started_ns, charged_ns;
} hs_profile_scope;

hs_status hs_profile_enter(hs_profile *profile, const hs_node *node, hs_profile_scope *out, hs_error *err);
void hs_profile_leave(hs_profile *profile, const hs_profile_scope *scope);

/* Before a delegate runs a region. Its dispatches then follow in order; short of memory, the last are left
 * out. */
hs_status hs_profile_region(hs_profile *profile, const hs_variant *variant, const hs_step *step,
                            hs_error *err);
void hs_profile_dispatch(hs_profile *profile, const char *name, double ns);

#endif
