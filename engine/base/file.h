/* file.h - reads model files. Nothing is mapped, so a file that changes later cannot disturb its model. */
#ifndef HS_BASE_FILE_H
#define HS_BASE_FILE_H

#include "hotshape/engine.h"

/* Differs between two files, and once a file has been written to. It has no padding. */
typedef struct hs_file_identity {
    uint64_t device, inode, size, modified_ns, changed_ns;
} hs_file_identity;

typedef struct hs_file {
    int fd;
    size_t size;
    hs_file_identity identity;
    /* These two are for a model's own file, and are borrowed. */
    const char *path;
    hs_file_observer observer;
} hs_file;

/* Only a regular file opens. Messages do not repeat the path. */
hs_status hs_file_open(const char *path, hs_file *out, hs_error *err);
/* Opens `name` relative to a model's file. It is held to the rule of hs_resolve_beside. */
hs_status hs_file_open_beside(const hs_file *model, const char *name, hs_file *out, hs_error *err);
hs_status hs_file_read(const hs_file *file, size_t offset, size_t bytes, void *out, hs_error *err);
void hs_file_close(hs_file *file);

#endif
