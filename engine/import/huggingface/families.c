#include "engine/import/huggingface/families.h"

static const hs_hf_keys bert_keys = {.hidden = "hidden_size",
                                     .layers = "num_hidden_layers",
                                     .heads = "num_attention_heads",
                                     .intermediate = "intermediate_size",
                                     .activation = "hidden_act",
                                     .epsilon = "layer_norm_eps"};

static const hs_hf_keys distilbert_keys = {.hidden = "dim",
                                           .layers = "n_layers",
                                           .heads = "n_heads",
                                           .intermediate = "hidden_dim",
                                           .activation = "activation",
                                           .epsilon = NULL};

static const hs_hf_layer_names bert_layer = {.list = "encoder.layer",
                                             .query = "attention.self.query",
                                             .key = "attention.self.key",
                                             .value = "attention.self.value",
                                             .attention_output = "attention.output.dense",
                                             .attention_norm = "attention.output.LayerNorm",
                                             .intermediate = "intermediate.dense",
                                             .output = "output.dense",
                                             .output_norm = "output.LayerNorm"};

static const hs_hf_layer_names distilbert_layer = {.list = "transformer.layer",
                                                   .query = "attention.q_lin",
                                                   .key = "attention.k_lin",
                                                   .value = "attention.v_lin",
                                                   .attention_output = "attention.out_lin",
                                                   .attention_norm = "sa_layer_norm",
                                                   .intermediate = "ffn.lin1",
                                                   .output = "ffn.lin2",
                                                   .output_norm = "output_layer_norm"};

static const hs_hf_layer_names mpnet_layer = {.list = "encoder.layer",
                                              .query = "attention.attn.q",
                                              .key = "attention.attn.k",
                                              .value = "attention.attn.v",
                                              .attention_output = "attention.attn.o",
                                              .attention_norm = "attention.LayerNorm",
                                              .intermediate = "intermediate.dense",
                                              .output = "output.dense",
                                              .output_norm = "output.LayerNorm"};

static const hs_hf_classifier bert_classifier = {
    .dense = "pooler.dense", .activation = HS_TANH, .output = "classifier", .is_pooler = true};
static const hs_hf_classifier roberta_classifier = {
    .dense = "classifier.dense", .activation = HS_TANH, .output = "classifier.out_proj"};
static const hs_hf_classifier distilbert_classifier = {
    .dense = "pre_classifier", .activation = HS_RELU, .output = "classifier"};

static const hs_hf_lm_head bert_lm_head = {.dense = "cls.predictions.transform.dense",
                                           .norm = "cls.predictions.transform.LayerNorm",
                                           .decoder = "cls.predictions.decoder",
                                           .bias = "cls.predictions"};
static const hs_hf_lm_head roberta_lm_head = {.dense = "lm_head.dense",
                                              .activation = HS_GELU,
                                              .norm = "lm_head.layer_norm",
                                              .decoder = "lm_head.decoder",
                                              .bias = "lm_head"};
static const hs_hf_lm_head distilbert_lm_head = {.dense = "vocab_transform",
                                                 .norm = "vocab_layer_norm",
                                                 .decoder = "vocab_projector",
                                                 .bias = "vocab_projector"};

#define LIKE_ROBERTA                                                                                         \
    .prefix = "roberta.", .keys = &bert_keys, .layer = &bert_layer, .classifier = &roberta_classifier,       \
    .lm_head = &roberta_lm_head, .default_layers = 12, .default_pad_id = 1, .types = HS_HF_TYPES_IF_SEVERAL, \
    .counts_from_pad = true

const hs_hf_family hs_hf_families[] = {
    {.model_type = "bert",
     .prefix = "bert.",
     .keys = &bert_keys,
     .layer = &bert_layer,
     .classifier = &bert_classifier,
     .lm_head = &bert_lm_head,
     .default_layers = 12,
     .default_vocabulary = 30522,
     .types = HS_HF_TYPES},
    {.model_type = "roberta", LIKE_ROBERTA, .default_vocabulary = 50265},
    {.model_type = "xlm-roberta", LIKE_ROBERTA, .default_vocabulary = 30522},
    {.model_type = "camembert", LIKE_ROBERTA, .default_vocabulary = 30522},
    {.model_type = "distilbert",
     .prefix = "distilbert.",
     .keys = &distilbert_keys,
     .layer = &distilbert_layer,
     .classifier = &distilbert_classifier,
     .lm_head = &distilbert_lm_head,
     .default_layers = 6,
     .default_vocabulary = 30522},
    {.model_type = "mpnet",
     .prefix = "mpnet.",
     .keys = &bert_keys,
     .layer = &mpnet_layer,
     .classifier = &roberta_classifier,
     .lm_head = &roberta_lm_head,
     .default_layers = 12,
     .default_vocabulary = 30527,
     .default_pad_id = 1,
     .counts_from_pad = true,
     .has_fixed_pad = true,
     .has_relative_bias = true},
    {.model_type = NULL},
};
