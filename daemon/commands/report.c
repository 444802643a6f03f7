#include "daemon/commands/report.h"

#define ROW "%-34s %-22s %-18s %s\n"

void hs_print_node_heading(void)
{
    printf(ROW, "op", "output", "runs on", "name");
}

void hs_print_node(const hs_node_info *node)
{
    char op[256], output[sizeof(hs_shape_string) + 16], place[128];

    snprintf(op, sizeof op, "%s%s%s", node->op, node->fused ? "+" : "", node->fused ? node->fused : "");
    snprintf(output, sizeof output, "%s %s", hs_dtype_name(node->dtype), hs_shape_text(&node->shape).text);
    snprintf(place, sizeof place, "%s%s%s", node->delegate, node->kernel ? ":" : "",
             node->kernel ? node->kernel : "");
    printf(ROW, op, output, place, node->name);
}

hs_status hs_print_json(json_t *document, hs_error *err)
{
    if (!document)
        return hs_out_of_memory(err);
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(document);
    return HS_OK;
}
