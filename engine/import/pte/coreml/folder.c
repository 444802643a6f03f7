#include "engine/import/pte/coreml/folder.h"

#include <string.h>

#include "engine/import/pte/coreml/package.h"

enum {
    LONGEST_INDEX = 64 << 10,
    MOST_FILES = 64, /* each on disk stays open */
};

typedef struct hs_coreml_found {
    struct hs_coreml_found *next;
    const char *path;
    hs_file file; /* on disk */
    hs_pte_extent extent;
} found_file;

hs_coreml_folder hs_coreml_folder_on_disk(const hs_file *manifest, hs_zone *zone)
{
    return (hs_coreml_folder){.zone = zone, .package = "", .manifest = manifest};
}

void hs_coreml_folder_close(hs_coreml_folder *folder)
{
    for (; folder->manifest && folder->found; folder->found = folder->found->next)
        hs_file_close(&folder->found->file);
}

/* The packed folder. Its files lie end to end, and then comes an index in JSON, written backwards. */

/* Copies from the end of `tail` until the object closes, and returns its length. */
static size_t turn_index_round(const hs_fb_buffer *tail, char *text)
{
    bool in_string = false, is_escaped = false;
    size_t length = 0;
    int depth = 0;

    while (length < tail->size && (length == 0 || depth > 0)) {
        const char next = (char)tail->data[tail->size - 1 - length];

        text[length++] = next;
        in_string ^= next == '"' && !is_escaped;
        is_escaped = in_string && next == '\\' && !is_escaped;
        depth += in_string ? 0 : (next == '{') - (next == '}');
    }
    return length;
}

static hs_status read_index(hs_coreml_folder *folder, hs_error *err)
{
    const size_t size = HS_MIN(folder->packed.size, LONGEST_INDEX);
    char *text = hs_zone_new(folder->zone, char, size);
    const hs_embedded_json *index;
    hs_pte_extent end;
    hs_fb_buffer tail;

    if (!text)
        return hs_out_of_memory(err);
    HS_TRY(hs_pte_part(&folder->packed, folder->packed.size - size, size, &end, err));
    HS_TRY(hs_pte_read(&end, folder->zone, &tail, err));
    HS_TRY(hs_embedded_json_parse_object(text, turn_index_round(&tail, text), folder->zone, &index, err));

    const hs_embedded_json *nodes = hs_embedded_json_member(index, "nodes");

    if (!nodes || !nodes->first)
        return hs_fail(err, HS_INVALID, "it lists nothing");
    folder->nodes = hs_zone_new(folder->zone, const hs_embedded_json *, (size_t)nodes->count);
    if (!folder->nodes)
        return hs_out_of_memory(err);
    for (const hs_embedded_json *node = nodes->first; node; node = node->next)
        folder->nodes[folder->node_count++] = node;
    return HS_OK;
}

/* NULL if there is none. */
static const hs_embedded_json *find_node(const hs_coreml_folder *folder, const char *path)
{
    const hs_embedded_json *node = folder->nodes[folder->node_count - 1];

    while (node && *path) {
        const size_t length = strcspn(path, "/");
        char name[256];
        int64_t index;

        snprintf(name, sizeof name, "%.*s", (int)HS_MIN(length, sizeof name), path);
        node = hs_embedded_json_member(hs_embedded_json_member(node, "children"), name);
        node =
            hs_embedded_json_count(node, &index) && index < folder->node_count ? folder->nodes[index] : NULL;
        path += length + (path[length] == '/');
    }
    return node;
}

hs_status hs_coreml_folder_unpack(const hs_pte_extent *packed, hs_zone *zone, hs_coreml_folder *out,
                                  hs_error *err)
{
    *out = (hs_coreml_folder){.zone = zone, .package = "model.mlpackage/", .packed = *packed};
    if (read_index(out, err) != HS_OK)
        return hs_error_prefix(err, "the index of the blob's files");
    if (find_node(out, "model.mlmodelc") && !find_node(out, out->package))
        return hs_fail(err, HS_UNSUPPORTED,
                       HS_COREML_COMPILED ": export it again with model_type=CoreMLBackend.MODEL_TYPE.MODEL");
    return HS_OK;
}

static hs_status find_packed(const hs_coreml_folder *folder, found_file *found, hs_error *err)
{
    const hs_embedded_json *region = hs_embedded_json_member(find_node(folder, found->path), "dataRegion");
    int64_t offset, size;

    if (!hs_embedded_json_count(hs_embedded_json_member(region, "offset"), &offset) ||
        !hs_embedded_json_count(hs_embedded_json_member(region, "size"), &size))
        return hs_fail(err, HS_INVALID, "the blob has no such file");
    return hs_pte_part(&folder->packed, (uint64_t)offset, (uint64_t)size, &found->extent, err);
}

/* Either kind */

static hs_status find_on_disk(const hs_coreml_folder *folder, found_file *found, hs_error *err)
{
    HS_TRY(hs_file_open_beside(folder->manifest, found->path, &found->file, err));
    found->extent = (hs_pte_extent){.file = &found->file, .size = found->file.size};
    return HS_OK;
}

hs_status hs_coreml_find_file(hs_coreml_folder *folder, const char *path, hs_pte_extent *out, hs_error *err)
{
    found_file *found = folder->found;
    int count = 0;

    for (; found && strcmp(found->path, path) != 0; found = found->next)
        count++;
    if (count == MOST_FILES)
        return hs_fail(err, HS_UNSUPPORTED, "the model has more than %d files", MOST_FILES);
    if (!found) {
        found = hs_zone_new(folder->zone, found_file, 1);
        if (!found || !(found->path = hs_zone_copy(folder->zone, path, strlen(path))))
            return hs_out_of_memory(err);
        if ((folder->manifest ? find_on_disk(folder, found, err) : find_packed(folder, found, err)) != HS_OK)
            return hs_error_prefix(err, "%.200s", path);
        found->next = folder->found;
        folder->found = found;
    }
    *out = found->extent;
    return HS_OK;
}

hs_status hs_coreml_read_json(hs_coreml_folder *folder, const char *path, const hs_embedded_json **out,
                              hs_error *err)
{
    hs_pte_extent extent = {0};

    HS_TRY(hs_coreml_find_file(folder, path, &extent, err));
    if (hs_embedded_json_read_object(extent.file, extent.offset, extent.size, folder->zone, out, err) !=
        HS_OK)
        return hs_error_prefix(err, "%s", path);
    return HS_OK;
}
