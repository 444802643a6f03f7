#include "engine/import/readers/safetensors.h"

#include <stdlib.h>
#include <string.h>

#include "engine/import/readers/json.h"
#include "hotshape/huggingface.h"

enum {
    SIZE_BYTES = sizeof(uint64_t)
};

bool hs_is_safetensors(const char *head, size_t size)
{
    return size > SIZE_BYTES && memcmp(head + 4, "\0\0\0\0{", 5) == 0;
}

static hs_dtype float_type_named(const char *name)
{
    static const char *const names[HS_DTYPE_COUNT] = {
        [HS_F16] = "F16", [HS_BF16] = "BF16", [HS_F32] = "F32", [HS_F64] = "F64"};

    for (hs_dtype dtype = HS_F16; dtype < HS_DTYPE_COUNT; dtype++)
        if (strcmp(name, names[dtype]) == 0)
            return dtype;
    return HS_NO_DTYPE;
}

static bool read_counts(const hs_embedded_json *list, int most, int64_t *out)
{
    if (!list || list->kind != HS_EMBEDDED_JSON_ARRAY || list->count > most)
        return false;
    for (const hs_embedded_json *item = list->first; item; item = item->next)
        if (!hs_embedded_json_count(item, out++))
            return false;
    return true;
}

static hs_status read_entry(const hs_embedded_json *entry, const hs_file *file, size_t data_start,
                            hs_safetensor *out, hs_error *err)
{
    const hs_embedded_json *dtype = hs_embedded_json_member(entry, "dtype");
    const hs_embedded_json *shape = hs_embedded_json_member(entry, "shape");
    int64_t range[2] = {0, -1};

    *out = (hs_safetensor){.name = entry->key, .file = file};
    if (!dtype || dtype->kind != HS_EMBEDDED_JSON_STRING)
        return hs_fail(err, HS_INVALID, "it has no \"dtype\"");
    if (!read_counts(shape, HS_MAX_RANK, out->shape.dims))
        return hs_fail(err, HS_INVALID, "its \"shape\" is not a list of at most %d sizes", HS_MAX_RANK);
    if (!read_counts(hs_embedded_json_member(entry, "data_offsets"), 2, range) || range[1] < range[0])
        return hs_fail(err, HS_INVALID, "its \"data_offsets\" are not a start and an end");
    if ((uint64_t)range[1] > file->size - data_start)
        return hs_fail(err, HS_INVALID,
                       "it ends after the file does, which may be a download that was cut short");
    out->dtype_name = dtype->text;
    out->dtype = float_type_named(dtype->text);
    out->shape.rank = shape->count;
    out->offset = data_start + (size_t)range[0];
    out->bytes = (size_t)(range[1] - range[0]);

    size_t needed = out->bytes;

    if (out->dtype)
        HS_TRY(hs_shape_bytes(&out->shape, out->dtype, &needed, err));
    if (needed != out->bytes)
        return hs_fail(err, HS_INVALID, "it has %zu bytes, but %s %s needs %zu", out->bytes, out->dtype_name,
                       hs_shape_text(&out->shape).text, needed);
    return HS_OK;
}

typedef struct header {
    const hs_embedded_json *root;
    size_t data_start;
} header;

static hs_status read_header(const hs_file *file, hs_zone *zone, size_t *total_bytes, header *out,
                             hs_error *err)
{
    char head[SIZE_BYTES + 1];
    const size_t head_size = HS_MIN(file->size, sizeof head);
    uint64_t size;

    HS_TRY(hs_file_read(file, 0, head_size, head, err));
    if (!hs_is_safetensors(head, head_size))
        return hs_fail(err, HS_INVALID, "it is not a safetensors file, or is damaged: it has no header");
    memcpy(&size, head, sizeof size);
    if (size > file->size - SIZE_BYTES)
        return hs_fail(err, HS_INVALID,
                       "its header ends after the file does, which may be a download that was cut short");
    *total_bytes += size;
    if (*total_bytes > HS_SAFETENSORS_MOST_HEADER_BYTES)
        return hs_fail(err, HS_TOO_LARGE, "the headers have more than the limit of %d bytes",
                       HS_SAFETENSORS_MOST_HEADER_BYTES);
    out->data_start = SIZE_BYTES + size;
    if (hs_embedded_json_read_object(file, SIZE_BYTES, size, zone, &out->root, err) != HS_OK)
        return hs_error_prefix(err, "its header");
    return HS_OK;
}

