/* profile.h - what `bench --profile` reports: each step, and then the total for each op. */
#ifndef HS_DAEMON_PROFILE_H
#define HS_DAEMON_PROFILE_H

#include "api/json/json.h"
#include "hotshape/profile.h"

typedef struct hs_profiled_runs {
    hs_profile *profile;
    size_t runs;
} hs_profiled_runs;

hs_status hs_print_profile(const hs_profiled_runs *runs, hs_error *err);
/* Adds "steps" and "ops" to the object, which is freed and set to NULL if there is no memory. */
void hs_put_profile(json_t **object, const hs_profiled_runs *runs);

#endif
