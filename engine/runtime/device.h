/* device.h - a delegate that has been loaded and started. */
#ifndef HS_RUNTIME_DEVICE_H
#define HS_RUNTIME_DEVICE_H

#include "hotshape/delegate.h"
#include "hotshape/engine.h"

struct hs_device {
    const hs_delegate *delegate;
    hs_delegate_device *state;
    atomic_bool is_lost;
    hs_device_log *log;
    char name[];
};

/* Starts a delegate that is already in memory. The setup may lack a name and a log. */
hs_status hs_device_start(const hs_delegate *delegate, const char *name, const hs_device_setup *setup,
                          hs_device **out, hs_error *err);

/* The engine, as delegates see it. */
extern const hs_host hs_engine_host;

#endif
