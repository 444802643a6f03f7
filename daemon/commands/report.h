/* report.h - prints what several commands show: text from a file, a node, and a JSON document.
 *
 * Threads: only the main thread. */
#ifndef HS_DAEMON_REPORT_H
#define HS_DAEMON_REPORT_H

#include "api/oip/description.h"

/* Prints text from a file, padded to `width`. Bytes that a terminal would act on are written as \xNN. */
void hs_print_text(const char *text, int width);
/* Prints JSON or Graphviz text. Their writers do not escape DEL and the C1 controls, so this writes those as
 * \u00NN. */
void hs_print_document(const char *text);

/* Prints the rest of the heading of a table of nodes, and the newline. */
void hs_print_node_heading(void);
/* Prints the rest of a node's row, and the newline. */
void hs_print_node(const hs_node_info *node, int indent);

/* Prints `document` and takes its reference. An indent of 0 gives one line. */
hs_status hs_print_json(json_t *document, int indent, hs_error *err);
/* Prints a document that is already text, and frees the buffer. */
hs_status hs_print_buffer(hs_buffer *document, hs_error *err);

#endif
