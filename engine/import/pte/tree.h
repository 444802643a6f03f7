/* tree.h - reads a pytree spec: how Python nested a method's inputs or outputs. */
#ifndef HS_IMPORT_PTE_TREE_H
#define HS_IMPORT_PTE_TREE_H

#include "engine/base/zone.h"
#include "engine/import/readers/flatbuffer.h"
#include "hotshape/engine.h"

/* Reads either encoding. Every leaf is HS_TREE_PORT, with no number yet. The tree goes in `names`. */
hs_status hs_pte_read_tree(hs_fb_text spec, hs_zone *names, hs_tree *out, hs_error *err);
/* Makes `tree` a list or a dict of so many leaves, and returns them; or NULL if there is no memory. */
hs_tree *hs_pte_branch_out(hs_tree *tree, hs_tree_kind kind, size_t count, hs_zone *names);
size_t hs_pte_count_leaves(const hs_tree *tree);

#endif
