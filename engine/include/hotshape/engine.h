/* engine.h - the embedded runtime: load a model, compile it for a set of input shapes, run it.
 *
 * Ownership: a model outlives its variants. The calls that free or release accept NULL.
 * Threads:   a model is set up (loaded and listed) by one thread. After that any thread may look up, compile,
 *            run and release its variants. A workspace belongs to one thread. Only hs_run opens parallel
 *            regions. */
#ifndef HOTSHAPE_ENGINE_H
#define HOTSHAPE_ENGINE_H

#include <stdatomic.h>
#include <stdio.h>

#include "hotshape/base.h"
#include "hotshape/delegate.h"
#include "hotshape/strings.h"

typedef struct hs_model hs_model;
typedef struct hs_profile hs_profile;
typedef struct hs_state hs_state;
typedef struct hs_variant hs_variant;
typedef struct hs_workspace hs_workspace;

/* The best instruction set that this CPU has and HOTSHAPE_ISA allows. Fails if HOTSHAPE_ISA names no
 * instruction set. */
hs_status hs_isa_choose(const char **out_name, hs_error *err);

/* Devices */

/* What is known of a device, and of those that are opened in its place. It starts zeroed, and must outlive
 * them all. Any thread may read it. */
typedef struct hs_device_health {
    atomic_bool is_up;
    _Atomic uint64_t losses;
    _Atomic int64_t memory_bytes;
    atomic_size_t memory_limit; /* 0 for a delegate that does not count its memory */
} hs_device_health;

/* Loads the delegate FOLDER/NAME.so and starts it. HS_NOT_FOUND if there is no such file. The setup's cache
 * folder is made if the delegate wants one. Several devices may be started from one delegate. */
hs_status hs_device_open(const char *folder, const char *name, const hs_device_setup *setup,
                         hs_device_health *health, hs_device **out, hs_error *err);
void hs_device_retain(hs_device *device);
/* It closes once no model or workspace uses it either. */
void hs_device_release(hs_device *device);
const char *hs_device_name(const hs_device *device);
/* Whether it has been lost, and another has been opened in its place that is still up. */
bool hs_device_is_replaced(const hs_device *device);

/* Files */

/* Gives the real path, in PATH_MAX bytes, of a file that is read with a model. The file must lie beneath
 * `folder`, or beneath the folder that really holds the model's own file. The second is allowed because
 * caches and Kubernetes mounts consist of links. `model_path` may be NULL. Messages do not repeat the
 * paths. */
hs_status hs_resolve_beside(const char *folder, const char *model_path, const char *path, char *out_real,
                            hs_error *err);

typedef enum hs_format_kind {
    HS_FORMAT_OTHER,
    HS_FORMAT_TEXT,
    HS_FORMAT_GZIP,
    HS_FORMAT_MEDIA,
} hs_format_kind;

/* A file format that cannot be served as it is. */
typedef struct hs_format {
    const char *name; /* "a JPEG image" */
    hs_format_kind kind;
    const char *advice; /* for someone who gave it as a model */
} hs_format;

enum {
    HS_FORMAT_HEAD_BYTES = 512,
};

/* Recognises a format by a file's first bytes, or returns NULL. */
const hs_format *hs_find_format(const char *head, size_t size);

/* Models */

enum {
    HS_MAX_DEVICES = 8,
};

/* A callback for each further file that a model reads. It is called before the file is opened. */
typedef struct hs_file_observer {
    void (*will_read)(void *context, const char *path); /* or NULL */
    void *context;
} hs_file_observer;

/* An output that feeds an input in a sequence's next run. Each name may have one "*", which stands for the
 * same text in both. */
typedef struct hs_state_pair {
    const char *input, *output;
    bool serves_output;          /* the output stays in the signature */
    const hs_shape *first_shape; /* NULL to tell it from the model */
    const void *first_data;      /* NULL for zeros */
    size_t first_bytes;
} hs_state_pair;

