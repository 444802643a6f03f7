/* contexts.h - a workspace's context on each device that it has used. Each holds a reference to its device.
 */
#ifndef HS_RUNTIME_CONTEXTS_H
#define HS_RUNTIME_CONTEXTS_H

#include "hotshape/engine.h"

typedef struct hs_open_context hs_open_context;

/* Opens the context if need be. It is NULL for a delegate that has none. */
hs_status hs_contexts_find(hs_open_context **list, hs_device *device, hs_delegate_context **out,
                           hs_error *err);
void hs_contexts_close(hs_open_context **list, bool only_if_lost);

#endif
