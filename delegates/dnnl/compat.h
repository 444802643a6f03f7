/* compat.h - the calls that differ between oneDNN 2 and 3. */
#ifndef HS_DNNL_COMPAT_H
#define HS_DNNL_COMPAT_H

#include "delegates/dnnl/problem.h"

/* Returns from the calling function unless `call` succeeds. */
#define HS_DNNL_TRY(call)                                                                                    \
    do {                                                                                                     \
        dnnl_status_t tried_ = (call);                                                                       \
        if (tried_ != dnnl_success)                                                                          \
            return tried_;                                                                                   \
    } while (0)

/* A memory descriptor. */
#if DNNL_VERSION_MAJOR >= 3
typedef struct dnnl_memory_desc hs_dnnl_md;
#else
typedef dnnl_memory_desc_t hs_dnnl_md;
#endif

/* Describes an operand's memory. With `any_layout`, the primitive chooses the layout. */
dnnl_status_t hs_dnnl_md_create(const hs_dnnl_operand *operand, bool any_layout, hs_dnnl_md **out);
dnnl_status_t hs_dnnl_md_clone(const hs_dnnl_md *md, hs_dnnl_md **out);
void hs_dnnl_md_free(hs_dnnl_md *md);

dnnl_status_t hs_dnnl_append_sum(dnnl_post_ops_t post_ops);
dnnl_status_t hs_dnnl_append_activation(dnnl_post_ops_t post_ops, const hs_dnnl_activation *activation);

/* `mds` has one entry for each operand, NULL where it is absent. */
dnnl_status_t hs_dnnl_primitive_desc(const hs_dnnl_problem *problem, const hs_dnnl_md *const *mds,
                                     const_dnnl_primitive_attr_t attr, dnnl_engine_t engine,
                                     dnnl_primitive_desc_t *out);

/* Sets how many threads oneDNN uses for the calling thread. A primitive must run on as many threads as it was
 * made for. */
void hs_dnnl_set_threads(int threads);

/* Fills `err` unless `status` is success. */
hs_status hs_dnnl_check(const hs_host *host, dnnl_status_t status, hs_error *err);

#endif
