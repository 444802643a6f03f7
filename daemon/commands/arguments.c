#include "daemon/commands/arguments.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"
#include "api/base/text.h"
#include "daemon/commands/triton_flags.h"

static const struct option_row {
    const char *flag, *value, *help;
    const char *addresses; /* the setting that it adds an address to */
} options[HS_OPTION_COUNT] = {
    [HS_OPTION_INPUT] = {"--input", "NAME=FILE.npy",
                         "an input's values, as numpy.save writes them; repeatable"},
    [HS_OPTION_TEXT] = {"--text", "TEXT", "a text for a text model, in place of inputs; repeatable"},
    [HS_OPTION_IMAGE] = {"--image", "FILE", "a JPEG, PNG or WebP photo, in place of inputs"},
    [HS_OPTION_SHAPE] = {"--shape", "NAME=1x16", "an input's shape, instead of the listed ones; repeatable"},
    [HS_OPTION_SAVE] = {"--save", "FOLDER", "also write each output to FOLDER/NAME.npy"},
    [HS_OPTION_SECONDS] = {"--seconds", "N", "how long to time each variant (default 1)"},
    [HS_OPTION_PROFILE] = {"--profile", NULL, "also show the time of each step, and of each op in all"},
    [HS_OPTION_TURNS] = {"--turns", NULL, "time again for each line on standard input"},
    [HS_OPTION_JSON] = {"--json", NULL, "print JSON"},
    [HS_OPTION_DOT] = {"--dot", NULL, "print the first variant's graph for Graphviz"},
    [HS_OPTION_REVISION] = {"--revision", "REVISION", "a branch, a tag or a commit (default main)"},
    [HS_OPTION_FILE] = {"--file", "PATH", "which of the repository's .onnx or .pte files to take"},
    [HS_OPTION_LISTEN] = {"--listen", "ADDRESS",
                          "HOST:PORT or unix:PATH (default 127.0.0.1:8000); repeatable", "listen"},
    [HS_OPTION_GRPC_LISTEN] = {"--grpc-listen", "ADDRESS", "the same for gRPC, which is off without one",
                               "grpc_listen"},
    [HS_OPTION_MODEL_REPOSITORY] = {"--model-repository", "PATH", "a PATH, as Triton takes it; repeatable"},
    [HS_OPTION_HTTP_PORT] = {"--http-port", "PORT", "short for --listen 127.0.0.1:PORT", "listen"},
    [HS_OPTION_GRPC_PORT] = {"--grpc-port", "PORT", "short for --grpc-listen 127.0.0.1:PORT", "grpc_listen"},
    [HS_OPTION_METRICS_PORT] = {"--metrics-port", "PORT", "serve health and metrics at 127.0.0.1:PORT too",
                                "monitor_listen"},
    [HS_OPTION_DRAIN_DELAY] = {"--drain-delay", "SECONDS",
                               "go on serving, unready, for this long after SIGTERM"},
    [HS_OPTION_WORKERS] = {"--workers", "N", "requests that run at once (default: one per 8 CPUs)"},
    [HS_OPTION_THREADS] = {"--threads", "N", "threads for one run (default: a worker's share of the CPUs)"},
    [HS_OPTION_DELEGATES] = {"--delegates", "LIST", "auto (the default), none, or back ends such as dnnl"},
    [HS_OPTION_CONFIG] = {"--config", "FILE", "the server's settings, hotshape.json; flags override them"},
    [HS_OPTION_HELP] = {"--help", NULL, "show this help"},
};

enum {
    FIRST_OPTION_CODE = 256, /* for getopt, clear of the letters */
};

static bool takes(const hs_usage *usage, hs_option option)
{
    if (option < HS_COUNT_OF(usage->takes))
        return usage->takes[option];
    return !usage->operands || option == HS_OPTION_HELP;
}

static const char *key_of(hs_option option)
{
    return options[option].flag + strlen("--");
}

/* Splits NAME=VALUE in place at `equals`, which may be NULL, and returns the value. */
static const char *bind(hs_arguments *arguments, char *text, char *equals, hs_binding **out)
{
    *out = &arguments->bindings[arguments->binding_count++];
    if (!equals)
        return text;
    *equals = '\0';
    (*out)->input = text;
    return equals + 1;
}

static hs_status parse_shape(const char *text, hs_shape *out, hs_error *err)
{
    for (const char *at = text; *at;) {
        bool separated = out->rank == 0 || strchr("x,", *at++);

        if (!separated || out->rank == HS_MAX_RANK || !hs_scan_decimal(&at, &out->dims[out->rank++]))
            return hs_fail(err, HS_INVALID, "\"%s\" is not a shape; give up to %d sizes, as in 1x3x224x224",
                           text, HS_MAX_RANK);
    }
    return HS_OK;
}

