/* folder.h - the files of a Core ML model: a package on disk, or the folder that ExecuTorch packs into a
 * blob. */
#ifndef HS_IMPORT_PTE_COREML_FOLDER_H
#define HS_IMPORT_PTE_COREML_FOLDER_H

#include "engine/import/pte/extent.h"
#include "engine/import/readers/json.h"

typedef struct hs_coreml_folder {
    hs_zone *zone;
    const char *package; /* the path to the package: empty, or ending in a slash */

    const hs_file *manifest; /* of a package on disk; otherwise NULL */
    hs_pte_extent packed;
    const hs_embedded_json **nodes; /* the packed folder's index; the root is last */
    int node_count;

    struct hs_coreml_found *found;
} hs_coreml_folder;

/* These borrow their arguments. Close the folder even after a failure. */
hs_coreml_folder hs_coreml_folder_on_disk(const hs_file *manifest, hs_zone *zone);
hs_status hs_coreml_folder_unpack(const hs_pte_extent *packed, hs_zone *zone, hs_coreml_folder *out,
                                  hs_error *err);
void hs_coreml_folder_close(hs_coreml_folder *folder);

/* The extent lasts until the folder is closed. Messages start with the path. */
hs_status hs_coreml_find_file(hs_coreml_folder *folder, const char *path, hs_pte_extent *out, hs_error *err);
hs_status hs_coreml_read_json(hs_coreml_folder *folder, const char *path, const hs_embedded_json **out,
                              hs_error *err);

#endif
