/* plan.h - which of a repository's files serving needs. It reads only what its caller hands it.
 *
 * Ownership: a plan starts as {0} but for its first three members, which it borrows. It needs
 * hs_pull_plan_free.
 */
#ifndef HS_PULL_PLAN_H
#define HS_PULL_PLAN_H

#include "pull/listing.h"

enum {
    HS_MAX_PULLED_FILES = 10000,
};

typedef struct hs_pull_plan {
    const json_t *listing;
    const char *chosen; /* the model's file, if the user named one */
    /* Appends the content of a small file that the choice of others depends on. */
    hs_status (*read)(struct hs_pull_plan *plan, const hs_remote_file *file, hs_buffer *out, hs_error *err);

    hs_remote_file *files;
    size_t count, capacity;
    size_t model; /* the file by which the server finds the model */
    json_t *paths;
} hs_pull_plan;

/* Chooses all but an ONNX file's external data, which only that file names. A repository that has nothing to
 * serve is refused, with the way forward. */
hs_status hs_pull_plan_make(hs_pull_plan *plan, hs_error *err);
/* Adds the external data that the model's file names. `copy` is where that file has been downloaded to. */
hs_status hs_pull_plan_add_external_data(hs_pull_plan *plan, const char *copy, hs_error *err);
bool hs_pull_plan_has(const hs_pull_plan *plan, const char *path);
void hs_pull_plan_free(hs_pull_plan *plan);

#endif
