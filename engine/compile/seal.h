/* seal.h - the last part of a compile: keeps only what running and describing a variant need.
 *
 * A server may hold thousands of variants. A model's layers are mostly alike, so their steps share one copy
 * of each shape, set of attributes and kernel's parameters, and the graph itself is not kept. */
#ifndef HS_COMPILE_SEAL_H
#define HS_COMPILE_SEAL_H

#include "engine/compile/variant.h"

/* Makes the variant's steps, node infos and list of constants from its draft, and counts its memory. The
 * variant then owns the delegates' programs. After a failure the draft still does. */
hs_status hs_seal(hs_variant *variant, hs_error *err);

#endif
