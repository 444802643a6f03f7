/* varying.h - works out which axes of a method's inputs were exported as dynamic. */
#ifndef HS_IMPORT_PTE_VARYING_H
#define HS_IMPORT_PTE_VARYING_H

#include "engine/import/pte/lifter.h"

/* Sets each input's `fixed_axes`. The method has been lifted, and its graph not yet swept. */
hs_status hs_pte_find_fixed_axes(const hs_pte_lifter *l, hs_port *inputs, int count, hs_error *err);

#endif
