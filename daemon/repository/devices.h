/* devices.h - the delegates that this process has started. Each delegate or profile starts when it is first
 * wanted, and again after its device has been lost.
 *
 * Ownership: the set starts as {0}, and must outlive every model and workspace.
 * Threads:   any. Reading the list takes no lock. */
#ifndef HS_DAEMON_DEVICES_H
#define HS_DAEMON_DEVICES_H

#include "daemon/config/config.h"
#include "daemon/config/model_settings.h"

typedef struct hs_started {
    struct hs_started *next;
    char name[HS_MAX_DELEGATE_NAME + 1];
    hs_device_health health;

    /* Under the lock. */
    hs_device *device;
    uint64_t tried_ns, retry_delay_ns;
} hs_started;

typedef struct hs_devices {
    hs_started *_Atomic first;
    atomic_bool has_named; /* some setting has listed one */
} hs_devices;

/* Sets the fields of `options` that concern devices. A listed delegate that cannot start is an error. Release
 * the devices even if this fails. */
hs_status hs_devices_choose(hs_devices *devices, const hs_config *config, const hs_model_settings *model,
                            hs_model_options *options, hs_error *err);
void hs_devices_release(const hs_model_options *options);
/* Opens each lost device again, unless that was tried too recently. It may take seconds. */
void hs_devices_reopen(hs_devices *devices, const hs_config *config);
void hs_devices_close(hs_devices *devices);

#endif
