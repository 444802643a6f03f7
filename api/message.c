#include "api/message.h"

#include <stdlib.h>

#include "api/json/json_load.h"

hs_message hs_message_json(json_t *document)
{
    hs_message message = {.content_type = HS_JSON_TYPE};

    hs_json_write(&message.body, document, 0);
    return message;
}

hs_message hs_message_error(const char *text)
{
    hs_message message = hs_message_json(json_pack("{so}", "error", hs_json_text(text)));

    message.is_error = true;
    return message;
}

json_t *hs_message_error_text(const hs_message *message)
{
    json_error_t fault;
    json_t *document;
    hs_error err;

    if (!message->is_error || message->body.failed ||
        hs_json_load(message->body.data, message->body.length, 0, &document, &fault, &err) != HS_OK)
        return NULL;

    json_t *text = json_incref(json_object_get(document, "error"));

    json_decref(document);
    return text;
}

int hs_message_restate(hs_message *message, int code, hs_error_form *form)
{
    json_t *text = hs_message_error_text(message);

    if (!text)
        return code;

    hs_error_answer refusal = {
        .code = code, .text = json_string_value(text), .was_decoded = message->was_decoded};

    hs_message_free(message);
    *message = hs_message_json(form(&refusal));
    json_decref(text);
    return refusal.code;
}

size_t hs_message_length(const hs_message *message)
{
    size_t length = message->body.length;

    for (int i = 0; message->attachments && i < message->attachments->count; i++)
        length += hs_tensor_bytes(message->attachments->sent[i]);
    return length;
}

hs_string hs_message_piece(const hs_message *message, size_t position)
{
    const hs_attachments *attachments = message->attachments;
    size_t end = message->body.length;

    for (int i = 0; attachments && i < attachments->count; i++) {
        const size_t place = attachments->places[i], bytes = hs_tensor_bytes(attachments->sent[i]);

        if (position < place) {
            end = place;
            break;
        }
        if (position < place + bytes)
            return (hs_string){(const char *)attachments->sent[i]->data + (position - place),
                               place + bytes - position};
        position -= bytes;
    }
    return (hs_string){message->body.data + position, end - position};
}

void hs_message_compress(hs_message *message, hs_coding coding)
{
    if (coding != HS_IDENTITY && hs_deflate(&message->body, coding))
        message->coding = coding;
}

void hs_message_free(hs_message *message)
{
    if (message->attachments)
        hs_tensor_list_free(&message->attachments->outputs);
    free(message->attachments);
    message->attachments = NULL;
    hs_buffer_free(&message->body);
}
