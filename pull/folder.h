/* folder.h - the folder that a model is pulled into, which one pull has at a time.
 *
 * Downloads wait in its subfolder .hotshape-pull, which also holds the lock and the record. A folder that
 * does not exist yet is made as .NAME.pulling, and gets its name once it is complete. The server skips such
 * names.
 *
 * Ownership: a folder needs hs_pull_folder_close once it has been opened. */
#ifndef HS_PULL_FOLDER_H
#define HS_PULL_FOLDER_H

#include "daemon/system/files.h"
#include "pull/listing.h"

#define HS_STAGING_FOLDER ".hotshape-pull"
#define HS_RECORD_FILE "record.json"

typedef struct hs_pull_folder {
    hs_path path; /* as the user knows it */
    hs_path work; /* where it is now */
    int fd, staging, lock;
} hs_pull_folder;

/* Waits for any other pull that has the folder. */
hs_status hs_pull_folder_open(hs_pull_folder *out, const char *path, hs_error *err);
/* Gives a new folder its name. */
hs_status hs_pull_folder_reveal(hs_pull_folder *folder, hs_error *err);
bool hs_pull_folder_has_downloads(const hs_pull_folder *folder);
/* Deletes all that waits in the staging folder. */
void hs_pull_folder_clear(const hs_pull_folder *folder);
/* Whatever it made and is empty goes too. */
void hs_pull_folder_close(hs_pull_folder *folder);

/* The name of a file's download in the staging folder. It differs for any other content or path. */
hs_path hs_staged_name(const hs_remote_file *file);
/* Opens the subfolder that holds a plain path, or makes it. It follows no link, so it cannot lead outside. */
hs_status hs_pull_folder_descend(const hs_pull_folder *folder, const char *path, bool may_make, int *out,
                                 hs_error *err);

#endif