static hs_status parse_seconds(const char *text, double *out, hs_error *err)
{
    char *end;

    *out = strtod(text, &end);
    if (end == text || *end || !(*out >= 0 && *out <= 1e6))
        return hs_fail(err, HS_INVALID, "\"%s\" is not a number of seconds", text);
    return HS_OK;
}

/* The value is judged later, by the table that also reads the file. */
static hs_status override(hs_arguments *arguments, hs_option option, const char *text, hs_error *err)
{
    int64_t number;
    json_t *value = hs_parse_decimal(text, &number) ? json_integer(number) : hs_json_text(text);
    const char *key = options[option].addresses ? options[option].addresses : key_of(option);

    if (options[option].addresses) {
        json_t *earlier = json_object_get(arguments->settings, key);
        json_t *list = earlier ? json_incref(earlier) : json_array();

        hs_json_push(&list, value);
        value = list;
    }
    hs_json_put(&arguments->settings, key, value);
    return arguments->settings ? HS_OK : hs_out_of_memory(err);
}

static hs_status add_port(hs_arguments *arguments, hs_option option, const char *text, hs_error *err)
{
    char address[sizeof "127.0.0.1:65535"];
    int64_t port;

    if (!hs_parse_decimal(text, &port) || port > UINT16_MAX)
        return hs_fail(err, HS_INVALID, "\"%s\" is not a port, which is a number up to 65535", text);
    snprintf(address, sizeof address, "127.0.0.1:%u", (uint16_t)port);
    return override(arguments, option, address, err);
}

static hs_status add_repository(hs_arguments *arguments, char *path, hs_error *err)
{
    if (strstr(path, "://"))
        return hs_fail(
            err, HS_INVALID,
            "\"%s\" is not a folder on this machine, and the server opens no connection of its own; "
            "copy or mount the repository first",
            path);
    arguments->paths[arguments->path_count++] = path;
    return HS_OK;
}

static hs_status apply(hs_arguments *arguments, hs_option option, char *value, hs_error *err)
{
    hs_binding *binding;
    const char *bound;
    double seconds;

    switch (option) {
    case HS_OPTION_INPUT:
        bound = bind(arguments, value, strchr(value, '='), &binding);
        binding->file = bound;
        break;
    case HS_OPTION_TEXT:
        arguments->texts[arguments->text_count++] = value;
        break;
    case HS_OPTION_IMAGE:
        if (arguments->image)
            return hs_fail(err, HS_INVALID, "give one photo at a time");
        arguments->image = value;
        break;
    case HS_OPTION_SHAPE:
        bound = bind(arguments, value, strrchr(value, '='), &binding);
        return parse_shape(bound, &binding->shape, err);
    case HS_OPTION_SECONDS:
        return parse_seconds(value, &arguments->seconds, err);
    case HS_OPTION_DRAIN_DELAY:
        HS_TRY(parse_seconds(value, &seconds, err));
        hs_json_put(&arguments->settings, "drain_delay_seconds", json_real(seconds));
        return arguments->settings ? HS_OK : hs_out_of_memory(err);
    case HS_OPTION_MODEL_REPOSITORY:
        return add_repository(arguments, value, err);
    case HS_OPTION_HTTP_PORT:
    case HS_OPTION_GRPC_PORT:
    case HS_OPTION_METRICS_PORT:
        return add_port(arguments, option, value, err);
    case HS_OPTION_SAVE:
        arguments->save = value;
        break;
    case HS_OPTION_CONFIG:
        arguments->config = value;
        break;
    case HS_OPTION_REVISION:
        arguments->revision = value;
        break;
    case HS_OPTION_FILE:
        arguments->file = value;
        break;
    case HS_OPTION_PROFILE:
        arguments->profile = true;
        break;
    case HS_OPTION_TURNS:
        arguments->turns = true;
        break;
    case HS_OPTION_JSON:
        arguments->json = true;
        break;
    case HS_OPTION_DOT:
        arguments->dot = true;
        break;
    case HS_OPTION_HELP:
        arguments->help = true;
        break;
    default:
        return override(arguments, option, value, err);
    }
    return HS_OK;
}

