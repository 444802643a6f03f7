#include "engine/import/pte/tree.h"

#include <ctype.h>
#include <string.h>

#include "engine/import/readers/json.h"

hs_tree *hs_pte_branch_out(hs_tree *tree, hs_tree_kind kind, size_t count, hs_zone *names)
{
    hs_tree *children = hs_zone_new(names, hs_tree, count);

    tree->kind = kind;
    tree->child_count = children ? (int)count : 0;
    tree->children = children;
    return children;
}

size_t hs_pte_count_leaves(const hs_tree *tree)
{
    size_t count = tree->kind != HS_TREE_LIST && tree->kind != HS_TREE_DICT;

    for (int i = 0; i < tree->child_count; i++)
        count += hs_pte_count_leaves(&tree->children[i]);
    return count;
}

/* The JSON encoding: [1, {"type": ..., "context": ..., "children_spec": [...]}] */

static hs_status parse_json(hs_fb_text text, hs_zone *zone, const hs_embedded_json **out, hs_error *err)
{
    /* A level of a tree is an object and an array. */
    const int max_depth = 2 * HS_MAX_TREE_DEPTH;
    size_t stopped_at;
    const hs_status status = hs_embedded_json_parse(text.data, text.size, max_depth, zone, out, &stopped_at);

    if (status == HS_OK)
        return HS_OK;
    if (status == HS_NO_MEMORY)
        return hs_out_of_memory(err);
    return hs_fail(err, HS_INVALID, "it is damaged, or nested more than %d deep, at character %zu",
                   HS_MAX_TREE_DEPTH, stopped_at);
}

/* The keys in a node's context, or NULL. Types are many, and anyone may register one, so this goes by the
 * context's form. */
static const hs_embedded_json *find_keys(const hs_embedded_json *context, int count, hs_zone *zone)
{
    hs_error no_matter;

    /* Most are JSON again, within a string. */
    if (context && context->kind == HS_EMBEDDED_JSON_STRING &&
        parse_json((hs_fb_text){.data = context->text, .size = strlen(context->text)}, zone, &context,
                   &no_matter) != HS_OK)
        return NULL;
    if (context && context->kind == HS_EMBEDDED_JSON_OBJECT)
        context = hs_embedded_json_member(context, "dict_context"); /* a defaultdict */
    else if (context && context->count == 2 && context->first->kind == HS_EMBEDDED_JSON_ARRAY)
        context = context->first; /* a dataclass: its fields that have values, then those that are None */
    if (!context || context->kind != HS_EMBEDDED_JSON_ARRAY || context->count != count)
        return NULL;
    for (const hs_embedded_json *key = context->first; key; key = key->next)
        if (key->kind != HS_EMBEDDED_JSON_STRING && key->kind != HS_EMBEDDED_JSON_WORD)
            return NULL;
    return context;
}

static hs_status read_json_node(const hs_embedded_json *node, hs_zone *temporary, hs_zone *names,
                                hs_tree *out, hs_error *err)
{
    const hs_embedded_json *type = hs_embedded_json_member(node, "type"),
                           *list = hs_embedded_json_member(node, "children_spec");

    if (!type || !list || list->kind != HS_EMBEDDED_JSON_ARRAY)
        return hs_fail(err, HS_INVALID, "a node lacks its type or its children");
    if (type->kind == HS_EMBEDDED_JSON_WORD)
        return HS_OK;

    const hs_embedded_json *keys =
        find_keys(hs_embedded_json_member(node, "context"), list->count, temporary);
    const hs_embedded_json *key = keys ? keys->first : NULL;
    hs_tree *child = hs_pte_branch_out(out, keys ? HS_TREE_DICT : HS_TREE_LIST, (size_t)list->count, names);

    if (!child)
        return hs_out_of_memory(err);
    for (const hs_embedded_json *item = list->first; item; item = item->next, child++) {
        if (key) {
            child->key = hs_zone_copy(names, key->text, strlen(key->text));
            if (!child->key)
                return hs_out_of_memory(err);
            key = key->next;
        }
        HS_TRY(read_json_node(item, temporary, names, child, err));
    }
    return HS_OK;
}

static hs_status read_json(hs_fb_text spec, hs_zone *temporary, hs_zone *names, hs_tree *out, hs_error *err)
{
    const hs_embedded_json *root;

    HS_TRY(parse_json(spec, temporary, &root, err));
    if (root->count != 2 || strcmp(root->first->text, "1") != 0)
        return hs_fail(err, HS_UNSUPPORTED, "only version 1 of its encoding is supported");
    return read_json_node(root->first->next, temporary, names, out, err);
}

/* The compact encoding: D2#2#1('a':L2#1#1($,$),'b':$) */

typedef struct cursor {
    hs_fb_text text;
    size_t at;
    hs_zone *names;
} cursor;

static bool take(cursor *c, char wanted)
{
    const bool is_next = c->at < c->text.size && c->text.data[c->at] == wanted;

    c->at += is_next;
    return is_next;
}

static bool skip_digits(cursor *c)
{
    const size_t start = c->at;

    while (c->at < c->text.size && isdigit((unsigned char)c->text.data[c->at]))
        c->at++;
    return c->at > start;
}

static bool skip_past(cursor *c, char closer)
{
    while (c->at < c->text.size && c->text.data[c->at] != closer && c->text.data[c->at] != 0)
        c->at++;
    return take(c, closer);
}

static bool read_compact_key(cursor *c, hs_tree *out)
{
    const bool is_quoted = take(c, '\'');
    const size_t start = c->at;

    if (!is_quoted)
        take(c, '-');
    if (!(is_quoted ? skip_past(c, '\'') : skip_digits(c)))
        return false;
    out->key = hs_zone_copy(c->names, c->text.data + start, c->at - start - is_quoted);
    return out->key && take(c, ':');
}

static bool read_compact_node(cursor *c, int depth, hs_tree *out)
{
    if (take(c, '$'))
        return true;

    const bool is_dict = take(c, 'D');
    const bool has_kind =
        is_dict || take(c, 'T') || take(c, 'L') || take(c, 'N') || (take(c, 'C') && skip_past(c, ')'));
    size_t count = 0;

    if (depth == HS_MAX_TREE_DEPTH || !has_kind || !skip_digits(c))
        return false;
    /* Each child has a count of its leaves, and those cannot claim more than the text has room for. */
    while (take(c, '#') && skip_digits(c))
        count++;

    hs_tree *children = hs_pte_branch_out(out, is_dict ? HS_TREE_DICT : HS_TREE_LIST, count, c->names);

    if (!children || !take(c, '('))
        return false;
    for (size_t i = 0; i < count; i++)
        if ((i > 0 && !take(c, ',')) || (is_dict && !read_compact_key(c, &children[i])) ||
            !read_compact_node(c, depth + 1, &children[i]))
            return false;
    return take(c, ')');
}

hs_status hs_pte_read_tree(hs_fb_text spec, hs_zone *names, hs_tree *out, hs_error *err)
{
    cursor c = {.text = spec, .at = 0, .names = names};

    *out = (hs_tree){.kind = HS_TREE_PORT};
    if (take(&c, '[')) {
        hs_zone temporary = {0};
        const hs_status status = read_json(spec, &temporary, names, out, err);

        hs_zone_free(&temporary);
        return status;
    }
    if (read_compact_node(&c, 0, out) && c.at == spec.size)
        return HS_OK;
    return hs_fail(err, HS_INVALID, "it is damaged, or nested more than %d deep, at character %zu",
                   HS_MAX_TREE_DEPTH, c.at);
}
