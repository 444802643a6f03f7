/* arguments.h - the command line: one table of options, which gives both the parser and the help.
 *
 * Ownership: the arguments borrow their strings from argv.
 * Threads:   only the main thread. */
#ifndef HS_DAEMON_ARGUMENTS_H
#define HS_DAEMON_ARGUMENTS_H

#include "api/json/json.h"

typedef enum hs_option {
    HS_OPTION_INPUT,
    HS_OPTION_TEXT,
    HS_OPTION_IMAGE,
    HS_OPTION_SHAPE,
    HS_OPTION_SAVE,
    HS_OPTION_SECONDS,
    HS_OPTION_PROFILE,
    HS_OPTION_TURNS,
    HS_OPTION_JSON,
    HS_OPTION_DOT,
    HS_OPTION_REVISION,
    HS_OPTION_FILE,
    HS_OPTION_LISTEN,
    HS_OPTION_GRPC_LISTEN,
    HS_OPTION_MODEL_REPOSITORY,
    HS_OPTION_HTTP_PORT,
    HS_OPTION_GRPC_PORT,
    HS_OPTION_METRICS_PORT,
    HS_OPTION_DRAIN_DELAY,
    HS_OPTION_WORKERS,
    HS_OPTION_THREADS,
    HS_OPTION_DELEGATES,
    HS_OPTION_CONFIG,
    HS_OPTION_HELP,
    HS_OPTION_COUNT,
} hs_option;

/* What a command that loads no model takes in place of models. */
typedef struct hs_operands {
    const char *synopsis, *meaning;
    int least, most;
    const char *amount; /* those two in words */
} hs_operands;

typedef struct hs_usage {
    bool takes_one_model;
    const hs_operands *operands; /* NULL for a command that loads models */
    /* Which options the command takes. HS_OPTION_THREADS and those after it need no flag here: every command
     * that loads models takes them, and every command takes --help. */
    bool takes[HS_OPTION_THREADS];
    const char *description, *examples;
} hs_usage;

/* --shape NAME=1x16 or --input NAME=FILE */
typedef struct hs_binding {
    const char *input; /* NULL if it was left out */
    const char *file;  /* NULL for --shape */
    hs_shape shape;
} hs_binding;

typedef struct hs_arguments {
    char **paths;
    int path_count;
    json_t *settings; /* from the flags that override the server's settings */
    hs_binding *bindings;
    int binding_count;
    const char *image;
    const char **texts;
    int text_count;
    const char *config, *save, *revision, *file;
    double seconds;
    bool profile, turns, json, dot, help;
} hs_arguments;

/* argv[0] is the command's name. The arguments need hs_arguments_free even if this fails. */
hs_status hs_arguments_parse(hs_arguments *arguments, const hs_usage *usage, int argc, char **argv,
                             hs_error *err);
void hs_arguments_free(hs_arguments *arguments);
void hs_print_usage(const char *command, const hs_usage *usage);

#endif
