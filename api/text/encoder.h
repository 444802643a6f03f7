/* encoder.h - what the encoders of results about texts share. Each function appends JSON.
 *
 * Threads: any thread. */
#ifndef HS_API_TEXT_ENCODER_H
#define HS_API_TEXT_ENCODER_H

#include "api/codec.h"

/* Writes a string. Bytes that are not UTF-8 become U+FFFD. */
void hs_write_utf8(hs_buffer *out, hs_utf8 text);
void hs_write_float(hs_buffer *out, const hs_result *result, float value);
/* Writes one input's vector, as a list of numbers or in base64. */
void hs_write_vector(hs_buffer *out, const hs_result *result, size_t input);
/* Writes one input's labels, best first, as [{"label": ..., "score": ...}]. */
void hs_write_labels(hs_buffer *out, const hs_result *result, size_t input);

typedef void hs_input_writer(hs_buffer *out, const hs_result *result, size_t input);

/* Writes a list with an item for each input. */
void hs_write_each(hs_buffer *out, const hs_result *result, hs_input_writer *write);
/* Writes a list with an item for each of the inputs that have the best scores, best first. */
void hs_write_ranked(hs_buffer *out, const hs_result *result, hs_input_writer *write);
/* Writes one passage's place as {"index": ..., "score": ...}, with its "text" if that is wanted. */
hs_input_writer hs_write_passage;

#endif
