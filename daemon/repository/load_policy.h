/* load_policy.h - when a model is loaded and unloaded, by its own settings and the server's.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_LOAD_POLICY_H
#define HS_DAEMON_LOAD_POLICY_H

#include "daemon/config/config.h"
#include "daemon/repository/source.h"
#include "daemon/system/watch.h"

typedef struct hs_load_policy {
    bool is_on_demand;
    uint64_t idle_ns; /* how long it then stays in memory unused; 0 for no limit */
    size_t bytes;     /* the memory that it is expected to take */
} hs_load_policy;

hs_load_policy hs_load_policy_of(const hs_config *config, const hs_model_settings *settings, size_t bytes);
/* Reads the policy of a model that is not loaded, and takes the size of its files for its memory. Its load
 * will report any fault in the settings. `watch`, which may be NULL, gets the files that were looked at. */
hs_load_policy hs_load_policy_read(const hs_config *config, const hs_source *source, hs_watch *watch);

#endif
