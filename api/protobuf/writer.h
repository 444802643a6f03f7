/* writer.h - appends fields in Protocol Buffers' wire format. Any thread may call these. */
#ifndef HS_API_PROTOBUF_WRITER_H
#define HS_API_PROTOBUF_WRITER_H

#include "api/base/buffer.h"
#include "hotshape/protobuf.h"

void hs_pb_write_varint(hs_buffer *out, uint64_t value);
void hs_pb_write_key(hs_buffer *out, int number, hs_pb_wire wire);
void hs_pb_write_number(hs_buffer *out, int number, uint64_t value);
/* Writes all of a field but its `length` bytes, which the caller adds. */
void hs_pb_write_length(hs_buffer *out, int number, size_t length);
void hs_pb_write_bytes(hs_buffer *out, int number, const char *bytes, size_t length);
/* Bytes that are not UTF-8 become U+FFFD, since a client would refuse the whole message. */
void hs_pb_write_text(hs_buffer *out, int number, const char *text);

/* Begins a field whose length is not known yet. Give the result to hs_pb_end after the field's bytes. */
size_t hs_pb_begin(hs_buffer *out, int number);
void hs_pb_end(hs_buffer *out, size_t start);

#endif
