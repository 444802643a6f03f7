#include "daemon/repository/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/base/text.h"
#include "daemon/system/files.h"

/* A file is the magic, a version in two bytes, the header's length, the header, and the elements. The header
 * is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
static const char magic[6] = "\x93NUMPY";

static const char *const type_codes[HS_DTYPE_COUNT] = {
    [HS_BOOL] = "b1", [HS_U8] = "u1",  [HS_U16] = "u2", [HS_U32] = "u4", [HS_U64] = "u8",
    [HS_I8] = "i1",   [HS_I16] = "i2", [HS_I32] = "i4", [HS_I64] = "i8", [HS_F16] = "f2",
    [HS_BF16] = "V2", [HS_F32] = "f4", [HS_F64] = "f8",
};

enum {
    LENGTH_AT = sizeof magic + 2,
    LAST_CODE_POINT = 0x10ffff,
    MAX_HEADER_BYTES = 1 << 14,
    WRITTEN_DATA_AT = 320, /* a multiple of 64, as NumPy likes, with room for any shape */
};

struct layout {
    hs_dtype dtype;
    hs_shape shape;
    bool big_endian, fortran_order;
    size_t characters; /* of each string, in UTF-32 and filled with zeros; 0 for numbers */
};

static const char *skip(const char *at, const char *characters)
{
    return at + strspn(at, characters);
}

/* What follows the key, or "" if it is absent. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);

    return at ? skip(skip(at + strlen(key), "'\""), " :") : "";
}

static hs_status parse_type(const char *text, struct layout *layout, hs_error *err)
{
    const char *descr = skip(text, "'\""), *code = skip(descr, "<>|=");
    size_t length = strcspn(code, "'\"");
    const char *digits = code + (*code == 'U');
    int64_t characters;

    layout->big_endian = *descr == '>';
    if (*code == 'U' && hs_scan_decimal(&digits, &characters) && characters > 0 && characters <= INT32_MAX) {
        layout->dtype = HS_I64;
        layout->characters = (size_t)characters;
        return HS_OK;
    }
    for (layout->dtype = HS_BOOL; layout->dtype < HS_DTYPE_COUNT; layout->dtype++)
        if (length == 2 && strncmp(code, type_codes[layout->dtype], length) == 0)
            return HS_OK;
    return hs_fail(err, HS_UNSUPPORTED,
                   "its type \"%.*s\" is not a bool, an integer or a float of up to 64 bits, or strings as "
                   "from astype(str)",
                   (int)length, code);
}

static hs_status parse_shape(const char *text, hs_shape *shape, hs_error *err)
{
    if (*text++ != '(')
        return hs_fail(err, HS_INVALID, "its header has no shape");
    /* Python 2 wrote an L after each size. */
    for (text = skip(text, " "); *text != ')'; text = skip(text, "L, ")) {
        if (shape->rank == HS_MAX_RANK)
            return hs_fail(err, HS_INVALID, "its rank is over the limit of %d", HS_MAX_RANK);
        if (!hs_scan_decimal(&text, &shape->dims[shape->rank++]))
            return hs_fail(err, HS_INVALID, "the shape in its header is damaged");
    }
    return HS_OK;
}

static hs_status parse_header(const char *bytes, size_t length, struct layout *layout, size_t *out_data_at,
                              hs_error *err)
{
    char header[MAX_HEADER_BYTES];
    uint32_t header_length = 0;

    if (length < LENGTH_AT + sizeof header_length || memcmp(bytes, magic, sizeof magic) != 0)
        return hs_fail(err, HS_INVALID, "it is not a .npy file; write one with numpy.save");

    int version = (unsigned char)bytes[sizeof magic];
    size_t header_at = LENGTH_AT + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));

    if (version < 1 || version > 3)
        return hs_fail(err, HS_UNSUPPORTED, "its .npy version is %d; 1, 2 and 3 can be read", version);
    memcpy(&header_length, bytes + LENGTH_AT, header_at - LENGTH_AT);
    if (header_length > length - header_at || header_length >= sizeof header)
        return hs_fail(err, HS_INVALID, "its header is cut short or too long");
    memcpy(header, bytes + header_at, header_length);
    header[header_length] = '\0';
    *out_data_at = header_at + header_length;
    layout->fortran_order = *value_of(header, "fortran_order") == 'T';
    HS_TRY(parse_type(value_of(header, "descr"), layout, err));
    return parse_shape(value_of(header, "shape"), &layout->shape, err);
}

