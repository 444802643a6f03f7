/* model_metadata.h - a model as clients see it. Everything in it is borrowed, and never changes. */
#ifndef HS_API_MODEL_METADATA_H
#define HS_API_MODEL_METADATA_H

#include "api/json/json.h"
#include "api/task.h"

enum {
    HS_MAX_NAME = 255, /* the longest name of a model, in bytes */
};

typedef struct hs_model_id {
    const char *name, *version;
} hs_model_id;

typedef enum hs_model_state {
    HS_LOADING,
    HS_READY,
    HS_FAILED,
    HS_UNLOADED,
} hs_model_state;

typedef struct hs_labels {
    const char *file; /* NULL if the model itself has them */
    json_t *names;    /* a list of strings; NULL if the output has none */
} hs_labels;

typedef struct hs_model_metadata {
    hs_model_id id;
    const hs_served_signature *signature;
    const hs_labels *labels; /* one for each output; or NULL */
    /* As in Triton, this is 0 unless requests are batched along the first axis of every input and output. */
    size_t max_batch_size;
    bool is_batched; /* a config.pbtxt may give a max_batch_size only as a limit */
    size_t max_delay_us;
    uint64_t sequence_idle_us; /* 0 unless its requests come in sequences */
    hs_task_metadata task;
    json_t *triton_config; /* its config.pbtxt, whose ports are all among the signature's; or NULL */
} hs_model_metadata;

/* Whether a request may leave the input out. */
static inline bool hs_is_optional(const hs_served_port *input)
{
    return input->constant || input->has_default;
}

#endif