static int by_place(const void *first, const void *second)
{
    const hs_safetensor *a = first, *b = second;

    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static int by_name(const void *first, const void *second)
{
    return strcmp(((const hs_safetensor *)first)->name, ((const hs_safetensor *)second)->name);
}

/* The format forbids overlaps. With them, a small file could stand for any amount of memory. */
static hs_status add_tensors(const hs_file *file, const header *from, hs_safetensors_catalog *catalog,
                             hs_error *err)
{
    hs_safetensor *added = catalog->tensors + catalog->count;
    size_t count = 0;

    for (const hs_embedded_json *entry = from->root->first; entry; entry = entry->next)
        if (strcmp(entry->key, "__metadata__") != 0 &&
            read_entry(entry, file, from->data_start, &added[count++], err) != HS_OK)
            return hs_error_prefix(err, "tensor \"%.200s\"", entry->key);
    qsort(added, count, sizeof *added, by_place);
    for (size_t i = 1; i < count; i++)
        if (added[i].offset < added[i - 1].offset + added[i - 1].bytes)
            return hs_fail(err, HS_INVALID, "tensors \"%.200s\" and \"%.200s\" overlap", added[i - 1].name,
                           added[i].name);
    catalog->count += count;
    return HS_OK;
}

hs_status hs_safetensors_list(const hs_file *files, size_t count, hs_zone *zone, hs_safetensors_catalog *out,
                              size_t *out_culprit, hs_error *err)
{
    header *headers = hs_zone_new(zone, header, count);
    size_t entries = 0, header_bytes = 0;

    *out_culprit = count;
    if (!headers)
        return hs_out_of_memory(err);
    for (*out_culprit = 0; *out_culprit < count; ++*out_culprit) {
        HS_TRY(read_header(&files[*out_culprit], zone, &header_bytes, &headers[*out_culprit], err));
        entries += (size_t)headers[*out_culprit].root->count;
    }
    *out = (hs_safetensors_catalog){.tensors = hs_zone_new(zone, hs_safetensor, entries)};
    if (!out->tensors)
        return hs_out_of_memory(err);
    for (*out_culprit = 0; *out_culprit < count; ++*out_culprit)
        HS_TRY(add_tensors(&files[*out_culprit], &headers[*out_culprit], out, err));
    qsort(out->tensors, out->count, sizeof *out->tensors, by_name);
    for (size_t i = 1; i < out->count; i++)
        if (by_name(&out->tensors[i - 1], &out->tensors[i]) == 0)
            return hs_fail(err, HS_INVALID, "tensor \"%.200s\" is there twice", out->tensors[i].name);
    return HS_OK;
}

const hs_safetensor *hs_safetensors_find(const hs_safetensors_catalog *catalog, const char *name)
{
    return bsearch(&(hs_safetensor){.name = name}, catalog->tensors, catalog->count, sizeof *catalog->tensors,
                   by_name);
}

hs_status hs_safetensor_check(const hs_safetensor *tensor, const hs_shape *shape, hs_error *err)
{
    if (!tensor->dtype)
        return hs_fail(err, HS_UNSUPPORTED,
                       "tensor \"%s\" is %.20s, and only F32, F16, BF16 and F64 are read", tensor->name,
                       tensor->dtype_name);
    if (!hs_shape_equal(&tensor->shape, shape))
        return hs_fail(err, HS_INVALID, "tensor \"%s\" has shape %s, but config.json needs %s", tensor->name,
                       hs_shape_text(&tensor->shape).text, hs_shape_text(shape).text);
    return HS_OK;
}

hs_status hs_safetensor_read(const hs_safetensor *tensor, float *out, hs_error *err)
{
    if (tensor->dtype == HS_F32)
        return hs_file_read(tensor->file, tensor->offset, tensor->bytes, out, err);

    double piece[4096];

    for (size_t done = 0; done < tensor->bytes; done += sizeof piece) {
        const size_t bytes = HS_MIN(tensor->bytes - done, sizeof piece);
        const size_t count = bytes / hs_dtype_size(tensor->dtype);

        HS_TRY(hs_file_read(tensor->file, tensor->offset + done, bytes, piece, err));
        for (size_t i = 0; i < count; i++)
            *out++ = (float)hs_load_real(tensor->dtype, piece, i);
    }
    return HS_OK;
}

static hs_status read_floats(const hs_file *file, hs_zone *zone, const char *name, const hs_shape *shape,
                             float *out, hs_error *err)
{
    hs_safetensors_catalog catalog;
    size_t culprit;

    HS_TRY(hs_safetensors_list(file, 1, zone, &catalog, &culprit, err));

    const hs_safetensor *tensor = hs_safetensors_find(&catalog, name);

    if (!tensor)
        return hs_fail(err, HS_NOT_FOUND, "there is no tensor \"%s\"", name);
    HS_TRY(hs_safetensor_check(tensor, shape, err));
    return hs_safetensor_read(tensor, out, err);
}

hs_status hs_safetensors_read_floats(const char *path, const char *name, const hs_shape *shape, float *out,
                                     hs_error *err)
{
    hs_file file;
    hs_zone zone = {0};

    HS_TRY(hs_file_open(path, &file, err));

    const hs_status status = read_floats(&file, &zone, name, shape, out, err);

    hs_zone_free(&zone);
    hs_file_close(&file);
    return status;
}
