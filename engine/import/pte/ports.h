/* ports.h - a method's inputs and outputs: their trees, names, types and shapes. */
#ifndef HS_IMPORT_PTE_PORTS_H
#define HS_IMPORT_PTE_PORTS_H

#include "engine/import/imported.h"
#include "engine/import/pte/lifter.h"

/* One comes before the instructions are lifted, and the other after. */
hs_status hs_pte_add_inputs(hs_pte_lifter *l, hs_fb plan, hs_imported *out);
hs_status hs_pte_add_outputs(hs_pte_lifter *l, hs_fb plan, hs_imported *out);

#endif
