/* model.h - imports a Hugging Face encoder from model.safetensors, or from model.safetensors.index.json and
 * its shards, with config.json beside it. All the methods of one checkpoint share its weights.
 *
 * The padded methods have the ports of an ONNX export. Their inputs are INT64 [batch_size, sequence_length]:
 * input_ids, attention_mask, and token_type_ids if the model has types. Their outputs are FP32.
 *
 *   forward    The default. By the head that config.json names:
 *                none, or masked LM        last_hidden_state [batch_size, sequence_length, hidden]
 *                sequence classification   logits [batch_size, labels]
 *                token classification      logits [batch_size, sequence_length, labels]
 *                question answering        start_logits, end_logits [batch_size, sequence_length]
 *   encoder    last_hidden_state, whatever the head.
 *   masked_lm  logits [batch_size, sequence_length, vocabulary].
 *
 * The packed methods take texts that lie end to end from the start of one axis, with filler after the last.
 * They always have these three inputs, all INT32:
 *
 *   input_ids       [tokens]  The filler must be in the vocabulary too: use 0.
 *   token_type_ids  [tokens]  Ignored by a model that has no types. The filler must be 0.
 *   lengths         [texts]   The tokens of each text, special ones included. Slots that are left over hold
 * 0.
 *
 * A run fails as HS_INVALID if a length is negative or over `max_tokens`, or if their sum is over `tokens`.
 * The engine works out the positions. It spends next to no time on filler or on spare slots, unless a named
 * delegate does the products. Their rows of the output mean nothing, and hold nothing of another run.
 *
 *   packed          As forward, with [tokens] for [batch_size, sequence_length] and [texts] for [batch_size].
 *   packed_encoder  last_hidden_state [tokens, hidden], whatever the head.
 *   packed_first    first_hidden_state [texts, hidden]: each text's first row of that, for less work.
 *
 * The signature's properties, of which the numbers are decimal:
 *
 *   model_type       As in config.json.
 *   head             The one that the method has: "none", "sequence-classification", "token-classification",
 *                    "question-answering" or "masked-lm".
 *   pad_token_id, vocab_size, hidden_size
 *   type_vocab_size  0 if the model takes no token_type_ids.
 *   max_tokens       The longest text that the positions hold. */
#ifndef HS_IMPORT_HUGGINGFACE_MODEL_H
#define HS_IMPORT_HUGGINGFACE_MODEL_H

#include "engine/base/file.h"
#include "engine/import/imported.h"

typedef struct hs_hf_source {
    const hs_file *file;
    bool is_index;
    const char *method;      /* NULL for "forward" */
    bool has_named_delegate; /* which is to get the products of a packed method too */
} hs_hf_source;

hs_status hs_import_huggingface(const hs_hf_source *source, hs_zone *names, hs_store *store, hs_imported *out,
                                hs_error *err);

#endif
