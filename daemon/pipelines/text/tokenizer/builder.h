/* builder.h - what all the parts of a tokenizer use while it loads: its memory, and readers of their
 * settings.
 *
 * The first failure is kept, and later calls give harmless values. So a part reads all its settings, and
 * looks at `status` only before it relies on them.
 *
 * Threads: one thread at a time. */
#ifndef HS_TOKENIZER_BUILDER_H
#define HS_TOKENIZER_BUILDER_H

#include "api/json/json.h"
#include "daemon/pipelines/text/tokenizer/unicode.h"

/* Blocks that count against the memory budget, and are all freed together. It starts as {0}. */
typedef struct hs_tokenizer_memory {
    struct hs_tokenizer_block *blocks;
    size_t bytes;
} hs_tokenizer_memory;

void hs_tokenizer_memory_free(hs_tokenizer_memory *memory);

typedef struct hs_tokenizer_builder {
    hs_tokenizer_memory *memory;
    hs_status status;
    hs_error *err;
} hs_tokenizer_builder;

void hs_part_fail(hs_tokenizer_builder *builder, hs_status status, const char *format, ...) HS_PRINTF(3, 4);
void hs_part_lacks_memory(hs_tokenizer_builder *builder);
/* Fails with HS_UNSUPPORTED. `role` is such as "normalizer". */
void hs_part_refuse(hs_tokenizer_builder *builder, const char *role, const char *type);

/* Returns a zeroed array that lasts as long as the tokenizer, or NULL after any failure. */
void *hs_part_allocate(hs_tokenizer_builder *builder, size_t count, size_t size);
void *hs_part_copy(hs_tokenizer_builder *builder, const void *bytes, size_t size);
/* Has `release` called on the object when the tokenizer is freed, or at once after a failure. */
void hs_part_adopt(hs_tokenizer_builder *builder, void *object, size_t bytes, void (*release)(void *));

/* A key that is absent or null gives the fallback. Where that is NULL, the key is required. */
bool hs_part_flag(hs_tokenizer_builder *builder, const json_t *part, const char *key, bool fallback);
size_t hs_part_number(hs_tokenizer_builder *builder, const json_t *part, const char *key, size_t fallback,
                      size_t most);
/* The text is a copy that ends in a NUL. */
hs_utf8 hs_part_text(hs_tokenizer_builder *builder, const json_t *part, const char *key,
                     const char *fallback);
/* Text that must be one character. */
hs_utf8 hs_part_char(hs_tokenizer_builder *builder, const json_t *part, const char *key);
/* Returns the index of the value in `names`, which NULL ends. The fallback is the first. */
int hs_part_choice(hs_tokenizer_builder *builder, const json_t *part, const char *key,
                   const char *const *names);
const json_t *hs_part_array(hs_tokenizer_builder *builder, const json_t *part, const char *key);

bool hs_part_is(const json_t *part, const char *type);

typedef void hs_part_reader(hs_tokenizer_builder *builder, const char *type, const json_t *part,
                            void *context);

/* Calls `read` on the part, or on each member if it is a Sequence, which lists them under `members_key`. The
 * part may be NULL. */
void hs_part_read_all(hs_tokenizer_builder *builder, const json_t *part, const char *members_key,
                      hs_part_reader *read, void *context);

#endif
