/* ports.h - a method's inputs and outputs: their trees, names, types and shapes. */
#ifndef HS_IMPORT_PTE_PORTS_H
#define HS_IMPORT_PTE_PORTS_H

#include "engine/import/imported.h"
#include "engine/import/pte/lifter.h"

/* Adds the graph's inputs. Call it before the instructions are lifted. */
hs_status hs_pte_add_inputs(hs_pte_lifter *l, hs_fb plan, hs_imported *out);
/* Adds the graph's outputs. Call it after the instructions are lifted. */
hs_status hs_pte_add_outputs(hs_pte_lifter *l, hs_fb plan, hs_imported *out);

#endif
