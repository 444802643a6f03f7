#include "engine/import/pte/program.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/import/pte/schema.h"

/* The start of either file. The header proper is spliced into the flatbuffer, after its identifier. */
typedef struct header {
    uint32_t root;
    char identifier[4], magic[4];
    uint32_t length;
    uint64_t fields[3];
} header;

typedef struct hs_pte_data_file {
    const char *name;
    hs_file file;
    hs_pte_container container;
    bool is_namesake;  /* of the program */
    const char *fault; /* why it is not used, or NULL */
} data_file;

static hs_status read_header(const hs_file *file, header *out, hs_error *err)
{
    *out = (header){0};
    return hs_file_read(file, 0, HS_MIN(file->size, sizeof *out), out, err);
}

static hs_status open_container(const hs_file *file, uint64_t flatbuffer_end, uint64_t segment_base,
                                hs_zone *zone, hs_pte_container *out, hs_error *err)
{
    hs_pte_extent flatbuffer;

    out->whole = (hs_pte_extent){.file = file, .offset = 0, .size = file->size};
    if (hs_pte_part(&out->whole, 0, flatbuffer_end, &flatbuffer, err) != HS_OK)
        return hs_error_prefix(err, "its header");
    /* Padding before an empty segment may not have been written. */
    segment_base = HS_MIN(segment_base, file->size);
    out->segment_bytes =
        (hs_pte_extent){.file = file, .offset = segment_base, .size = file->size - segment_base};
    HS_TRY(hs_pte_read(&flatbuffer, zone, &out->buffer, err));
    out->root = hs_fb_root(&out->buffer);
    HS_TRY(hs_fb_check(&out->buffer, err));

    const uint64_t version = hs_fb_uint(out->root, PTE_PROGRAM_VERSION, 4);

    if (version != 0)
        return hs_fail(err, HS_UNSUPPORTED, "its schema has version %" PRIu64 ", and only 0 is supported",
                       version);
    return HS_OK;
}

static hs_status find_segment(const hs_pte_container *in, uint64_t index, hs_pte_extent *out, hs_error *err)
{
    const hs_fb segment = hs_fb_table_at(in->segments, index);
    const uint64_t size = hs_fb_uint(segment, PTE_SEGMENT_SIZE, 8);
    const uint64_t offset = size > 0 ? hs_fb_uint(segment, PTE_SEGMENT_OFFSET, 8) : 0;

    HS_TRY(hs_fb_check(&in->buffer, err));
    if (!hs_fb_is_present(segment))
        return hs_fail(err, HS_INVALID, "there is no segment %" PRIu64, index);
    if (hs_pte_part(&in->segment_bytes, offset, size, out, err) != HS_OK)
        return hs_error_prefix(err, "segment %" PRIu64, index);
    return HS_OK;
}

/* So that a file that is still being copied is refused, whichever method is asked for. */
static hs_status list_segments(hs_pte_container *in, int segments_slot, int named_slot, hs_error *err)
{
    hs_pte_extent unused;

    in->segments = hs_fb_tables(in->root, segments_slot);
    in->named_data = hs_fb_tables(in->root, named_slot);
    for (size_t i = 0; i < in->segments.count; i++)
        HS_TRY(find_segment(in, i, &unused, err));
    return hs_fb_check(&in->buffer, err);
}

hs_status hs_pte_program_open(const hs_file *file, hs_pte_program *out, hs_error *err)
{
    header head;

    *out = (hs_pte_program){.file = file};
    HS_TRY(read_header(file, &head, err));

    /* Without a header it is all flatbuffer. */
    const bool has_header = memcmp(head.magic, "eh00", sizeof head.magic) == 0;

    HS_TRY(open_container(file, has_header ? head.fields[0] : file->size,
                          has_header && head.fields[1] > 0 ? head.fields[1] : file->size, &out->zone,
                          &out->own, err));
    return list_segments(&out->own, PTE_PROGRAM_SEGMENTS, PTE_PROGRAM_NAMED_DATA, err);
}

void hs_pte_program_close(hs_pte_program *program)
{
    for (int i = 0; i < program->data_file_count; i++)
        if (program->data_files[i].file.fd >= 0)
            hs_file_close(&program->data_files[i].file);
    hs_zone_free(&program->zone);
}

