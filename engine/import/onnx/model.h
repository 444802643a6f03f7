/* model.h - the ONNX importer. */
#ifndef HS_IMPORT_ONNX_MODEL_H
#define HS_IMPORT_ONNX_MODEL_H

#include "engine/base/file.h"
#include "engine/import/imported.h"

/* Ports and names are allocated in `names`, and constants in `store`. */
hs_status hs_import_onnx(const hs_file *file, hs_zone *names, hs_store *store, hs_imported *out,
                         hs_error *err);

#endif
