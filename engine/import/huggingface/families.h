/* families.h - how the families of BERT-like encoders differ: in names, and in a few details. */
#ifndef HS_IMPORT_HUGGINGFACE_FAMILIES_H
#define HS_IMPORT_HUGGINGFACE_FAMILIES_H

#include "engine/ops/elementwise.h"

/* The keys of config.json. */
typedef struct hs_hf_keys {
    const char *hidden, *layers, *heads, *intermediate, *activation;
    const char *epsilon; /* NULL if it cannot be set */
} hs_hf_keys;

/* The modules of a layer. Each one's name follows `list` and the layer's number. */
typedef struct hs_hf_layer_names {
    const char *list;
    const char *query, *key, *value, *attention_output, *attention_norm;
    const char *intermediate, *output, *output_norm;
} hs_hf_layer_names;

/* Sequence classification: two dense layers on the first token. */
typedef struct hs_hf_classifier {
    const char *dense, *output;
    hs_unary activation;
    bool is_pooler; /* `dense` is part of the encoder, and so has its prefix */
} hs_hf_classifier;

/* Masked LM: a dense layer, a norm, and a product with the word embeddings or with `decoder`. */
typedef struct hs_hf_lm_head {
    const char *dense, *norm, *decoder;
    const char *bias;    /* the decoder's, under the name by which a tied one is saved */
    hs_unary activation; /* HS_NO_ACTIVATION for that of the layers */
} hs_hf_lm_head;

typedef enum hs_hf_types {
    HS_HF_NO_TYPES,
    HS_HF_TYPES,
    HS_HF_TYPES_IF_SEVERAL, /* with a single type, it is added to every token and there is no input */
} hs_hf_types;

typedef struct hs_hf_family {
    const char *model_type;
    const char *prefix; /* of the encoder's tensors, in a checkpoint that was saved with a head */
    const hs_hf_keys *keys;
    const hs_hf_layer_names *layer;
    const hs_hf_classifier *classifier;
    const hs_hf_lm_head *lm_head;
    int64_t default_layers, default_vocabulary, default_pad_id;
    hs_hf_types types;
    bool counts_from_pad; /* positions start after the pad id, and skip tokens with that id */
    bool has_fixed_pad;   /* config.json cannot change the pad id */
    bool has_relative_bias;
} hs_hf_family;

/* A NULL `model_type` ends the list. */
extern const hs_hf_family hs_hf_families[];

#endif