/* Where a row-major index is when the first axis changes fastest. */
static size_t fortran_index(const hs_shape *shape, size_t index)
{
    size_t result = 0;

    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        size_t dim = (size_t)shape->dims[axis];

        result = result * dim + index % dim;
        index /= dim;
    }
    return result;
}

static void copy_elements(const struct layout *layout, const char *source, char *out)
{
    size_t size = hs_dtype_size(layout->dtype), count = hs_shape_count(&layout->shape);

    for (size_t i = 0; i < count; i++, out += size) {
        const char *element = source + size * (layout->fortran_order ? fortran_index(&layout->shape, i) : i);

        for (size_t byte = 0; byte < size; byte++)
            out[byte] = element[layout->big_endian ? size - 1 - byte : byte];
        if (layout->dtype == HS_BOOL)
            *out = *out != 0;
    }
}

/* `text` has room for the string as UTF-8. */
static hs_status number_string(const struct layout *layout, const char *source, char *text, hs_strings *table,
                               int64_t *out, hs_error *err)
{
    char *end = text;

    for (size_t i = 0; i < layout->characters; i++) {
        uint32_t code;

        memcpy(&code, source + i * sizeof code, sizeof code);
        code = layout->big_endian ? __builtin_bswap32(code) : code;
        if (code > LAST_CODE_POINT)
            return hs_fail(err, HS_INVALID, "a string holds %#x, which is no character", code);
        end = hs_utf8_put(code, end);
    }
    while (end > text && !end[-1])
        end--;
    return hs_strings_add(table, (hs_string){text, (size_t)(end - text)}, out, err);
}

static hs_status number_strings(const struct layout *layout, const char *source, hs_strings *table,
                                int64_t *out, hs_error *err)
{
    const size_t size = layout->characters * sizeof(uint32_t), count = hs_shape_count(&layout->shape);
    char *text = malloc(count > 0 ? size : 1);
    hs_status status = text ? HS_OK : hs_out_of_memory(err);

    for (size_t i = 0; i < count && status == HS_OK; i++)
        status = number_string(layout,
                               source + size * (layout->fortran_order ? fortran_index(&layout->shape, i) : i),
                               text, table, &out[i], err);
    free(text);
    return status;
}

hs_status hs_npy_parse(const char *bytes, size_t length, hs_strings *strings, hs_tensor_list *list, int index,
                       hs_error *err)
{
    struct layout layout = {0};
    size_t data_at, data_bytes;

    HS_TRY(parse_header(bytes, length, &layout, &data_at, err));
    HS_TRY(hs_shape_bytes(&layout.shape, layout.dtype, &data_bytes, err));
    if (!strings != !layout.characters)
        return hs_fail(err, HS_INVALID, "it holds %s, but the input takes %s; convert it with numpy's astype",
                       strings ? "numbers" : "strings", strings ? "strings" : "numbers");
    if (strings && __builtin_mul_overflow(hs_shape_count(&layout.shape), layout.characters * sizeof(uint32_t),
                                          &data_bytes))
        return hs_fail(err, HS_INVALID, "its size overflows");
    if (data_bytes != length - data_at)
        return hs_fail(err, HS_INVALID, "%s %s takes %zu bytes, but the file has %zu after its header",
                       strings ? "BYTES" : hs_dtype_name(layout.dtype), hs_shape_text(&layout.shape).text,
                       data_bytes, length - data_at);
    list->tensors[index] = (hs_tensor){.dtype = layout.dtype, .shape = layout.shape};
    HS_TRY(hs_tensor_list_allocate(list, index, err));
    if (strings)
        return number_strings(&layout, bytes + data_at, strings, list->tensors[index].data, err);
    copy_elements(&layout, bytes + data_at, list->tensors[index].data);
    return HS_OK;
}

