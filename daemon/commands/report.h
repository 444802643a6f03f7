/* report.h - how the commands print what they share: a file's text, a node, and a JSON document.
 *
 * Threads: the main one. */
#ifndef HS_DAEMON_REPORT_H
#define HS_DAEMON_REPORT_H

#include "api/oip/description.h"

/* Text from a file, with what a terminal would act on written as \xNN, and padded to `width`. */
void hs_print_text(const char *text, int width);
/* JSON or Graphviz, whose writers leave DEL and the C1 controls as they are. They are written as \u00NN. */
void hs_print_document(const char *text);

/* The rest of a table's row, or of its heading, with the newline. */
void hs_print_node_heading(void);
void hs_print_node(const hs_node_info *node);

/* Takes `document`'s reference. An indent of 0 gives one line. */
hs_status hs_print_json(json_t *document, int indent, hs_error *err);
/* The same for one that is written already. Frees it. */
hs_status hs_print_buffer(hs_buffer *document, hs_error *err);

#endif
