/* device.h - a delegate that has been loaded and started. */
#ifndef HS_RUNTIME_DEVICE_H
#define HS_RUNTIME_DEVICE_H

#include "hotshape/delegate.h"
#include "hotshape/engine.h"

struct hs_device {
    const hs_delegate *delegate;
    hs_delegate_device *state;
    atomic_size_t references;
    atomic_bool is_lost; /* never cleared */
    hs_device_health *health;
    hs_device_log *log;
    char name[];
};

/* Starts a delegate that is already in memory. The setup may lack a name and a log. */
hs_status hs_device_start(const hs_delegate *delegate, const char *name, const hs_device_setup *setup,
                          hs_device_health *health, hs_device **out, hs_error *err);
/* The first call logs the reason. */
void hs_device_lose(hs_device *device, const char *reason);

/* What a delegate may ask about the run that has called it. */
struct hs_delegated_run {
    const atomic_bool *cancel;
    hs_profile *profile;
};

/* The engine, as delegates see it. */
extern const hs_host hs_engine_host;

#endif
