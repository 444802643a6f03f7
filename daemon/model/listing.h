/* listing.h - turns the "shapes" or "dims" setting, or else the shapes that the file enumerates, into a
 * model's listed variants.
 *
 * Threads: the thread that is setting the model up. */
#ifndef HS_DAEMON_LISTING_H
#define HS_DAEMON_LISTING_H

#include "daemon/config/model_settings.h"
#include "daemon/model/compiler.h"

/* Compiles the listed variants. A model with no dynamic input gets its one variant without any setting.
 * `inputs` are the ports of the compiler's signature; an axis that is listed at another size is removed from
 * their `fixed_axes`. `cancel` may be NULL. */
hs_status hs_list_variants(hs_compiler *compiler, hs_served_port *inputs, const hs_model_settings *settings,
                           const atomic_bool *cancel, hs_error *err);

#endif