typedef struct hs_model_options {
    int threads;                        /* per run; at least 1 */
    hs_device *devices[HS_MAX_DEVICES]; /* asked in this order, before the engine's own kernels */
    int device_count;
    bool only_where_faster;     /* a device gets only the nodes on which it is known to beat the engine */
    bool returns_small_regions; /* a region too small to repay its transfers is not delegated */
    bool forbids_fallback;      /* a model or a variant that leaves work to the engine is HS_UNSUPPORTED */
    bool keeps_graphs;       /* for hs_variant_print_dot; a variant is several times larger with its graph */
    bool quantizes_products; /* to INT8, where the file has them in FP32 */
    /* The limit on variants compiled on demand, for the model and for each late stage. */
    size_t max_cached_variants;
    size_t max_cached_bytes;     /* the limit on the memory of all those variants, not counting the weights */
    size_t max_run_bytes;        /* a variant or a run that needs more is refused as HS_TOO_LARGE */
    uint64_t longest_compile_ns; /* an import or a compile that takes more is HS_CANCELLED; 0 for no limit */
    const char *method;          /* unless it is an ONNX model; NULL for the usual one */
    /* Whether mutable buffers and these pairs are kept from run to run: see state.h. If not, each run starts
     * from the buffers' initial values. */
    bool keeps_state;
    const hs_state_pair *state_pairs;
    size_t state_pair_count;
    hs_file_observer observer;
    const atomic_bool *cancel; /* optional, and for the load alone, which then soon ends with HS_CANCELLED */
} hs_model_options;

typedef struct hs_range {
    int64_t least, most; /* `most` is 0 if there is no limit */
} hs_range;

/* An input or output as the file declares it. Its rank or dims may be HS_UNKNOWN. */
typedef struct hs_port {
    const char *name;
    hs_dtype dtype;
    hs_shape shape;
    const char *dim_names[HS_MAX_RANK]; /* NULL where an axis has none */
    /* Of an input of a Core ML model, which says which axes vary and between which sizes. */
    bool has_ranges;
    hs_range ranges[HS_MAX_RANK];
    bool is_text; /* its INT64 elements are the numbers of strings */
    /* Of a classifier's scores: the names of its classes, which may not be UTF-8. */
    const char *const *labels;
    size_t label_count;
    bool has_integer_labels;
    bool is_map; /* the file gives each row of this matrix as a map from label to score */
    /* Of an input that the model looks up: the values that it knows. */
    const int64_t *categories;
    size_t category_count;
    /* The rest is for an ExecuTorch program's inputs, and for those whose ranges are all closed. */
    bool is_bounded;
    hs_shape bounds; /* if so, the greatest size of each axis; larger shapes get no variant */
    /* A mask of the dynamic axes that must be at their bounds, because nothing shows that they were exported
     * as dynamic. The engine compiles any size for them, so the caller must refuse other sizes. */
    unsigned fixed_axes;
    /* For a constant input, the one element that export fixed it to; otherwise NULL. The model uses this
     * value whatever it is given, so the caller must refuse any other. */
    const void *constant;
} hs_port;

/* Whether a declared shape has one value for each row. */
static inline bool hs_is_column(const hs_shape *shape)
{
    return shape->rank == 1 || (shape->rank == 2 && shape->dims[1] == 1);
}

typedef enum hs_tree_kind {
    HS_TREE_PORT,
    HS_TREE_NONE,
    HS_TREE_TEXT, /* a string that export fixed */
    HS_TREE_LIST, /* or a tuple, named or not */
    HS_TREE_DICT, /* or an object with named fields */
} hs_tree_kind;

enum {
    HS_MAX_TREE_DEPTH = 32
};

/* How Python nested the inputs or the outputs. Each port stands at one leaf, and they come in order. */
typedef struct hs_tree {
    hs_tree_kind kind;
    const char *key;  /* under a dict; otherwise NULL */
    int port;         /* of HS_TREE_PORT */
    const char *text; /* of HS_TREE_TEXT */
    int child_count;
    const struct hs_tree *children;
} hs_tree;

/* ONNX's metadata_props, or a getter of an ExecuTorch program. The text is the file's, and may not
 * be UTF-8. */
typedef struct hs_property {
    const char *key, *value;
} hs_property;

typedef struct hs_signature {
    /* "onnx_onnxv1", "executorch_pte", "coreml_mlpackage" or "huggingface_safetensors" */
    const char *platform;
    int input_count, output_count;
    const hs_port *inputs, *outputs;
    /* NULL for a format that has only flat lists. The input tree is a list of two: the list of positional
     * arguments, and the dict of keyword ones. */
    const hs_tree *input_tree, *output_tree;
    /* Remarks for the log, each of which may be NULL. `note` always applies, and `unlisted_note` applies to a
     * model that is served with no listed shapes. */
    const char *note, *unlisted_note;
    /* The file's enumerated shapes: `listed_count` rows, each with a shape for every input. The engine does
     * not compile them unless it is asked to. */
    const hs_shape *listed_shapes;
    size_t listed_count;
    const hs_property *properties;
    int property_count;
    /* Names that an ONNX graph lists as inputs, but that are initializers and so constants. */
    const char *const *initializer_names;
    int initializer_count;
    const char *method; /* NULL for a format that has none */
    bool has_state;     /* an output depends on what an earlier call left in a buffer */
    bool keeps_state; /* those buffers and the options' pairs can be kept in an hs_state, and are no ports */
    int mask_input;   /* with `keeps_state`, the input that has a place for each token so far; or -1 */
    const hs_strings *strings; /* those that the model itself holds */
    bool is_tabular;           /* it comes from scikit-learn, or has ops of ai.onnx.ml */
    const char *precision;     /* "int8" if the load quantised the products; otherwise NULL */
} hs_signature;