/* For when getopt has just failed. */
static hs_status explain_fault(const hs_usage *usage, char **argv, hs_error *err)
{
    const char *flags[HS_OPTION_COUNT];
    int count = 0, index;

    if (optopt >= FIRST_OPTION_CODE) {
        const struct option_row *row = &options[optopt - FIRST_OPTION_CODE];

        return hs_fail(err, HS_INVALID, "%s takes %s", row->flag, row->value ? row->value : "no value");
    }

    const char *given = argv[optind - 1], *instead = optopt ? NULL : hs_instead_of_triton_flag(given);

    if (instead && takes(usage, HS_OPTION_MODEL_REPOSITORY))
        return hs_fail(err, HS_INVALID, "%.*s is a flag of Triton's; %s", (int)strcspn(given, "="), given,
                       instead);
    for (hs_option option = 0; option < HS_OPTION_COUNT; option++)
        if (takes(usage, option))
            flags[count++] = options[option].flag;

    const char letter[] = {'-', (char)optopt, '\0'};

    hs_names_find(HS_NAMES("option", flags, count), optopt ? letter : given, &index, err);
    return HS_INVALID;
}

static hs_status parse_options(hs_arguments *arguments, const hs_usage *usage, int argc, char **argv,
                               hs_error *err)
{
    struct option known[HS_OPTION_COUNT + 1] = {0}, *next = known;

    for (hs_option option = 0; option < HS_OPTION_COUNT; option++)
        if (takes(usage, option))
            *next++ = (struct option){key_of(option), options[option].value ? required_argument : no_argument,
                                      NULL, FIRST_OPTION_CODE + (int)option};
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (code == '?')
            return explain_fault(usage, argv, err);

        hs_option option = code == 'h' ? HS_OPTION_HELP : (hs_option)(code - FIRST_OPTION_CODE);

        if (apply(arguments, option, optarg, err) != HS_OK)
            return hs_error_prefix(err, "%s", options[option].flag);
    }
    return HS_OK;
}

hs_status hs_arguments_parse(hs_arguments *arguments, const hs_usage *usage, int argc, char **argv,
                             hs_error *err)
{
    *arguments = (hs_arguments){
        .settings = json_object(),
        .bindings = calloc(argc, sizeof *arguments->bindings),
        .texts = calloc(argc, sizeof *arguments->texts),
        .paths = calloc(argc, sizeof *arguments->paths),
        .seconds = 1,
    };
    if (!arguments->settings || !arguments->bindings || !arguments->texts || !arguments->paths)
        return hs_out_of_memory(err);
    HS_TRY(parse_options(arguments, usage, argc, argv, err));
    while (optind < argc)
        arguments->paths[arguments->path_count++] = argv[optind++];
    if (arguments->help)
        return HS_OK;
    if (usage->takes_one_model && arguments->path_count != 1)
        return hs_fail(err, HS_INVALID, "%s takes one MODEL, but was given %d", argv[0],
                       arguments->path_count);
    if (usage->operands &&
        (arguments->path_count < usage->operands->least || arguments->path_count > usage->operands->most))
        return hs_fail(err, HS_INVALID, "%s takes %s, but was given %d", argv[0], usage->operands->amount,
                       arguments->path_count);
    if (arguments->json && arguments->dot)
        return hs_fail(err, HS_INVALID, "give either --json or --dot, not both");
    if (arguments->turns && (arguments->json || arguments->profile))
        return hs_fail(err, HS_INVALID, "--turns prints only times, so it takes no --json or --profile");
    return HS_OK;
}

void hs_arguments_free(hs_arguments *arguments)
{
    json_decref(arguments->settings);
    free(arguments->bindings);
    free(arguments->texts);
    free(arguments->paths);
}

static void explain_operands(const hs_usage *usage)
{
    if (usage->operands) {
        puts(usage->operands->meaning);
        return;
    }
    if (usage->takes_one_model)
        puts("MODEL is a file such as model.onnx, model.pte or model.mlpackage, or one model's folder.");
    else
        puts("PATH is a file such as model.onnx or model.pte, one model's folder, or a folder of models.\n"
             "A model is named after its file or folder; NAME=PATH gives it another name.");
    puts("A model's settings, if any, are in NAME.json beside its file, or model.json in its folder.");
}

void hs_print_usage(const char *command, const hs_usage *usage)
{
    enum {
        HELP_COLUMN = 24,
    };
    const char *models = usage->takes_one_model ? "MODEL" : "[PATH...]";

    printf("Usage: hotshape %s %s [OPTION...]\n\n%s\n", command,
           usage->operands ? usage->operands->synopsis : models, usage->description);
    explain_operands(usage);
    puts("\nOptions:");
    for (hs_option option = 0; option < HS_OPTION_COUNT; option++) {
        const struct option_row *row = &options[option];

        if (takes(usage, option))
            printf("  %s %-*s%s\n", row->flag, HELP_COLUMN - (int)strlen(row->flag),
                   row->value ? row->value : "", row->help);
    }
    printf("\nExamples:\n%s", usage->examples);
}
