/* text_request.h - a request about texts and its result, in no protocol's terms. A codec fills in the request
 * and knows nothing of tokenizers. The text pipeline fills in the result and knows nothing of protocols.
 *
 * Ownership: a request owns all that it points to, and that counts against the memory budget. It does not
 *            point into the body. A result borrows everything.
 * Threads:   one thread at a time, or several that only read. */
#ifndef HS_API_TEXT_REQUEST_H
#define HS_API_TEXT_REQUEST_H

#include "api/base/buffer.h"
#include "api/task.h"

enum {
    HS_MAX_TEXTS = 2048, /* the most inputs in one request */
};

/* Valid UTF-8, which may hold NUL and has no terminator. */
typedef struct hs_utf8 {
    const char *bytes;
    size_t length;
} hs_utf8;

typedef enum hs_text_action {
    HS_TEXT_NONE,     /* the request is one of tensors */
    HS_TEXT_EMBED,    /* a vector for each input */
    HS_TEXT_RANK,     /* one score for each input, which is a pair of the query and a passage */
    HS_TEXT_CLASSIFY, /* a score for each label and input; a reranker is a classifier with one label */
    HS_TEXT_TAG,      /* the entities of each input */
    HS_TEXT_TOKENIZE, /* the tokens of each input, never cut; the model does not run */
} hs_text_action;

/* One text, a pair of texts, or token ids. */
typedef struct hs_text_input {
    hs_utf8 text;       /* `bytes` is NULL only if there are ids */
    hs_utf8 pair;       /* the second text; `bytes` is NULL if there is none */
    const int32_t *ids; /* none is negative, but any may be past the vocabulary; or NULL */
    size_t id_count;    /* at least 1, if there are ids */
} hs_text_input;

/* What becomes of an input that has more tokens than the model takes. */
typedef enum hs_text_cut {
    HS_CUT_AS_MODEL, /* it is cut as the model's own library would cut it */
    HS_CUT_RIGHT,    /* it loses its end */
    HS_CUT_LEFT,     /* it loses its start */
    HS_CUT_NEVER,    /* the request is refused */
} hs_text_cut;

typedef enum hs_text_norm {
    HS_NORM_AS_MODEL, /* vectors have unit length if the model has a Normalize stage */
    HS_NORM_ALWAYS,
    HS_NORM_NEVER, /* the Normalize stage is left out */
} hs_text_norm;

/* How tokens become entities. The names and the rules are those of transformers' aggregation_strategy. */
typedef enum hs_entity_grouping {
    HS_GROUP_SIMPLE,
    HS_GROUP_NONE,
    HS_GROUP_FIRST,
    HS_GROUP_AVERAGE,
    HS_GROUP_MAX,
} hs_entity_grouping;

/* What only the codec needs, to write its answer as the client asked. */
typedef struct hs_text_answer_form {
    bool is_single;     /* the input was not in a list */
    bool in_base64;     /* for vectors */
    bool returns_text;  /* each passage is repeated beside its score */
    bool is_similarity; /* the last input is compared with each of the others */
    size_t top;         /* how many of the best scores to give; 0 means all */
    hs_utf8 *ignored_labels;
    size_t ignored_count;
} hs_text_answer_form;

/* Every option's zero is its default. */
typedef struct hs_text_request {
    hs_text_action action;
    hs_text_input *inputs;
    size_t count;           /* from 1 to HS_MAX_TEXTS */
    const char *inputs_key; /* what the protocol calls the inputs, for hs_text_blame */

    hs_text_cut cut;
    size_t max_tokens;       /* a lower limit than the model's, special tokens included; or 0 */
    size_t max_pair_tokens;  /* each pair's second text is first cut to this many tokens; or 0 */
    const char *prompt_name; /* one of the model's prompts, or NULL for its default */
    size_t dimensions;       /* vectors are cut to this many elements before they are normalised; or 0 */
    hs_text_norm norm;
    hs_score_function score_function;
    hs_entity_grouping grouping;
    bool omits_special_tokens; /* for HS_TEXT_TOKENIZE */

    hs_text_answer_form form;
    struct hs_text_block *blocks;
    size_t bytes; /* the size of the blocks */
} hs_text_request;

/* A group of tokens with one label, or with HS_GROUP_NONE a single token. */
typedef struct hs_text_entity {
    const char *label; /* a group's has no "B-" or "I-" */
    float score;
    hs_utf8 word;      /* as transformers writes it */
    size_t start, end; /* in bytes of the input's text */
    size_t token;      /* with HS_GROUP_NONE, the token's position, special tokens included */
} hs_text_entity;

typedef struct hs_text_token {
    int32_t id;
    bool is_special; /* the tokenizer added it, so it has no offsets */
    hs_utf8 text; /* a special token's name, or else the bytes from `start` to `end`, which may be broken */
    size_t start, end; /* in bytes of the prompt and the text together */
} hs_text_token;

typedef struct hs_text_result {
    size_t token_count; /* of all inputs, after cutting, special tokens included */

    /* For HS_TEXT_EMBED, HS_TEXT_RANK and HS_TEXT_CLASSIFY: a row for each input, in the inputs' order. */
    const float *values;
    size_t width; /* the vector's length, 1, or the number of labels */

    /* For HS_TEXT_TAG and HS_TEXT_TOKENIZE: input i has the items from starts[i] to just before the next
     * start. The entities include those labelled "O". The codec leaves out what the client ignores. */
    const size_t *starts;
    const hs_text_entity *entities;
    const hs_text_token *tokens;
} hs_text_result;

/* Returns aligned memory that lasts as long as the request, or NULL if there is none or the budget is spent.
 */
void *hs_text_request_allocate(hs_text_request *request, size_t count, size_t size);
/* Puts the input's place, such as input[3], before the message. Returns the error's status. */
hs_status hs_text_blame(const hs_text_request *request, size_t index, hs_error *err);
void hs_text_request_free(hs_text_request *request);

#endif
