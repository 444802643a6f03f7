/* run_text.h - what `hotshape run` does with --text. Only the main thread may call it. */
#ifndef HS_DAEMON_RUN_TEXT_H
#define HS_DAEMON_RUN_TEXT_H

#include "daemon/commands/workbench.h"

/* Prints what POST /models/NAME would answer. For a reranker, the first text is the query. */
hs_status hs_run_texts(hs_workbench *bench, hs_error *err);

#endif
