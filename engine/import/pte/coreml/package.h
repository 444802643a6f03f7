/* package.h - the importer of a Core ML package that has no ExecuTorch program around it. */
#ifndef HS_IMPORT_PTE_COREML_PACKAGE_H
#define HS_IMPORT_PTE_COREML_PACKAGE_H

#include "engine/base/file.h"
#include "engine/import/imported.h"

#define HS_COREML_COMPILED "it is a compiled Core ML model (.mlmodelc), which only Apple's systems read"

/* `manifest` is the package's Manifest.json. A NULL `function` is the model's default. Ports and names are
 * allocated in `names`, and constants in `store`. */
hs_status hs_import_coreml(const hs_file *manifest, const char *function, bool keeps_state, hs_zone *names,
                           hs_store *store, hs_imported *out, hs_error *err);
/* Always fails, saying which kind of model a lone .mlmodel file holds. */
hs_status hs_coreml_refuse_file(const hs_file *file, hs_error *err);

#endif
