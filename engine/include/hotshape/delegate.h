/* delegate.h - what a loadable back end implements. A module exports one symbol, `hs_delegate_module`, and
 * links to nothing of the engine's: all that it needs comes through hs_host.
 *
 * A delegate has four lifetimes, and a type of its own making for each:
 *   device   from start-up until exit, or until it is lost and another is opened in its place
 *   model    what it keeps for one model, across variants
 *   program  one region of one variant; immutable, and shared by all workers
 *   context  what one worker needs to run programs: streams, command buffers, fences
 *
 * Threads: `supports` and `compile` are called by one thread at a time for a model, but for several models at
 *          once, and must not open parallel regions. A context is used by one thread. A program may be freed
 *          on any thread, during a compile or a run of another. */
#ifndef HOTSHAPE_DELEGATE_H
#define HOTSHAPE_DELEGATE_H

#include "hotshape/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The first rises with every change to this file or to types.h. A module loads if its number is from the
 * second to the first, since all that has changed between them is added at the end of what the engine fills.
 */
enum {
    HS_DELEGATE_ABI = 4,
    HS_OLDEST_DELEGATE_ABI = 3
};

/* The engine's. They are valid only during the call that hands them over. */
typedef struct hs_node hs_node;
typedef struct hs_value hs_value;

/* The engine's record of a device, which outlives it. */
typedef struct hs_device hs_device;
typedef struct hs_buffers hs_buffers;

/* The delegate's. */
typedef struct hs_delegate_device hs_delegate_device;
typedef struct hs_delegate_model hs_delegate_model;
typedef struct hs_delegate_program hs_delegate_program;
typedef struct hs_delegate_context hs_delegate_context;

typedef struct hs_device_option {
    const char *key, *value;
} hs_device_option;