/* Data that is found by number */

static hs_status find_part(const hs_pte_container *in, hs_fb parts, size_t index, hs_pte_extent *out,
                           hs_error *err)
{
    const hs_fb_vector offsets = hs_fb_numbers(parts, PTE_PARTS_OFFSETS, 8);
    const uint64_t offset = hs_fb_uint_at(offsets, index);

    if (index >= offsets.count)
        return hs_fail(err, HS_INVALID, "its data is entry %zu of a list of %zu", index, offsets.count);
    HS_TRY(find_segment(in, hs_fb_uint(parts, PTE_PARTS_SEGMENT, 4), out, err));
    return hs_pte_part(out, offset, out->size - HS_MIN(offset, out->size), out, err);
}

static hs_status find_inline(const hs_pte_container *in, int slot, size_t index, hs_pte_extent *out,
                             hs_error *err)
{
    const hs_fb_vector buffers = hs_fb_tables(in->root, slot);

    if (index >= buffers.count)
        return hs_fail(err, HS_INVALID, "its data is entry %zu of a list of %zu", index, buffers.count);
    *out = hs_pte_vector_extent(&in->whole, hs_fb_numbers(hs_fb_table_at(buffers, index), PTE_PAYLOAD, 1));
    return HS_OK;
}

hs_status hs_pte_find_constant(const hs_pte_program *program, size_t index, hs_pte_extent *out, hs_error *err)
{
    const hs_fb parts = hs_fb_table(program->own.root, PTE_PROGRAM_CONSTANTS);

    if (hs_fb_numbers(parts, PTE_PARTS_OFFSETS, 8).count > 0)
        return find_part(&program->own, parts, index, out, err);
    return find_inline(&program->own, PTE_PROGRAM_CONSTANT_BUFFERS, index, out, err);
}

hs_status hs_pte_find_initial_state(const hs_pte_program *program, uint64_t segment, size_t index,
                                    hs_pte_extent *out, hs_error *err)
{
    const hs_fb_vector lists = hs_fb_tables(program->own.root, PTE_PROGRAM_INITIAL_STATES);

    return find_part(&program->own, hs_fb_table_at(lists, segment), index, out, err);
}

hs_status hs_pte_find_blob(const hs_pte_program *program, hs_fb delegate, hs_pte_extent *out, hs_error *err)
{
    const hs_fb reference = hs_fb_table(delegate, PTE_DELEGATE_BLOB);
    const size_t index = hs_fb_uint(reference, PTE_BLOB_INDEX, 4);

    if (hs_fb_uint(reference, PTE_BLOB_IS_SEGMENT, 1))
        return find_segment(&program->own, index, out, err);
    return find_inline(&program->own, PTE_PROGRAM_BLOBS, index, out, err);
}

/* The files beside it */

static hs_status open_data_file(hs_pte_program *program, data_file *data, hs_error *err)
{
    header head;

    HS_TRY(hs_file_open_beside(program->file, data->name, &data->file, err));
    HS_TRY(read_header(&data->file, &head, err));
    if (memcmp(head.identifier, "FT01", sizeof head.identifier) != 0 ||
        memcmp(head.magic, "FH01", sizeof head.magic) != 0)
        return hs_fail(err, HS_INVALID, "it is not an ExecuTorch data file");

    const uint64_t end = head.fields[0] + HS_MIN(head.fields[1], UINT64_MAX - head.fields[0]);

    HS_TRY(open_container(&data->file, end, head.fields[2], &program->zone, &data->container, err));
    return list_segments(&data->container, PTD_SEGMENTS, PTD_NAMED_DATA, err);
}

static size_t stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot ? (size_t)(dot - name) : strlen(name);
}

static bool has_extension(const char *name, const char *extension)
{
    return strcasecmp(name + stem_length(name), extension) == 0;
}

static bool have_one_stem(const char *a, const char *b)
{
    return stem_length(a) == stem_length(b) && memcmp(a, b, stem_length(a)) == 0;
}

static int is_program_or_data(const struct dirent *entry)
{
    return entry->d_name[0] != '.' &&
           (has_extension(entry->d_name, ".ptd") || has_extension(entry->d_name, ".pte"));
}

