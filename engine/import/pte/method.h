/* method.h - the ExecuTorch importer, which reads one method of a program. */
#ifndef HS_IMPORT_PTE_METHOD_H
#define HS_IMPORT_PTE_METHOD_H

#include "engine/base/file.h"
#include "engine/import/imported.h"

/* A NULL `method` means "forward". Ports and names are allocated in `names`, and constants in `store`. */
hs_status hs_import_pte(const hs_file *file, const char *method, bool keeps_state, hs_zone *names,
                        hs_store *store, hs_imported *out, hs_error *err);

#endif
