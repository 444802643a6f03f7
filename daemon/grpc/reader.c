#include "daemon/grpc/reader.h"

#include "hotshape/protobuf.h"

enum {
    ALIGNMENT = 16,
    LARGE_BYTES = 4 << 10,
    FILLER_KEY = 15 << 3 | HS_PB_BYTES, /* no request has a field 15 */
    MOST_FILLER_BYTES = ALIGNMENT + 1,
    LONGEST_VARINT = 10,
};

static hs_status begin_message(hs_grpc_reader *reader, hs_error *err)
{
    const uint8_t *prefix = reader->prefix;
    const hs_body_limits *budget = reader->budget;
    const size_t length =
                     (size_t)prefix[1] << 24 | (size_t)prefix[2] << 16 | (size_t)prefix[3] << 8 | prefix[4],
                 padded = length + length / LARGE_BYTES * MOST_FILLER_BYTES;
    const bool is_compressed = prefix[0] == 1,
               aligns = !is_compressed && length > LARGE_BYTES &&
                        padded <= HS_MIN(budget->max_body_bytes, budget->max_bytes_in_flight);

    if (prefix[0] > 1 || (is_compressed && reader->coding == HS_IDENTITY))
        return hs_fail(err, HS_INVALID, "a message begins with the flag %d, but %s", prefix[0],
                       is_compressed ? "the call has no grpc-encoding" : "that must be 0 or 1");
    if (length > reader->most_bytes)
        return hs_fail(err, HS_TOO_LARGE, "the message has %zu bytes, but this call takes at most %zu",
                       length, reader->most_bytes);
    reader->length = reader->left = length;
    reader->field_left = aligns ? 0 : SIZE_MAX;
    reader->head_length = 0;
    return hs_body_begin(&reader->message, reader->budget,
                         &(hs_framing){.content_length = aligns ? padded : length,
                                       .json_length = HS_ALL_JSON,
                                       .coding = is_compressed ? reader->coding : HS_IDENTITY},
                         err);
}

/* Returns how many bytes the varint has, or 0 if it is not whole. */
static size_t read_varint(const uint8_t *bytes, size_t length, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0; i < HS_MIN(length, LONGEST_VARINT); i++) {
        *out |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
        if (bytes[i] < 0x80)
            return i + 1;
    }
    return 0;
}

static hs_status append_filler(hs_grpc_reader *reader, hs_error *err)
{
    size_t length = -(reader->message.length + reader->head_length) % ALIGNMENT;

    length += length == 1 ? ALIGNMENT : 0;
    return hs_body_append(&reader->message, (const char[MOST_FILLER_BYTES]){FILLER_KEY, (char)(length - 2)},
                          length, err);
}

/* The fields of a request are all messages or strings. At any other, it stops aligning. */
static hs_status take_head_byte(hs_grpc_reader *reader, uint8_t byte, hs_error *err)
{
    uint64_t key, size = 0;

    reader->head[reader->head_length++] = byte;

    const size_t key_length = read_varint(reader->head, reader->head_length, &key);
    const bool is_odd = (reader->head[0] & 7) != HS_PB_BYTES || reader->head_length == sizeof reader->head,
               is_whole = !is_odd && key_length > 0 &&
                          read_varint(reader->head + key_length, reader->head_length - key_length, &size);

    if (!is_whole && !is_odd && reader->left > 0)
        return HS_OK;
    reader->field_left = is_whole && size <= reader->left ? size : SIZE_MAX;
    if (reader->field_left >= LARGE_BYTES && reader->field_left != SIZE_MAX)
        HS_TRY(append_filler(reader, err));
    HS_TRY(hs_body_append(&reader->message, (const char *)reader->head, reader->head_length, err));
    reader->head_length = 0;
    return HS_OK;
}

static hs_status take_piece(hs_grpc_reader *reader, hs_cursor *bytes, hs_error *err)
{
    const char *start = bytes->at;
    const size_t length =
        HS_MIN(HS_MIN((size_t)(bytes->end - start), reader->left), HS_MAX(reader->field_left, 1));

    bytes->at += length;
    reader->left -= length;
    if (reader->field_left == 0)
        return take_head_byte(reader, (uint8_t)*start, err);
    reader->field_left -= length;
    return hs_body_append(&reader->message, start, length, err);
}

hs_status hs_grpc_read(hs_grpc_reader *reader, hs_cursor *bytes, bool *out_is_whole, hs_error *err)
{
    *out_is_whole = false;
    while (reader->prefix_length < HS_GRPC_PREFIX_BYTES) {
        if (bytes->at == bytes->end)
            return HS_OK;
        reader->prefix[reader->prefix_length++] = (uint8_t)*bytes->at++;
        if (reader->prefix_length == HS_GRPC_PREFIX_BYTES)
            HS_TRY(begin_message(reader, err));
    }
    while (reader->left > 0 && bytes->at < bytes->end)
        HS_TRY(take_piece(reader, bytes, err));
    *out_is_whole = reader->left == 0;
    if (*out_is_whole)
        reader->prefix_length = 0;
    return HS_OK;
}