typedef struct listing {
    const char *folder, *own_name;
    struct dirent **entries;
    int count;
} listing;

/* The other program that has this file's name, or NULL. */
static const char *find_owner(const listing *in, const char *name)
{
    for (int i = 0; i < in->count && !have_one_stem(name, in->own_name); i++)
        if (has_extension(in->entries[i]->d_name, ".pte") && have_one_stem(in->entries[i]->d_name, name))
            return in->entries[i]->d_name;
    return NULL;
}

/* Being one file is not enough: a cache keeps one copy of programs that differ only in their weights. */
static bool is_link_to(const char *path, const char *folder, const char *name)
{
    char real[PATH_MAX], real_folder[PATH_MAX];

    if (!realpath(path, real) || !realpath(folder, real_folder))
        return false;

    char *slash = strrchr(real, '/');

    *slash = '\0';
    return strcmp(real, real_folder) == 0 && strcmp(slash + 1, name) == 0;
}

/* A file that cannot be read may be another program's, so that is not yet an error. */
static bool add_data_file(hs_pte_program *program, const listing *in, const char *name)
{
    data_file *data = &program->data_files[program->data_file_count++];
    const char *owner = find_owner(in, name);
    hs_error fault;

    *data = (data_file){.name = hs_zone_copy(&program->zone, name, strlen(name)),
                        .file.fd = -1,
                        .is_namesake = have_one_stem(name, in->own_name)};
    if (owner && !is_link_to(program->file->path, in->folder, owner))
        hs_error_set(
            &fault, HS_INVALID,
            "it belongs to %s, so put this program's own weights in %.*s.ptd, or make that a link if "
            "the two share them",
            owner, (int)stem_length(in->own_name), in->own_name);
    else if (!data->name || open_data_file(program, data, &fault) == HS_OK)
        return data->name != NULL;
    if (data->name && fault.status != HS_NO_MEMORY)
        data->fault = hs_zone_printf(&program->zone, "%s: %s", name, fault.message);
    return data->fault != NULL;
}

/* Its coming would change where the weights are found. */
static bool watch_namesake(hs_pte_program *program)
{
    const hs_file *file = program->file;
    const char *path = hs_zone_printf(&program->zone, "%.*s.ptd", (int)stem_length(file->path), file->path);

    if (path && file->observer.will_read)
        file->observer.will_read(file->observer.context, path);
    return path != NULL;
}

static hs_status look_beside(hs_pte_program *program, hs_error *err)
{
    const char *path = program->file->path, *slash = strrchr(path, '/');
    listing in = {.own_name = slash ? slash + 1 : path};

    in.folder = hs_zone_printf(&program->zone, "%.*s.", (int)(in.own_name - path), path);
    if (!in.folder || !watch_namesake(program))
        return hs_out_of_memory(err);
    program->has_looked_beside = true;
    in.count = scandir(in.folder, &in.entries, is_program_or_data, alphasort);
    if (in.count < 0 && errno == ENOMEM)
        return hs_out_of_memory(err);
    if (in.count < 0)
        return hs_fail(err, HS_IO, "cannot list the model's folder to find its .ptd files: %m");
    program->data_files = hs_zone_new(&program->zone, data_file, (size_t)in.count);

    bool has_memory = program->data_files != NULL;

    for (int i = 0; has_memory && i < in.count; i++)
        if (has_extension(in.entries[i]->d_name, ".ptd"))
            has_memory = add_data_file(program, &in, in.entries[i]->d_name);
    for (int i = 0; i < in.count; i++)
        free(in.entries[i]);
    free(in.entries);
    return has_memory ? HS_OK : hs_out_of_memory(err);
}

/* Data that is found by key */

static hs_fb find_entry(const hs_pte_container *in, hs_fb_text key)
{
    for (size_t i = 0; i < in->named_data.count; i++) {
        const hs_fb entry = hs_fb_table_at(in->named_data, i);

        if (hs_fb_text_equal(hs_fb_string(entry, PTE_NAMED_KEY), key))
            return entry;
    }
    return (hs_fb){0};
}

