/* steady_time.h - whether a graph takes about as long on any data as it did on some. */
#ifndef HS_COMPILE_STEADY_TIME_H
#define HS_COMPILE_STEADY_TIME_H

#include "engine/compile/variant.h"

/* For a variant whose nodes have been placed. An op must be listed to count as steady, so a new op is not
 * until someone has looked at its kernels. */
bool hs_has_steady_time(const hs_variant *variant);

#endif
