#include "engine/runtime/contexts.h"

#include <stdlib.h>

#include "engine/runtime/device.h"

struct hs_open_context {
    hs_open_context *next;
    hs_device *device;
    hs_delegate_context *context;
};

hs_status hs_contexts_find(hs_open_context **list, hs_device *device, hs_delegate_context **out,
                           hs_error *err)
{
    hs_open_context *open = *list;

    while (open && open->device != device)
        open = open->next;
    *out = open ? open->context : NULL;
    if (open || !device->delegate->context_open)
        return HS_OK;
    open = malloc(sizeof *open);
    if (!open)
        return hs_out_of_memory(err);

    const hs_status status = device->delegate->context_open(device->state, out, err);

    if (status != HS_OK) {
        free(open);
        return status;
    }
    *open = (hs_open_context){.next = *list, .device = device, .context = *out};
    *list = open;
    hs_device_retain(device);
    return HS_OK;
}

void hs_contexts_close(hs_open_context **list, bool only_if_lost)
{
    while (*list) {
        hs_open_context *open = *list;

        if (only_if_lost && !open->device->is_lost) {
            list = &open->next;
            continue;
        }
        *list = open->next;
        open->device->delegate->context_close(open->context);
        hs_device_release(open->device);
        free(open);
    }
}
