#include "api/oip/answered.h"

#include <stdlib.h>

#include "api/oip/bytes.h"
#include "api/oip/classification.h"

enum {
    LEAST_ATTACHED_BYTES = 16 << 10, /* copying less is quicker than sending it apart */
};

int hs_answered_count(const hs_result *result)
{
    return result->request->wanted_count ? result->request->wanted_count
                                         : result->model->signature->output_count;
}

hs_answered hs_answered_at(const hs_result *result, int position)
{
    const hs_request *request = result->request;
    const hs_model_metadata *model = result->model;
    const hs_wanted_output wanted = request->wanted_count
                                        ? request->wanted[position]
                                        : (hs_wanted_output){.index = position, .binary = request->binary};
    const hs_served_port *port = &model->signature->outputs[wanted.index];
    const hs_tensor *tensor = &result->outputs[wanted.index];

    return (hs_answered){.wanted = wanted,
                         .name = port->name,
                         .datatype = wanted.classes ? "BYTES" : hs_datatype_of(port),
                         .tensor = tensor,
                         .shape = wanted.classes
                                      ? hs_classes_shape(tensor, wanted.classes, model->max_batch_size > 0)
                                      : tensor->shape,
                         .labels = model->labels ? &model->labels[wanted.index] : NULL,
                         .strings = port->is_text ? &request->strings : NULL};
}

void hs_answered_write(hs_buffer *out, const hs_answered *output, bool strict_json)
{
    if (output->wanted.classes)
        hs_classes_write(out, output->tensor, &output->shape, output->labels, output->wanted.binary);
    else if (output->strings)
        hs_bytes_write(out, output->tensor, output->strings);
    else if (output->wanted.binary)
        hs_buffer_append(out, output->tensor->data, hs_tensor_bytes(output->tensor));
    else
        hs_write_elements(out, output->tensor, strict_json);
}

/* The size of classes is known only by writing them. */
size_t hs_answered_size(hs_buffer *scratch, const hs_answered *output)
{
    const size_t start = scratch->length;

    if (!output->wanted.classes)
        return output->strings ? hs_bytes_size(output->tensor, output->strings)
                               : hs_tensor_bytes(output->tensor);
    hs_answered_write(scratch, output, false);

    const size_t size = scratch->length - start;

    scratch->length = start;
    return size;
}

void hs_answered_add(hs_message *message, const hs_result *result, const hs_answered *output)
{
    const bool is_worth_it = result->storage && !output->wanted.classes && !output->strings &&
                             hs_tensor_bytes(output->tensor) >= LEAST_ATTACHED_BYTES;

    if (is_worth_it && !message->attachments)
        message->attachments = calloc(1, sizeof *message->attachments);

    hs_attachments *attachments = message->attachments;

    if (!is_worth_it || !attachments || attachments->count == HS_MAX_ATTACHMENTS) {
        hs_answered_write(&message->body, output, false);
        return;
    }
    attachments->places[attachments->count] = message->body.length;
    attachments->sent[attachments->count++] = output->tensor;
}

void hs_answered_keep(hs_message *message, const hs_result *result)
{
    if (!message->attachments)
        return;
    message->attachments->outputs = *result->storage;
    *result->storage = (hs_tensor_list){0};
}
