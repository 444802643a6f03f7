#include "delegates/dnnl/weights.h"

#include <stdlib.h>

/* A model has each layout once, so the store can tell them apart by a pointer. */
typedef struct hs_dnnl_layout {
    struct hs_dnnl_layout *next;
    const hs_delegate_device *device;
    hs_dnnl_md *plain, *packed;
} layout;

typedef struct reorder {
    dnnl_primitive_desc_t desc;
    dnnl_primitive_t primitive;
    dnnl_stream_t stream;
    dnnl_exec_arg_t args[2];
} reorder;

static dnnl_status_t run_reorder(reorder *r, dnnl_engine_t engine, const hs_dnnl_md *from_md,
                                 const void *from, const hs_dnnl_md *to_md, void *to)
{
    HS_DNNL_TRY(dnnl_reorder_primitive_desc_create(&r->desc, from_md, engine, to_md, engine, NULL));
    HS_DNNL_TRY(dnnl_primitive_create(&r->primitive, r->desc));
    HS_DNNL_TRY(dnnl_stream_create(&r->stream, engine, dnnl_stream_default_flags));
    HS_DNNL_TRY(dnnl_memory_create(&r->args[0].memory, from_md, engine, (void *)from));
    HS_DNNL_TRY(dnnl_memory_create(&r->args[1].memory, to_md, engine, to));
    HS_DNNL_TRY(dnnl_primitive_execute(r->primitive, r->stream, 2, r->args));
    return dnnl_stream_wait(r->stream);
}

static hs_status rearrange(const hs_delegate_device *device, const hs_dnnl_md *from_md, const void *from,
                           const hs_dnnl_md *to_md, void *to, hs_error *err)
{
    reorder r = {.args = {{DNNL_ARG_FROM, NULL}, {DNNL_ARG_TO, NULL}}};

    hs_dnnl_set_threads(1); /* a compile must not open a parallel region */

    const dnnl_status_t status = run_reorder(&r, device->engine, from_md, from, to_md, to);

    dnnl_memory_destroy(r.args[0].memory);
    dnnl_memory_destroy(r.args[1].memory);
    dnnl_stream_destroy(r.stream);
    dnnl_primitive_destroy(r.primitive);
    dnnl_primitive_desc_destroy(r.desc);
    return hs_dnnl_check(device->host, status, err);
}

static hs_status pack(const void *key, const void *plain, void *packed, hs_error *err)
{
    const layout *how = *(const layout *const *)key;

    return rearrange(how->device, how->plain, plain, how->packed, packed, err);
}

static hs_status unpack(const void *key, const void *packed, void *plain, hs_error *err)
{
    const layout *how = *(const layout *const *)key;

    return rearrange(how->device, how->packed, packed, how->plain, plain, err);
}

static const hs_packer packer = {.layout_size = sizeof(const layout *), .pack = pack, .unpack = unpack};

const hs_dnnl_md *hs_dnnl_held_weights(const hs_delegate_model *model, const hs_value *constant,
                                       const hs_dnnl_md *plain)
{
    const layout *const *held = model->device->host->held_layout(constant, &packer);

    return held && dnnl_memory_desc_equal((*held)->plain, plain) ? (*held)->packed : NULL;
}

static void free_layout(layout *how)
{
    hs_dnnl_md_free(how->plain);
    hs_dnnl_md_free(how->packed);
    free(how);
}

static const layout *find_or_add(hs_delegate_model *model, const hs_dnnl_md *plain, const hs_dnnl_md *packed)
{
    layout *how = model->layouts;

    for (; how; how = how->next)
        if (dnnl_memory_desc_equal(how->plain, plain) && dnnl_memory_desc_equal(how->packed, packed))
            return how;
    how = malloc(sizeof *how);
    if (!how)
        return NULL;
    *how = (layout){.next = model->layouts, .device = model->device};
    if (hs_dnnl_md_clone(plain, &how->plain) != dnnl_success ||
        hs_dnnl_md_clone(packed, &how->packed) != dnnl_success) {
        free_layout(how);
        return NULL;
    }
    return model->layouts = how;
}

hs_status hs_dnnl_pack_weights(hs_delegate_model *model, const hs_value *constant, const hs_dnnl_md *plain,
                               const hs_dnnl_md *packed, const void **out, hs_error *err)
{
    const hs_host *host = model->device->host;
    const layout *how = find_or_add(model, plain, packed);

    if (!how)
        return hs_dnnl_check(host, dnnl_out_of_memory, err);
    return host->packed_data(constant, &packer, &how, dnnl_memory_desc_get_size(packed), out, err);
}

void hs_dnnl_forget_layouts(hs_delegate_model *model)
{
    while (model->layouts) {
        layout *next = model->layouts->next;

        free_layout(model->layouts);
        model->layouts = next;
    }
}
