/* getters.h - a program's metadata: methods with no inputs and no instructions, which return literals. */
#ifndef HS_IMPORT_PTE_GETTERS_H
#define HS_IMPORT_PTE_GETTERS_H

#include "engine/import/imported.h"
#include "engine/import/pte/program.h"

/* Turns each getter into a property. A single string is kept as it is, and anything else is written as
 * JSON. */
hs_status hs_pte_read_getters(hs_pte_program *program, hs_zone *names, hs_imported *out, hs_error *err);

#endif
