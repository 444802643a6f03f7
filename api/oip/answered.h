/* answered.h - the outputs that a request is answered with, for the encoders of JSON and of gRPC.
 *
 * Threads: any thread. */
#ifndef HS_API_OIP_ANSWERED_H
#define HS_API_OIP_ANSWERED_H

#include "api/codec.h"

/* One output of the answer. */
typedef struct hs_answered {
    hs_wanted_output wanted;
    const char *name, *datatype;
    const hs_tensor *tensor;
    hs_shape shape; /* of the classes, if they are wanted */
    const hs_labels *labels;
    const hs_strings *strings; /* NULL unless it holds strings */
} hs_answered;

int hs_answered_count(const hs_result *result);
hs_answered hs_answered_at(const hs_result *result, int position);
/* Writes the data in any form but strings in JSON. */
void hs_answered_write(hs_buffer *out, const hs_answered *output, bool strict_json);
/* The size of the binary form. `scratch` is left as long as it was. */
size_t hs_answered_size(hs_buffer *scratch, const hs_answered *output);

/* Adds a binary output to the message. If it is large and the result's storage may be taken, it is attached
 * and not copied. The caller must then end with hs_answered_keep. */
void hs_answered_add(hs_message *message, const hs_result *result, const hs_answered *output);
/* Gives the message the storage of the outputs that are attached to it. */
void hs_answered_keep(hs_message *message, const hs_result *result);

#endif
