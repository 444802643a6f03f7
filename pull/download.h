/* download.h - brings files into the staging folder, whole and checked, and never fetches one twice.
 *
 * Ownership: downloads start as {0} but for the hub and the folder, which they borrow. They need
 *            hs_downloads_free. */
#ifndef HS_PULL_DOWNLOAD_H
#define HS_PULL_DOWNLOAD_H

#include "pull/folder.h"
#include "pull/hub.h"

typedef enum hs_whereabouts {
    HS_COPY_MISSING = 1,
    HS_COPY_STAGED,
    HS_COPY_IN_PLACE,
} hs_whereabouts;

typedef struct hs_downloads {
    hs_hub *hub;
    const hs_pull_folder *folder;
    json_t *known; /* each path's whereabouts, so that a file is hashed once */
    uint64_t fetched_bytes;
} hs_downloads;

/* Where there is a whole copy of the file. */
hs_whereabouts hs_downloads_locate(hs_downloads *downloads, const hs_remote_file *file);
/* The path of that copy. */
hs_path hs_downloads_path(hs_downloads *downloads, const hs_remote_file *file);
/* Fetches what is missing of these files, unless the disk has no room for all of that. */
hs_status hs_downloads_fetch(hs_downloads *downloads, const hs_remote_file *files, size_t count,
                             hs_error *err);
void hs_downloads_free(hs_downloads *downloads);

#endif
