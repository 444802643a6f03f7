/* getters.h - a program's metadata: methods with no inputs and no instructions, which return literals. */
#ifndef HS_IMPORT_PTE_GETTERS_H
#define HS_IMPORT_PTE_GETTERS_H

#include "engine/import/imported.h"
#include "engine/import/pte/program.h"

/* Each becomes a property: a lone string as it is, and anything else as JSON would write it. */
hs_status hs_pte_read_getters(hs_pte_program *program, hs_zone *names, hs_imported *out, hs_error *err);

#endif