hs_status hs_npy_read_input(const char *path, const hs_served_signature *signature, hs_tensor_list *list,
                            int index, hs_error *err)
{
    const hs_served_port *input = &signature->inputs[index];
    hs_buffer file = {0};
    hs_status status = hs_read_whole_file(path, SIZE_MAX, &file, err);

    if (status == HS_OK)
        status = hs_npy_parse(file.data, file.length, input->is_text ? signature->strings : NULL, list, index,
                              err);
    hs_buffer_free(&file);
    if (status == HS_OK && list->tensors[index].dtype != input->dtype)
        return hs_fail(err, HS_INVALID,
                       "it holds %s, but input \"%s\" takes %s; convert it with numpy's astype",
                       hs_dtype_name(list->tensors[index].dtype), input->name, hs_dtype_name(input->dtype));
    return status;
}

static void write_header(FILE *file, const char *type, const hs_tensor *tensor)
{
    const uint16_t length = WRITTEN_DATA_AT - LENGTH_AT - sizeof(uint16_t);

    fwrite(magic, 1, sizeof magic, file);
    fwrite("\1\0", 1, 2, file);
    fwrite(&length, sizeof length, 1, file);

    int written = fprintf(file, "{'descr': '<%s', 'fortran_order': False, 'shape': (", type);

    for (int axis = 0; axis < tensor->shape.rank; axis++)
        written += fprintf(file, "%" PRId64 ",", tensor->shape.dims[axis]);
    fprintf(file, "%-*s\n", length - written - 1, ")}");
}

static hs_status measure_strings(const hs_tensor *tensor, const hs_strings *table, size_t *longest,
                                 hs_error *err)
{
    for (size_t i = 0; i < hs_shape_count(&tensor->shape); i++) {
        const hs_string string = hs_strings_at(table, hs_load_int(tensor->dtype, tensor->data, i));

        HS_TRY(hs_utf8_check(string.bytes, string.length, err));
        *longest = HS_MAX(*longest, hs_utf8_count(string.bytes, string.length));
    }
    return HS_OK;
}

static void write_strings(FILE *file, const hs_tensor *tensor, const hs_strings *table, size_t characters)
{
    char type[sizeof "U18446744073709551615"];

    snprintf(type, sizeof type, "U%zu", characters);
    write_header(file, type, tensor);
    for (size_t i = 0; i < hs_shape_count(&tensor->shape); i++) {
        const hs_string string = hs_strings_at(table, hs_load_int(tensor->dtype, tensor->data, i));
        const char *at = string.bytes;

        for (size_t k = 0; k < characters; k++)
            fwrite(&(uint32_t){at < string.bytes + string.length ? hs_utf8_next(&at) : 0}, sizeof(uint32_t),
                   1, file);
    }
}

hs_status hs_npy_write(const char *path, const hs_tensor *tensor, const hs_strings *strings, hs_error *err)
{
    size_t characters = 1;

    if (strings)
        HS_TRY(measure_strings(tensor, strings, &characters, err));

    FILE *file = fopen(path, "wbe");

    if (!file)
        return hs_fail_errno(err);
    if (strings) {
        write_strings(file, tensor, strings, characters);
    } else {
        write_header(file, type_codes[tensor->dtype], tensor);
        fwrite(tensor->data, 1, hs_tensor_bytes(tensor), file);
    }

    bool failed = ferror(file);

    return fclose(file) != 0 || failed ? hs_fail_errno(err) : HS_OK;
}
