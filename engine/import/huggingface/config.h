/* config.h - what config.json says of an encoder. A key that is absent has the default of transformers. */
#ifndef HS_IMPORT_HUGGINGFACE_CONFIG_H
#define HS_IMPORT_HUGGINGFACE_CONFIG_H

#include "engine/base/file.h"
#include "engine/import/huggingface/families.h"

typedef enum hs_hf_head {
    HS_HF_UNNAMED_HEAD, /* config.json has no "architectures" */
    HS_HF_NO_HEAD,
    HS_HF_SEQUENCE_CLASSIFIER,
    HS_HF_TOKEN_CLASSIFIER,
    HS_HF_QUESTION_ANSWERING,
    HS_HF_MASKED_LM, /* only a method asks for it */
} hs_hf_head;

typedef struct hs_hf_config {
    const hs_hf_family *family;
    hs_hf_head head;
    int64_t hidden, layers, heads, intermediate;
    int64_t vocabulary, positions, types, buckets; /* the rows of each table */
    int64_t labels;                                /* 0 if it does not say */
    int64_t pad_id;
    int64_t max_tokens; /* at least 1 */
    hs_unary activation;
    float epsilon;
    bool takes_types, ties_embeddings;
} hs_hf_config;

/* Reads the config.json beside `model`. A model that the engine does not build is HS_UNSUPPORTED. */
hs_status hs_hf_config_read(const hs_file *model, hs_hf_config *out, hs_error *err);

#endif
