#include "engine/runtime/device.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static hs_status check_module(const hs_delegate *d, const char *name, hs_error *err)
{
    if (d->abi_version < HS_OLDEST_DELEGATE_ABI || d->abi_version > HS_DELEGATE_ABI)
        return hs_fail(err, HS_UNSUPPORTED,
                       "delegate \"%s\" was built for interface %u, and this is interface %d", name,
                       d->abi_version, HS_DELEGATE_ABI);
    if (!d->open || !d->close || !d->supports || !d->model_open || !d->model_close || !d->compile ||
        !d->program_free || !d->context_open != !d->context_close || !d->run)
        return hs_fail(err, HS_INVALID,
                       "delegate \"%s\" lacks a function; only is_faster, overhead and the pair for contexts "
                       "may be NULL",
                       name);
    return HS_OK;
}

static hs_status check_option(const char *const *keys, const char *given, hs_error *err)
{
    for (const char *const *key = keys; key && *key; key++) {
        const size_t length = strlen(*key);

        if (strncmp(given, *key, length) == 0 && (given[length] == '\0') != ((*key)[length - 1] == '.'))
            return HS_OK;
    }
    hs_error_set(err, HS_INVALID, "it has no option \"%s\"; it has%s", given, keys && *keys ? "" : " none");
    for (const char *const *key = keys; key && *key; key++)
        hs_error_append(err, "%s %s%s", key == keys ? "" : ",", *key, strrchr(*key, 0)[-1] == '.' ? "*" : "");
    return HS_INVALID;
}

/* With those above it. */
static bool make_folder(const char *folder)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path)
        return false;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return access(path, R_OK | X_OK) == 0;
}

static void log_nothing(bool is_warning, const char *format, ...)
{
    (void)is_warning, (void)format;
}

static hs_status open_state(hs_device *device, hs_device_setup setup, hs_error *err)
{
    const hs_delegate *delegate = device->delegate;

    for (int i = 0; i < setup.option_count; i++)
        HS_TRY(check_option(delegate->option_keys, setup.options[i].key, err));
    if (!delegate->uses_cache || !setup.cache_folder || !make_folder(setup.cache_folder))
        setup.cache_folder = NULL;
    setup.name = device->name;
    setup.log = device->log;
    setup.owner = device;
    return delegate->open(&hs_engine_host, &setup, &device->state, err);
}

hs_status hs_device_start(const hs_delegate *delegate, const char *name, const hs_device_setup *setup,
                          hs_device_health *health, hs_device **out, hs_error *err)
{
    HS_TRY(check_module(delegate, name, err));

    const char *known_as = setup->name ? setup->name : name;
    hs_device *device = malloc(sizeof *device + strlen(known_as) + 1);

    if (!device)
        return hs_out_of_memory(err);
    *device = (hs_device){.delegate = delegate,
                          .references = 1,
                          .health = health,
                          .log = setup->log ? setup->log : log_nothing};
    memcpy(device->name, known_as, strlen(known_as) + 1);
    if (open_state(device, *setup, err) != HS_OK) {
        free(device);
        return hs_error_prefix(err, "delegate \"%s\" cannot start", name);
    }
    health->is_up = true;
    *out = device;
    return HS_OK;
}

hs_status hs_device_open(const char *folder, const char *name, const hs_device_setup *setup,
                         hs_device_health *health, hs_device **out, hs_error *err)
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
    return hs_device_start(delegate, name, setup, health, out, err);
}

void hs_device_retain(hs_device *device)
{
    device->references++;
}

void hs_device_release(hs_device *device)
{
    if (!device || --device->references > 0)
        return;
    device->delegate->close(device->state);
    free(device);
}

const char *hs_device_name(const hs_device *device)
{
    return device->name;
}

void hs_device_lose(hs_device *device, const char *reason)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    /* Whoever sees that it is lost must also see that it is down. */
    pthread_mutex_lock(&lock);
    if (!device->is_lost) {
        device->log(
            true, "delegate \"%s\" is lost, and the engine does its work until it has been opened again: %s",
            device->name, reason);
        device->health->losses++;
        device->health->is_up = false;
        device->is_lost = true;
    }
    pthread_mutex_unlock(&lock);
}

bool hs_device_is_replaced(const hs_device *device)
{
    return device->is_lost && device->health->is_up;
}
