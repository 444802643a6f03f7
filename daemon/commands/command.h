/* command.h - what a command is, and what it is given.
 *
 * Ownership: a command borrows everything in its invocation.
 * Threads:   only the main thread. */
#ifndef HS_DAEMON_COMMAND_H
#define HS_DAEMON_COMMAND_H

#include "daemon/commands/arguments.h"
#include "daemon/repository/discover.h"
#include "daemon/repository/load.h"

typedef struct hs_invocation {
    const hs_arguments *arguments;
    const hs_config *config;
    hs_search search;
    hs_sources *sources; /* what the search found; a command that takes MODEL uses the first */
    hs_devices *devices;
    const char *isa;
} hs_invocation;

typedef struct hs_command {
    const char *name;
    const char *summary;
    bool is_daemon;
    hs_usage usage;
    hs_status (*run)(const hs_invocation *invocation, hs_error *err);
} hs_command;

extern const hs_command hs_command_serve, hs_command_inspect, hs_command_run, hs_command_bench,
    hs_command_check, hs_command_reload, hs_command_pull;

#endif
