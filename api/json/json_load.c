/* json_load.c - jansson's lexer does not expect an allocation to fail: it drops a byte of a string, and
 * aborts on a number. So it is never told. The allocator jumps out of the parse, whose blocks are then freed.
 */
#include "api/json/json_load.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/queue.h>

typedef struct block {
    LIST_ENTRY(block) link; /* le_prev is NULL unless the parse that made it is still going on */
    alignas(max_align_t) char data[];
} block;

static _Thread_local struct {
    jmp_buf *escape; /* NULL between parses */
    LIST_HEAD(, block) blocks;
} parse;

static void *allocate(size_t bytes)
{
    block *made = __builtin_add_overflow(bytes, sizeof *made, &bytes) ? NULL : malloc(bytes);

    if (!made && parse.escape)
        longjmp(*parse.escape, 1);
    if (!made)
        return NULL;
    made->link.le_prev = NULL;
    if (parse.escape)
        LIST_INSERT_HEAD(&parse.blocks, made, link);
    return made->data;
}

static void release(void *data)
{
    block *freed = HS_CONTAINER_OF(data, block, data);

    if (freed->link.le_prev)
        LIST_REMOVE(freed, link);
    free(freed);
}

__attribute__((constructor)) static void set_allocator(void)
{
    json_set_alloc_funcs(allocate, release);
}

static void end_parse(bool keeps_blocks)
{
    for (block *each = LIST_FIRST(&parse.blocks), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        each->link.le_prev = NULL;
        if (!keeps_blocks)
            free(each);
    }
    LIST_INIT(&parse.blocks);
    parse.escape = NULL;
}

hs_status hs_json_load(const char *text, size_t length, size_t flags, json_t **out, json_error_t *fault,
                       hs_error *err)
{
    jmp_buf escape;

    *out = NULL;
    if (setjmp(escape) != 0) {
        end_parse(false);
        return hs_out_of_memory(err);
    }
    parse.escape = &escape;
    *out = json_loadb(text, length, flags, fault);
    end_parse(true);
    return *out ? HS_OK : hs_fail(err, HS_INVALID, "%s", fault->text);
}
