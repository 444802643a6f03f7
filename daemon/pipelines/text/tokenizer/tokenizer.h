/* tokenizer.h - turns text into the token ids that Hugging Face's `tokenizers` library gives, with the same
 * offsets. The functions exist only where HS_HAVE_TEXT is defined.
 *
 * Ownership: a tokenizer and an encoding each own their memory, which counts against the memory budget.
 * Threads:   a loaded tokenizer never changes, so any thread may use it. An encoding is for one thread at a
 *            time. */
#ifndef HS_DAEMON_TOKENIZER_H
#define HS_DAEMON_TOKENIZER_H

#include <stdatomic.h>

#include "api/text_request.h"
#include "hotshape/engine.h"

typedef struct hs_tokenizer hs_tokenizer;

typedef struct hs_tokenizer_options {
    const char *model_path; /* for hs_resolve_beside; or NULL */
    /* It is told of every file that could matter, even one that does not exist. */
    hs_file_observer observer;
    /* Text is lower-cased first, unless a Lowercase normalizer is there already. This is what
     * sentence-transformers makes of do_lower_case. */
    bool lowercases;
} hs_tokenizer_options;

typedef struct hs_tokenizer_info {
    size_t id_limit;         /* one more than the greatest id, added tokens included */
    int32_t pad_id, unk_id;  /* or -1 */
    size_t special_count[2]; /* how many tokens are put around one text, and around a pair */
    bool has_subword_prefix; /* a word's later pieces are marked, as by WordPiece's "##" */
    size_t bytes;            /* of memory */
} hs_tokenizer_info;

/* Reads the folder's tokenizer.json, or else its vocab.txt, with the settings of tokenizer_config.json and
 * special_tokens_map.json. Gives HS_NOT_FOUND if there is neither, and HS_UNSUPPORTED, with the part's name,
 * for a part that is not built. Messages name the file, and not the folder. */
hs_status hs_tokenizer_load(const char *folder, const hs_tokenizer_options *options, hs_tokenizer **out,
                            hs_error *err);
void hs_tokenizer_free(hs_tokenizer *tokenizer); /* or NULL */
const hs_tokenizer_info *hs_tokenizer_describe(const hs_tokenizer *tokenizer);

/* The token as the vocabulary spells it, such as "##ing". `bytes` is NULL if there is no such id. */
hs_utf8 hs_tokenizer_token_text(const hs_tokenizer *tokenizer, int32_t id);
/* Whether the id is that of an added token that is marked as special, such as [SEP]. */
bool hs_tokenizer_is_special(const hs_tokenizer *tokenizer, int32_t id);
/* Appends the text that the tokenizer's decoder makes of these tokens' spellings, like transformers'
 * convert_tokens_to_string. The text is valid UTF-8 if the spellings are. */
hs_status hs_tokenizer_join(const hs_tokenizer *tokenizer, const hs_utf8 *tokens, size_t count,
                            hs_buffer *out, hs_error *err);

typedef struct hs_token {
    int32_t id;
    uint32_t start, end; /* in bytes of its own text, always at characters' edges; both 0 if `is_special` */
    int32_t word;        /* which word of its own text it belongs to; -1 if `is_special` */
    uint8_t type_id;
    bool is_second;  /* it comes from a pair's second text */
    bool is_special; /* it was put around the text; a "[SEP]" that the text itself holds is not special */
} hs_token;

/* Starts as {0}. It may be used again and again, and keeps its working memory until it is freed. */
typedef struct hs_encoding {
    hs_token *tokens; /* valid until the next use */
    size_t count;
    bool was_cut; /* by max_tokens; what max_second_tokens cuts does not count */
    struct hs_tokenizer_scratch *scratch;
} hs_encoding;

/* Every option's zero is its default. */
typedef struct hs_encode_options {
    /* The most tokens, special ones included, or 0 for no limit. A pair's longer text is cut first. */
    size_t max_tokens;
    /* A pair's second text first loses all after this many tokens; or 0. */
    size_t max_second_tokens;
    bool cuts_left;        /* max_tokens takes tokens from a text's start, not from its end */
    bool cuts_only_second; /* of a pair; it is HS_INVALID if that would leave nothing of the second text */
    bool omits_special_tokens;
    const atomic_bool *cancel; /* optional; once it is set, encoding soon ends with HS_CANCELLED */
} hs_encode_options;

/* Encodes a text, or a pair if `second.bytes` is not NULL. Broken UTF-8 is HS_INVALID, and so is a max_tokens
 * below the number of special tokens. Time is linear in the text's length. */
hs_status hs_tokenizer_encode(const hs_tokenizer *tokenizer, hs_utf8 first, hs_utf8 second,
                              const hs_encode_options *options, hs_encoding *encoding, hs_error *err);
void hs_encoding_free(hs_encoding *encoding);

#endif
