/* report.h - how the commands print what they share: a node, and a JSON document.
 *
 * Threads: the main one. */
#ifndef HS_DAEMON_REPORT_H
#define HS_DAEMON_REPORT_H

#include "api/description.h"

/* The rest of a table's row, or of its heading, with the newline. */
void hs_print_node_heading(void);
void hs_print_node(const hs_node_info *node);

/* Takes `document`'s reference. */
hs_status hs_print_json(json_t *document, hs_error *err);

#endif
