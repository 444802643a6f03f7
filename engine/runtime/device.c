#include "engine/runtime/device.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

hs_status hs_device_start(const hs_delegate *delegate, const char *name, hs_device **out, hs_error *err)
{
    if (delegate->abi_version != HS_DELEGATE_ABI)
        return hs_fail(err, HS_UNSUPPORTED,
                       "delegate \"%s\" was built for interface %u, and this is interface %d", name,
                       delegate->abi_version, HS_DELEGATE_ABI);

    hs_device *device = malloc(sizeof *device + strlen(name) + 1);

    if (!device)
        return hs_out_of_memory(err);
    device->delegate = delegate;
    memcpy(device->name, name, strlen(name) + 1);
    if (delegate->open(&hs_engine_host, &device->state, err) != HS_OK) {
        free(device);
        return hs_error_prefix(err, "delegate \"%s\" cannot start", name);
    }
    *out = device;
    return HS_OK;
}

hs_status hs_device_open(const char *folder, const char *name, hs_device **out, hs_error *err)
{
    char path[PATH_MAX];

    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return hs_fail(err, HS_INVALID, "\"%s\" is not a delegate's name, which has only a-z, 0-9 and _",
                       name);
    if (snprintf(path, sizeof path, "%s/%s.so", folder, name) >= (int)sizeof path || access(path, F_OK) != 0)
        return hs_fail(err, HS_NOT_FOUND, "delegate \"%s\" is not installed: there is no %s", name, path);

    /* Never unloaded: the libraries behind delegates leave threads and exit handlers behind. */
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    if (!module)
        return hs_fail(err, HS_IO, "delegate \"%s\" cannot be loaded: %s", name, dlerror());

    const hs_delegate *delegate = dlsym(module, "hs_delegate_module");

    dlclose(module);
    if (!delegate)
        return hs_fail(err, HS_INVALID, "%s is not a delegate: it has no hs_delegate_module", path);
    return hs_device_start(delegate, name, out, err);
}

void hs_device_close(hs_device *device)
{
    if (device)
        device->delegate->close(device->state);
    free(device);
}
