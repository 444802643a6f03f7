/* file.h - reads model files. Nothing is mapped, so a file that changes later cannot disturb its model. */
#ifndef HS_BASE_FILE_H
#define HS_BASE_FILE_H

#include "hotshape/engine.h"

/* Identifies one version of one file: it differs between files, and changes when a file is written to. The
 * struct has no padding. */
typedef struct hs_file_identity {
    uint64_t device, inode, size, modified_ns, changed_ns;
} hs_file_identity;

typedef struct hs_file {
    int fd;
    size_t size;
    hs_file_identity identity;
    /* `path` and `observer` are set only for a model's own file, and are borrowed. */
    const char *path;
    hs_file_observer observer;
    const atomic_bool *cancel; /* optional; it ends a read, here and in the files opened beside this one */
} hs_file;

/* Opens a regular file, and refuses any other kind. Messages do not repeat the path. */
hs_status hs_file_open(const char *path, hs_file *out, hs_error *err);
/* Opens `name` relative to a model's file. The file must lie where hs_resolve_beside allows. */
hs_status hs_file_open_beside(const hs_file *model, const char *name, hs_file *out, hs_error *err);
hs_status hs_file_read(const hs_file *file, size_t offset, size_t bytes, void *out, hs_error *err);
void hs_file_close(hs_file *file);

#endif