static bool holds(const data_file *data, hs_fb_text key)
{
    return !data->fault && hs_fb_is_present(find_entry(&data->container, key));
}

static hs_status read_entry(const data_file *data, hs_fb_text key, hs_pte_extent *out, hs_fb *out_layout,
                            hs_error *err)
{
    const hs_fb entry = find_entry(&data->container, key);

    *out_layout = hs_fb_table(entry, PTE_NAMED_LAYOUT);
    if (find_segment(&data->container, hs_fb_uint(entry, PTE_NAMED_SEGMENT, 4), out, err) != HS_OK)
        return hs_error_prefix(err, "%s", data->name);
    return HS_OK;
}

static hs_status check_agreement(const data_file *first, const data_file *second, hs_fb_text key,
                                 hs_error *err)
{
    char ours[1 << 13], theirs[sizeof ours];
    hs_pte_extent a, b;
    hs_fb layout;

    HS_TRY(read_entry(first, key, &a, &layout, err));
    HS_TRY(read_entry(second, key, &b, &layout, err));

    bool is_same = a.size == b.size;

    for (size_t done = 0; is_same && done < a.size; done += sizeof ours) {
        const size_t bytes = HS_MIN(a.size - done, sizeof ours);

        HS_TRY(hs_file_read(a.file, a.offset + done, bytes, ours, err));
        HS_TRY(hs_file_read(b.file, b.offset + done, bytes, theirs, err));
        is_same = memcmp(ours, theirs, bytes) == 0;
    }
    if (is_same)
        return HS_OK;
    return hs_fail(err, HS_INVALID,
                   "%s and %s differ on it: give the right one the program's name, or remove the other",
                   first->name, second->name);
}

static hs_status refuse_missing(const hs_pte_program *program, hs_error *err)
{
    hs_error_set(
        err, HS_INVALID, "%s",
        program->data_file_count > 0
            ? "no .ptd file that the program may use holds it"
            : "it is kept outside the program: put the .ptd file that was exported with it beside it");
    for (int i = 0; i < program->data_file_count; i++) {
        const data_file *data = &program->data_files[i];

        if (data->fault)
            hs_error_append(err, "; %s", data->fault);
    }
    return HS_INVALID;
}

/* Keys such as "linear.weight" recur among the programs of a folder. So the program's namesake decides, and
 * failing that all the files that hold the key must agree. Gives NULL if none does. */
static hs_status choose_data_file(const hs_pte_program *program, hs_fb_text key, const data_file **out,
                                  hs_error *err)
{
    const data_file *files = program->data_files, *end = files + program->data_file_count;

    *out = NULL;
    for (const data_file *data = files; data < end; data++) {
        if (!data->is_namesake)
            continue;
        if (data->fault)
            return hs_fail(err, HS_INVALID, "%s", data->fault);
        if (holds(data, key) || data->container.buffer.is_damaged) {
            *out = data;
            return HS_OK;
        }
    }
    for (const data_file *data = files; data < end; data++) {
        if (!holds(data, key))
            continue;
        if (*out)
            HS_TRY(check_agreement(*out, data, key, err));
        else
            *out = data;
    }
    return HS_OK;
}

static hs_status find_named(hs_pte_program *program, hs_fb_text key, hs_pte_extent *out, hs_fb *out_layout,
                            hs_error *err)
{
    const hs_fb entry = find_entry(&program->own, key);
    const data_file *data;

    *out_layout = (hs_fb){0};
    if (hs_fb_is_present(entry))
        return find_segment(&program->own, hs_fb_uint(entry, PTE_NAMED_SEGMENT, 4), out, err);
    if (!program->has_looked_beside)
        HS_TRY(look_beside(program, err));
    HS_TRY(choose_data_file(program, key, &data, err));
    if (!data)
        return refuse_missing(program, err);
    return read_entry(data, key, out, out_layout, err);
}

hs_status hs_pte_find_named(hs_pte_program *program, hs_fb_text key, hs_pte_extent *out, hs_fb *out_layout,
                            hs_error *err)
{
    const hs_status status = find_named(program, key, out, out_layout, err);

    if (status != HS_OK)
        hs_error_prefix(err, "weight \"%.*s\"", HS_FB_TEXT(key));
    return status;
}
