#include "daemon/models/devices.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/system/files.h"
#include "daemon/system/log.h"

#ifndef HS_DELEGATES_FROM_BINDIR /* make works it out from the configured folders */
#define HS_DELEGATES_FROM_BINDIR "../lib/hotshape"
#endif

/* What "auto" tries, in order. NULL ends the list. */
static const char *const automatic_delegates[] = {"dnnl", NULL};

struct hs_started {
    struct hs_started *next;
    hs_device *device;
    char name[HS_MAX_DELEGATE_NAME + 1];
};

/* Relative to the program, so that a build tree and a moved installation both work. */
static hs_status find_folder(hs_path *out, hs_error *err)
{
    hs_path program;

    if (!realpath("/proc/self/exe", program.text))
        return hs_fail(err, HS_IO, "the delegates cannot be found without /proc/self/exe: %m");

    hs_path home = hs_path_folder(program.text);

    *out = hs_path_of("%s/delegates", home.text);
    if (!hs_is_folder(out->text))
        *out = hs_path_of("%s/%s", home.text, HS_DELEGATES_FROM_BINDIR);
    return HS_OK;
}

static hs_status start(hs_devices *devices, const char *name, hs_device **out, hs_error *err)
{
    struct hs_started *started;
    hs_path folder;

    for (started = devices->first; started; started = started->next) {
        if (strcmp(started->name, name) == 0) {
            *out = started->device;
            return HS_OK;
        }
    }
    HS_TRY(find_folder(&folder, err));
    HS_TRY(hs_device_open(folder.text, name, out, err));
    started = malloc(sizeof *started);
    if (!started) {
        hs_device_close(*out);
        return hs_out_of_memory(err);
    }
    *started = (struct hs_started){.next = devices->first, .device = *out};
    snprintf(started->name, sizeof started->name, "%s", name);
    devices->first = started;
    return HS_OK;
}

static void choose_automatically(hs_devices *devices, hs_model_options *options)
{
    hs_error err;

    for (const char *const *name = automatic_delegates; *name; name++) {
        if (start(devices, *name, &options->devices[options->device_count], &err) == HS_OK)
            options->device_count++;
        else
            hs_log(err.status == HS_NOT_FOUND ? HS_LOG_DEBUG : HS_LOG_WARNING, "going on without %s: %s",
                   *name, err.message);
    }
}

hs_status hs_devices_choose(hs_devices *devices, const hs_placement *placement, hs_model_options *options,
                            hs_error *err)
{
    options->only_where_faster = placement->kind == HS_PLACEMENT_AUTO;
    options->device_count = placement->count;
    if (placement->kind == HS_PLACEMENT_AUTO)
        choose_automatically(devices, options);
    for (int i = 0; i < placement->count; i++)
        HS_TRY(start(devices, placement->names[i], &options->devices[i], err));
    return HS_OK;
}

void hs_devices_close(hs_devices *devices)
{
    while (devices->first) {
        struct hs_started *started = devices->first;

        devices->first = started->next;
        hs_device_close(started->device);
        free(started);
    }
}
