/* weights.h - the device, and a model's weights in oneDNN's layouts.
 *
 * The bytes are in the engine's weight store. A model keeps only the descriptors of the layouts in use. */
#ifndef HS_DNNL_WEIGHTS_H
#define HS_DNNL_WEIGHTS_H

#include "delegates/dnnl/compat.h"

struct hs_delegate_device {
    const hs_host *host;
    dnnl_engine_t engine;
};

struct hs_delegate_model {
    const hs_delegate_device *device;
    struct hs_dnnl_layout *layouts;
};

/* The layout in which the store already holds `constant`, or NULL. `plain` describes its unpacked data. */
const hs_dnnl_md *hs_dnnl_held_weights(const hs_delegate_model *model, const hs_value *constant,
                                       const hs_dnnl_md *plain);
hs_status hs_dnnl_pack_weights(hs_delegate_model *model, const hs_value *constant, const hs_dnnl_md *plain,
                               const hs_dnnl_md *packed, const void **out, hs_error *err);
void hs_dnnl_forget_layouts(hs_delegate_model *model);

#endif