/* Reads the whole file, or the folder that is a Core ML package, so later changes to it do not matter.
 * Messages do not repeat `path`. Models that are loaded from one unchanged file that is not ONNX, for the
 * same devices, share their weights. */
hs_status hs_model_load(const char *path, const hs_model_options *options, hs_model **out, hs_error *err);
void hs_model_free(hs_model *model);
const hs_signature *hs_model_signature(const hs_model *model);
/* The bytes that the weight store holds now, in all layouts. Models that share a store each count an equal
 * part. */
size_t hs_model_weight_bytes(const hs_model *model);
/* The rest of a model's memory: its graphs, and its variants with their delegates' programs. Like
 * hs_model_weight_bytes, it takes no lock. */
size_t hs_model_graph_bytes(const hs_model *model);
/* What all models' cached variants hold, which is given up when memory is short. It takes no lock. */
size_t hs_cached_variant_bytes(void);

/* Why work did not go to, or stay on, the first device of a model. */
typedef enum hs_fallback {
    HS_NO_FALLBACK,
    HS_FALLBACK_DECLINED, /* not counted as a fallback with `only_where_faster` */
    HS_FALLBACK_SMALL_REGION,
    HS_FALLBACK_FAILED_COMPILE,
    HS_FALLBACK_LATE_SHAPE,
    HS_FALLBACK_FAILED_RUN,
    HS_FALLBACK_KINDS,
} hs_fallback;

/* "declined", "small_region", "failed_compile", "late_shape" or "failed_run". */
const char *hs_fallback_name(hs_fallback kind);
/* How many nodes have fallen back for this reason, in all variants compiled so far. For
 * HS_FALLBACK_FAILED_RUN it counts the runs that the engine has done in a device's place. Any thread may
 * ask. */
uint64_t hs_model_fallback_count(const hs_model *model, hs_fallback kind);

/* The first of the model's devices that has been lost, or NULL. The engine does that device's work for as
 * long as the model lives. Any thread may ask. */
const hs_device *hs_model_lost_device(const hs_model *model);
bool hs_model_forbids_fallback(const hs_model *model);

/* Variants. `shapes` always holds one shape for each input, in the signature's order. `cancel` may be NULL;
 * once it is set the call soon ends with HS_CANCELLED, and leaves no trace. Compiles of different shapes go
 * on side by side. */

/* Checks a shape's rank, fixed dims, ranges and bounds. The message calls the input `name`. */
hs_status hs_check_input_shape(const hs_port *port, const char *name, const hs_shape *shape, hs_error *err);

typedef enum hs_keeping {
    HS_LISTED,   /* it is never evicted; all that are listed come before any that is cached */
    HS_CACHED,   /* it stays until the cache needs the room */
    HS_NOT_KEPT, /* only the caller holds it, and no look-up finds it */
} hs_keeping;

/* Gives a new reference to a variant for `shapes`. The variant copies `name`. Except with HS_NOT_KEPT, a
 * variant that the model already holds is reused, so callers that race share one compile. */
hs_status hs_model_compile(hs_model *model, const hs_shape *shapes, const char *name, hs_keeping keeping,
                           const atomic_bool *cancel, hs_variant **out, hs_error *err);
/* A new reference to the variant for exactly these shapes, or NULL. It never waits for a compile. */
hs_variant *hs_model_find_variant(hs_model *model, const hs_shape *shapes);
size_t hs_model_listed_count(const hs_model *model);
/* Borrowed: it lives as long as the model. */
hs_variant *hs_model_listed(hs_model *model, size_t index);
/* Gives each output's shape by the shape rules. This costs part of a compile. A late output's rank or dims
 * are HS_UNKNOWN. If `out_shapes` is NULL, it only checks that the rules accept `shapes`. */
