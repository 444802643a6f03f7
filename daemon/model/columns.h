/* columns.h - finds the keys of the records that a model takes: the "columns" setting, or the names of inputs
 * that are each one column.
 *
 * Ownership: the draft borrows the setting.
 * Threads:   the thread that is setting the model up. */
#ifndef HS_DAEMON_COLUMNS_H
#define HS_DAEMON_COLUMNS_H

#include "daemon/model/signature.h"

/* `setting` may be NULL. The defaults must have been read. */
hs_status hs_columns_read(hs_signature_draft *draft, const json_t *setting, hs_error *err);

#endif
