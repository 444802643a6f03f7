/* devices.h - the delegates that this process has started. Each delegate or profile starts once, when it is
 * first wanted.
 *
 * Ownership: the set starts as {0} and owns its devices, so it must outlive every model and workspace.
 * Threads:   any thread may choose devices. */
#ifndef HS_DAEMON_DEVICES_H
#define HS_DAEMON_DEVICES_H

#include "daemon/config/config.h"
#include "daemon/config/model_settings.h"

typedef struct hs_devices {
    struct hs_started *first;
} hs_devices;

/* Sets the fields of `options` that concern devices. A listed delegate that cannot start is an error. */
hs_status hs_devices_choose(hs_devices *devices, const hs_config *config, const hs_model_settings *model,
                            hs_model_options *options, hs_error *err);
void hs_devices_close(hs_devices *devices);

#endif
