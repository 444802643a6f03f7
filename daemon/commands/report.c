#include "daemon/commands/report.h"

#include "api/base/text.h"

#define ROW "%-34s %-22s %-18s %s"

void hs_print_text(const char *text, int width)
{
    for (size_t length; *text; text += HS_MAX(length, 1)) {
        length = hs_printable_length(text);
        width -= length > 0 ? printf("%.*s", (int)length, text) : printf("\\x%02x", (unsigned char)*text);
    }
    printf("%*s", HS_MAX(width, 0), "");
}

void hs_print_document(const char *text)
{
    while (*text) {
        const char *start = text;

        for (size_t length; (length = *text == '\n' ? 1 : hs_printable_length(text)) > 0;)
            text += length;
        fwrite(start, 1, (size_t)(text - start), stdout);
        if (*text) {
            text += HS_MAX(hs_utf8_length(text), 1);
            printf("\\u%04x", (unsigned char)text[-1]);
        }
    }
}

void hs_print_node_heading(void)
{
    printf(ROW, "op", "output", "runs on", "name\n");
}

void hs_print_node(const hs_node_info *node, int indent)
{
    char op[256], output[sizeof(hs_shape_string) + 16], place[128];

    snprintf(op, sizeof op, "%*s%s%s%s", indent, "", node->op, node->fused ? "+" : "",
             node->fused ? node->fused : "");
    snprintf(output, sizeof output, "%s %s", hs_dtype_name(node->dtype), hs_shape_text(node->shape).text);
    snprintf(place, sizeof place, "%s%s%s", node->delegate, node->kernel ? ":" : "",
             node->kernel ? node->kernel : "");
    printf(ROW, op, output, place, "");
    hs_print_text(node->name, 0);
    putchar('\n');
}

static int append(const char *text, size_t length, void *buffer)
{
    hs_buffer_append(buffer, text, length);
    return 0;
}

hs_status hs_print_json(json_t *document, int indent, hs_error *err)
{
    const size_t flags = JSON_INDENT(indent) | JSON_REAL_PRECISION(6) | JSON_ENCODE_ANY;
    hs_buffer text = {0};

    if (!document || json_dump_callback(document, append, &text, flags) != 0)
        text.failed = true;
    json_decref(document);
    return hs_print_buffer(&text, err);
}

hs_status hs_print_buffer(hs_buffer *document, hs_error *err)
{
    hs_buffer_append(document, "\n", sizeof "\n");

    const hs_status status = document->failed ? hs_out_of_memory(err) : HS_OK;

    if (status == HS_OK)
        hs_print_document(document->data);
    hs_buffer_free(document);
    return status;
}
