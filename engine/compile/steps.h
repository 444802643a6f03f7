/* steps.h - makes a variant's next step. On success it is the last of `variant->steps`. */
#ifndef HS_COMPILE_STEPS_H
#define HS_COMPILE_STEPS_H

#include "engine/compile/variant.h"

/* Whether the node is a view or has only empty outputs. On the engine such a node needs no step. */
bool hs_computes_nothing(const hs_node *node);

hs_status hs_add_kernel_step(hs_variant *variant, const hs_node *node, hs_error *err);
/* The region is as hs_region_describe gives it, and lives as long as the variant. */
hs_status hs_add_program_step(hs_variant *variant, const hs_backend *backend, const hs_region *region,
                              hs_error *err);
void hs_drop_steps(hs_variant *variant);

#endif