hs_status hs_model_infer_outputs(hs_model *model, const hs_shape *shapes, const atomic_bool *cancel,
                                 hs_shape *out_shapes, hs_error *err);
/* A NULL-ended list of new references to the model's present variants, the listed ones first. Returns NULL if
 * there is no memory. */
hs_variant **hs_model_variants(hs_model *model);
void hs_variants_release(hs_variant **variants);
/* How many variants have been compiled on demand, evicted ones included. */
uint64_t hs_model_compile_count(const hs_model *model);
void hs_variant_retain(hs_variant *variant);
void hs_variant_release(hs_variant *variant);

/* A node of the compiled graph. */
typedef struct hs_node_info {
    const char *op;       /* "Conv" */
    const char *name;     /* from the file; may be empty */
    const char *fused;    /* "bias+residual+Relu", or NULL */
    const char *delegate; /* "engine" for our own kernels */
    const char *kernel;   /* the engine's: "reference", "view", "late", "gemm"...; NULL on a delegate */
    const char *reason;   /* why delegates declined it, or NULL */
    hs_fallback fallback; /* the first reason for which it fell back */
    int step;             /* a region or a late stage is one step; -1 if nothing runs */
    hs_dtype dtype;       /* of its first output */
    const hs_shape *shape;
} hs_node_info;

typedef struct hs_variant_info {
    const char *name;                  /* "x=3x5x10,y=3x11" */
    const hs_tensor *inputs, *outputs; /* types and shapes; a late output's rank is HS_UNKNOWN */
    const hs_node_info *nodes;
    int node_count, step_count;
    size_t arena_bytes;
    bool is_listed;
    bool engine_only; /* static, and no step leaves the engine's own kernels */
    /* It is `engine_only`, and no step's work depends on the data, so one run's time tells that of any. */
    bool has_steady_time;
    uint64_t compile_ns;
} hs_variant_info;

const hs_variant_info *hs_variant_describe(const hs_variant *variant);
/* The compiled graph as a Graphviz digraph, coloured by delegate. The model must have `keeps_graphs`. */
void hs_variant_print_dot(const hs_variant *variant, FILE *out);
/* The shortest time that a whole run has taken, or UINT64_MAX before the first. The time of a run that the
 * engine shared among threads is multiplied by their number, so this is about what one thread would need. */
uint64_t hs_variant_best_ns(const hs_variant *variant);

/* Running */

/* A workspace is what one thread needs to run models. It holds one arena, which grows to fit the largest
 * variant that it has run, memory for late tensors, and a context for each device. */
hs_status hs_workspace_create(hs_workspace **out, hs_error *err);
void hs_workspace_free(hs_workspace *workspace);
/* Frees the arena and the memory for late tensors, and returns whether there was any. Any thread may call
 * this, as long as no run is using the workspace. */
bool hs_workspace_trim(hs_workspace *workspace);

typedef struct hs_run_args {
    const hs_tensor *inputs; /* in the signature's order; never written */
    hs_tensor *outputs;      /* filled in, with data from `place_output` */
    /* Called once for each output, on the calling thread, as soon as its shape is known. It returns `bytes`
     * (perhaps 0) of memory that the caller owns, even if the run fails; NULL means that it is out of
     * memory. */
    void *(*place_output)(void *context, int output, size_t bytes);
    void *context;
    const atomic_bool *cancel; /* optional; once it is set the run soon ends with HS_CANCELLED */
    hs_profile *profile;       /* optional; each step is added to it */
    uint64_t deadline_ns; /* optional, by hs_now_ns; a loop that passes it ends the run with HS_CANCELLED */
    uint64_t seed;        /* optional; runs with the same seed draw the same random numbers */
    /* Optional: the most threads that the engine's kernels may use. Another thread may change it during the
     * run, and the answer does not depend on it. At 0 the run has one thread, which rests for most of the
     * time. Delegates ignore it. */
    const atomic_int *cpus;
    /* The run is a batch of rows from several callers. If a delegate cannot take their values, the run fails
     * as HS_UNSUPPORTED. Repeating it on the engine would let one caller's data change the rounding of
     * another's answer. */
    bool is_shared;
    hs_state *state; /* optional; the one that the variant was matched to */
} hs_run_args;

/* HS_INVALID means that the data was at fault, as with an index out of range. */
hs_status hs_run(hs_workspace *workspace, hs_variant *variant, const hs_run_args *args, hs_error *err);

#endif
