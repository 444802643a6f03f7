/* main.c - picks the command, and does what they all need: settings, the CPU, delegates, finding models. */
#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"
#include "daemon/commands/command.h"
#include "daemon/config/systemd_credentials.h"

enum {
    EXIT_USAGE = 2,
};

static const hs_command *const commands[] = {
    &hs_command_serve, &hs_command_pull,  &hs_command_inspect, &hs_command_run,
    &hs_command_bench, &hs_command_check, &hs_command_reload,
};

struct program {
    const hs_command *command;
    hs_arguments arguments;
    hs_config config;
    hs_folder_verdicts verdicts;
    hs_sources sources;
    hs_devices devices;
};

static void print_overview(FILE *out)
{
    fputs("Hotshape serves ONNX and ExecuTorch models over HTTP and gRPC, compiling each once for\n"
          "every input shape.\n\n"
          "Usage: hotshape COMMAND [ARGUMENT...]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < HS_COUNT_OF(commands); i++)
        fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nStart with: hotshape serve model.onnx (or model.pte)\n"
          "See also:   hotshape COMMAND --help, hotshape --version\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage.\n",
          out);
}

static int failed(const hs_error *err)
{
    hs_log(HS_LOG_ERROR, "%s", err->message);
    return EXIT_FAILURE;
}

static int misused(const hs_command *command, const hs_error *err)
{
    failed(err);
    fprintf(stderr, "See: hotshape %s%s--help\n", command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

static hs_status find_command(const char *name, const hs_command **out, hs_error *err)
{
    const char *names[HS_COUNT_OF(commands)];
    int index;

    for (size_t i = 0; i < HS_COUNT_OF(commands); i++)
        names[i] = commands[i]->name;
    HS_TRY(hs_names_find(HS_NAMES("command", names, HS_COUNT_OF(names)), name, &index, err));
    *out = commands[index];
    return HS_OK;
}

static hs_status find_models(struct program *program, const hs_search *search, hs_error *err)
{
    hs_sources *sources = &program->sources;

    HS_TRY(hs_discover(sources, search, err));
    if (program->command->usage.takes_one_model) {
        if (strcmp(sources->items[0].name, sources->items[sources->count - 1].name) != 0)
            return hs_fail(err, HS_INVALID, "%s holds %zu models; give one of them, such as %s",
                           search->paths[0], sources->count, sources->items[0].location.text);
        return HS_OK;
    }
    /* Paths that replace the file's own may well leave out some of its models, and others may come later. */
    if ((search->path_count > 0 && program->config.paths) || search->may_be_empty)
        return HS_OK;
    return hs_check_configured_names(sources, &program->config, err);
}

static hs_status start_log(const hs_config *config, hs_error *err)
{
    const char *file = config->access_log.file;
    const hs_path path = file ? hs_config_path(config, file) : (hs_path){""};

    return hs_log_start(&(hs_log_options){.level = config->log_level,
                                          .as_json = config->log_format,
                                          .access_file = file ? path.text : NULL},
                        err);
}

static hs_status invoke(struct program *program, hs_error *err)
{
    const hs_arguments *arguments = &program->arguments;
    hs_config *config = &program->config;
    const bool loads_later = !program->command->usage.takes_one_model &&
                             (!config->require_models || config->poll_seconds > 0 || config->admin_keys_file);
    hs_invocation invocation = {
        .arguments = arguments,
        .config = config,
        .search = {.config = config,
                   .paths = arguments->paths,
                   .path_count = arguments->path_count,
                   .may_be_empty = loads_later,
                   .wants_one_model = program->command->usage.takes_one_model,
                   .verdicts = &program->verdicts},
        .sources = &program->sources,
        .devices = &program->devices,
    };

    hs_config_complete(config, hs_resources_available());
    hs_memory_set_limit(config->max_memory_bytes);
    if (program->command->is_daemon)
        HS_TRY(start_log(config, err));
    if (!program->command->usage.takes_one_model)
        HS_TRY(hs_config_check_credentials(config, err));
    HS_TRY(hs_isa_choose(&invocation.isa, err));
    HS_TRY(find_models(program, &invocation.search, err));
    /* One that cannot start should stop the command, rather than fail each model in turn. */
    if (config->delegates.kind == HS_PLACEMENT_LISTED) {
        hs_model_options options = {0};
        const hs_status status =
            hs_devices_choose(&program->devices, config, &(hs_model_settings){0}, &options, err);

        hs_devices_release(&options);
        HS_TRY(status);
    }
    return program->command->run(&invocation, err);
}

static int run_command(struct program *program, int argc, char **argv)
{
    const hs_command *command = program->command;
    hs_arguments *arguments = &program->arguments;
    hs_error err;

    if (hs_arguments_parse(arguments, &command->usage, argc, argv, &err) != HS_OK)
        return misused(command, &err);
    if (arguments->help) {
        hs_print_usage(command->name, &command->usage);
        return EXIT_SUCCESS;
    }
    if (command->usage.operands)
        return command->run(&(hs_invocation){.arguments = arguments}, &err) == HS_OK ? EXIT_SUCCESS
                                                                                     : failed(&err);
    if ((arguments->config ? hs_config_read_file(&program->config, arguments->config, &err)
                           : hs_config_read_no_file(&program->config, &err)) != HS_OK)
        return failed(&err);
    if (hs_config_read_flags(&program->config, arguments->settings, &err) != HS_OK)
        return misused(command, &err);
    if (arguments->path_count == 0 && json_array_size(program->config.paths) == 0) {
        hs_error_set(&err, HS_INVALID,
                     "no model was given: add a PATH, or a --config file that has \"paths\"");
        return misused(command, &err);
    }
    return invoke(program, &err) == HS_OK ? EXIT_SUCCESS : failed(&err);
}

/* tritonserver has flags, and no command. */
static bool is_tritons_command_line(int argc, char **argv)
{
    for (int i = 1; i < argc && argv[1][0] == '-'; i++)
        if (strncmp(argv[i], "--model-repository", strlen("--model-repository")) == 0)
            return true;
    return false;
}

static int dispatch(int argc, char **argv)
{
    struct program program = {.verdicts = {.lock = PTHREAD_MUTEX_INITIALIZER}};
    hs_error err;

    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts(PACKAGE_STRING);
        return EXIT_SUCCESS;
    }

    const int skipped = !is_tritons_command_line(argc, argv);

    if (find_command(skipped ? argv[1] : "serve", &program.command, &err) != HS_OK)
        return misused(NULL, &err);
    hs_config_init(&program.config);

    int exit_status = run_command(&program, argc - skipped, argv + skipped);

    hs_devices_close(&program.devices);
    hs_log_stop();
    hs_sources_free(&program.sources);
    hs_folder_verdicts_free(&program.verdicts);
    hs_config_free(&program.config);
    hs_arguments_free(&program.arguments);
    return exit_status;
}

int main(int argc, char **argv)
{
    /* jansson would otherwise seed itself on whichever thread came first. */
    json_object_seed(0);

    int exit_status = dispatch(argc, argv);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        hs_log(HS_LOG_ERROR, "the output could not be written");
        return EXIT_FAILURE;
    }
    return exit_status;
}