/* Writes a line of the server's log, from any thread. */
typedef void hs_device_log(bool is_warning, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* What the server's settings say about a device. It is valid only during `open`, but for `log` and
 * `owner`. */
typedef struct hs_device_setup {
    const hs_device_option *options; /* of its profile; no key comes twice */
    int option_count;
    const char *cache_folder; /* one that exists, for a delegate that `uses_cache`; or NULL */
    hs_device_log *log;
    const char *name; /* that the user knows it by: its profile's, or else its own */
    hs_device *owner;
} hs_device_setup;

/* Nodes in running order. `inputs` are the values that come from outside, constants apart; `outputs` are
 * those that are needed outside. Both are bound by position. */
typedef struct hs_region {
    const hs_node *const *nodes;
    const hs_value *const *inputs, *const *outputs;
    int node_count, input_count, output_count;
    int id_limit; /* above every value's `id` */
    int threads;  /* that each run may use */
} hs_region;

/* One way to rearrange a constant. A layout is `layout_size` bytes of the packer's own, compared by memcmp.
 */
typedef struct hs_packer {
    size_t layout_size;
    hs_status (*pack)(const void *layout, const void *plain, void *packed, hs_error *err);
    /* NULL unless it gives the plain data back exactly, even from a device that has been lost. With it, the
     * store frees the plain data. */
    hs_status (*unpack)(const void *layout, const void *packed, void *plain, hs_error *err);
} hs_packer;

typedef struct hs_extent {
    size_t bytes;
    int first, last; /* steps, both included */
    size_t offset;   /* the result: a multiple of 64 */
} hs_extent;

/* An FP32 matrix as the codes that it was dequantised from: weight = (code - zero) * scale. Each column is
 * cut into groups of `group` terms, a multiple of 16, which have a scale and a zero point each. */
typedef struct hs_codes {
    size_t depth, columns, group;
    int bits;              /* 4 or 8 */
    hs_dtype rounded_to;   /* FP16 or BF16, if the weights went through that type afterwards; or none */
    uint8_t *codes;        /* [columns][depth], a byte each */
    float *scales, *zeros; /* [columns][groups] */
} hs_codes;

typedef struct hs_host {
    /* Fills `err` and returns `status`. */
    hs_status (*report)(hs_error *err, hs_status status, const char *format, ...)
        __attribute__((format(printf, 3, 4)));

    /* The value of one of the setup's options, or NULL. */
    const char *(*option)(const hs_device_setup *setup, const char *key);

    const char *(*op)(const hs_node *node);
    /* NULL for an optional input that is absent, and past the last. */
    const hs_value *(*input)(const hs_node *node, int index);
    const hs_value *(*output)(const hs_node *node, int index);
    /* Attributes: 0, an empty list or NULL where the op has none by that name. */
    int64_t (*int_attr)(const hs_node *node, const char *name);
    float (*float_attr)(const hs_node *node, const char *name);
    int (*ints_attr)(const hs_node *node, const char *name, int64_t out[HS_MAX_RANK]);
    const char *(*text_attr)(const hs_node *node, const char *name);
    /* Whether it only picks elements of its first input, as Copy, Expand, Slice and Transpose do. If so, each
     * comes from offset + sum(coordinate * stride), counted in elements. */
    bool (*source_strides)(const hs_node *node, int64_t *out_offset, int64_t out_strides[HS_MAX_RANK]);

    /* Every tensor is dense and row-major in this shape. Convolution and pooling are channels-last. */
    const hs_shape *(*shape)(const hs_value *value);
    hs_dtype (*dtype)(const hs_value *value);
    size_t (*bytes)(const hs_value *value);
    int (*id)(const hs_value *value); /* from 0, and different for each value of a variant */
    bool (*is_constant)(const hs_value *value);
    /* The same in every variant of the model, and never given to another constant. */
    uint64_t (*constant_id)(const hs_value *constant);
    /* A constant's data, until `supports` or `compile` returns, or the constant is packed. */
    hs_status (*read_data)(const hs_value *constant, const void **out, hs_error *err);

    /* The weight store, for `compile`. What it returns is shared by all variants, and outlives the program.
     */
    hs_status (*plain_data)(const hs_value *constant, const void **out, hs_error *err);
    hs_status (*packed_data)(const hs_value *constant, const hs_packer *packer, const void *layout,
                             size_t bytes, const void **out, hs_error *err);
    /* A layout that the store already holds for this packer, or NULL. Using it again costs no memory. */
    const void *(*held_layout)(const hs_value *constant, const hs_packer *packer);

    /* Lays buffers out in one block, where two share bytes only if no step needs both. */
    hs_status (*plan_memory)(hs_extent *buffers, size_t count, size_t *out_bytes, hs_error *err);

    /* Looks for the codes of a constant that is [columns][depth] if `is_depth_last`, and else
     * [depth][columns]. If it has none, or this fails, `out` is zeroed. Free them before `compile` returns.
     */
    hs_status (*read_codes)(const hs_value *constant, size_t depth, bool is_depth_last, hs_codes *out,
                            hs_error *err);
    void (*free_codes)(hs_codes *codes);

    /* Counts the host's memory against the server's budget. To make room it may free programs, so hold no
     * lock that `program_free` or `model_close` takes. */
    bool (*take_memory)(size_t bytes);
    void (*give_memory)(size_t bytes);
    /* For the metrics: the device's memory in use has changed by so much, and may reach `limit`. */
    void (*report_memory)(hs_device *owner, int64_t change, size_t limit);
    /* For a device that is found to be lost outside a run. */
    void (*report_loss)(hs_device *owner, const char *reason);

    /* During a run. One that is cancelled may end early with HS_CANCELLED. */
    bool (*is_cancelled)(const hs_buffers *buffers);
    /* During a run that `is_profiled`: the device's own time for each of its dispatches, in order. */
    void (*report_dispatch)(const hs_buffers *buffers, const char *name, double ns);
} hs_host;

/* What a program asks of the engine's memory plan. It starts zeroed. */
typedef struct hs_memory_needs {
    size_t scratch_bytes;
    /* A mask of the region's inputs. One of them, of output 0's size and needed by nothing later, may be
     * given the same memory as that output. */
    unsigned may_overwrite;
    size_t held_bytes; /* by the program itself; it counts towards the limit on cached variants */
} hs_memory_needs;

/* What a run costs before the device has done any work. */
typedef struct hs_overhead {
    double ns_per_run;
    double ns_per_byte; /* of a region's inputs and outputs */
} hs_overhead;

/* Host memory, in the region's order. Outputs overlap nothing but what the program has allowed. An input may
 * be empty. */
struct hs_buffers {
    const hs_tensor *inputs, *outputs;
    void *scratch; /* aligned to 64 bytes; its contents do not last from one run to the next */
    bool is_profiled;
    struct hs_delegated_run *run; /* the engine's */
};

/* A call that fails leaves nothing to release. */
typedef struct hs_delegate {
    uint32_t abi_version; /* HS_DELEGATE_ABI */
    /* For a back end that works in host memory: every node is a region, so the engine plans all tensors. */
    bool single_node_regions;
    /* For one that has no 64-bit integers. `supports` is asked about INT64 nodes as they are, but in a region
     * they are INT32, between Casts at its edges; shapes, bounds, Blend's table and ArgMax's result stay
     * INT64. `run` must give HS_UNSUPPORTED where an INT32 result, a Cast's included, would wrap or saturate.
     */
    bool narrows_int64;
    bool uses_cache;
    /* The keys that a profile may give it; NULL ends them, or stands for none. One that ends in a dot stands
     * for all that begin with it. */
    const char *const *option_keys;
    /* The composites that it wants whole, of "DepthToSpace" and "Attention"; NULL ends them, or stands for
     * none. It is asked about them however the file spells them, and about their parts if it declines. Layer
     * norm and the activations are always whole. */
    const char *const *keeps;

    /* `host` outlives the device. */
    hs_status (*open)(const hs_host *host, const hs_device_setup *setup, hs_delegate_device **out,
                      hs_error *err);
    void (*close)(hs_delegate_device *device);

    /* Asked with a variant's real shapes. HS_OK accepts; otherwise `why_not` is shown to the user. */
    hs_status (*supports)(const hs_delegate_device *device, const hs_node *node, hs_error *why_not);
    /* Whether a supported node is known to run faster here than on the engine. NULL means never. */
    bool (*is_faster)(const hs_delegate_device *device, const hs_node *node);
    /* By this the engine judges whether a region can repay its transfers. NULL means that they are free. */
    hs_overhead (*overhead)(const hs_delegate_device *device);

    hs_status (*model_open)(hs_delegate_device *device, hs_delegate_model **out, hs_error *err);
    void (*model_close)(hs_delegate_model *model);

    /* If it fails, the nodes go to the next delegate or to the engine, and the reason is recorded. */
    hs_status (*compile)(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                         hs_memory_needs *out_needs, hs_error *err);
    void (*program_free)(hs_delegate_program *program);

    /* Both may be NULL, and then so is the context of every run. */
    hs_status (*context_open)(hs_delegate_device *device, hs_delegate_context **out, hs_error *err);
    void (*context_close)(hs_delegate_context *context);

    /* The outputs are complete on return. A failure means:
     *   HS_INVALID       the data is at fault, as with an index out of range; the request fails
     *   HS_UNSUPPORTED   these values do not fit the device; the engine repeats this run
     *   HS_NO_MEMORY     the same
     *   any other        the device is lost; the engine does its work until another has been opened */
    hs_status (*run)(const hs_delegate_program *program, hs_delegate_context *context,
                     const hs_buffers *buffers, hs_error *err);
} hs_delegate;

extern __attribute__((visibility("default"))) const hs_delegate hs_delegate_module;

#ifdef __cplusplus
}
#endif

#endif
