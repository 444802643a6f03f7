/* main.c - the program that `hotshape pull` becomes, once it has read the command line:
 *
 *     hotshape-pull PROGRAM REPOSITORY FOLDER REVISION FILE
 *
 * PROGRAM is what the user called Hotshape by. Any of the last three is empty if the user left it out. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/system/log.h"
#include "pull/progress.h"
#include "pull/publish.h"
#include "pull/record.h"

enum {
    EXIT_USAGE = 2,
};

struct pull {
    const char *program, *repository, *destination, *revision;
    hs_hub hub;
    hs_pull_folder folder;
    hs_downloads downloads;
    hs_pull_plan plan;
    json_t *record;
};

static hs_status read_small_file(hs_pull_plan *plan, const hs_remote_file *file, hs_buffer *out,
                                 hs_error *err)
{
    hs_downloads *downloads = &HS_CONTAINER_OF(plan, struct pull, plan)->downloads;

    HS_TRY(hs_downloads_fetch(downloads, file, 1, err));
    return hs_read_whole_file(hs_downloads_path(downloads, file).text, file->size, out, err);
}

static hs_status choose_files(struct pull *pull, hs_error *err)
{
    HS_TRY(hs_record_read(&pull->folder, &pull->record, err));
    HS_TRY(hs_pull_plan_make(&pull->plan, err));
    return hs_check_destination(&pull->downloads, &pull->plan, pull->record, err);
}

static hs_status fetch_and_publish(struct pull *pull, hs_error *err)
{
    hs_downloads *downloads = &pull->downloads;
    hs_pull_plan *plan = &pull->plan;

    HS_TRY(hs_downloads_fetch(downloads, plan->files, plan->count, err));
    HS_TRY(hs_pull_plan_add_external_data(plan, hs_downloads_path(downloads, &plan->files[plan->model]).text,
                                          err));
    HS_TRY(hs_check_destination(downloads, plan, pull->record, err));
    HS_TRY(hs_downloads_fetch(downloads, plan->files, plan->count, err));
    HS_TRY(hs_publish(downloads, plan, pull->record, err));
    hs_pull_folder_clear(&pull->folder);
    return hs_pull_folder_reveal(&pull->folder, err);
}

static hs_status fill_folder(struct pull *pull, hs_error *err)
{
    const hs_pull_folder *folder = &pull->folder;
    const bool is_resumed = hs_pull_folder_has_downloads(folder);

    if (choose_files(pull, err) != HS_OK) {
        if (!is_resumed)
            hs_pull_folder_clear(folder);
        return err->status;
    }
    if (fetch_and_publish(pull, err) == HS_OK)
        return HS_OK;
    if (hs_pull_folder_has_downloads(folder))
        hs_error_append(err, "; what has arrived is kept in %s/" HS_STAGING_FOLDER " for the next pull",
                        folder->work.text);
    return err->status;
}

static void print_for_shell(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./+,:@";

    if (word[strspn(word, plain)] == '\0') {
        fputs(word, stdout);
        return;
    }
    putchar('\'');
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*word);
    putchar('\'');
}

static void report(const struct pull *pull)
{
    const hs_pull_plan *plan = &pull->plan;
    const hs_remote_file *model = &plan->files[plan->model];
    const char *folder = pull->folder.path.text;
    uint64_t bytes = 0;

    for (size_t i = 0; i < plan->count; i++)
        bytes += plan->files[i].size;
    if (strstr(model->path, "safetensors") && !hs_pull_plan_has(plan, "tokenizer.json") &&
        !hs_pull_plan_has(plan, "vocab.txt"))
        hs_log(HS_LOG_WARNING,
               "the repository has no tokenizer.json or vocab.txt, so the model takes only "
               "tensors; to send it text, save its tokenizer into the folder with transformers");
    if (strcmp(model->source, model->path) != 0)
        printf("%s is saved as %s.\n", model->source, model->path);
    printf("Pulled %s at commit %.12s: %zu file%s, %s, of which %s was fetched now. To serve it:\n\n    ",
           pull->repository, pull->hub.commit.text, plan->count, plan->count == 1 ? "" : "s",
           hs_size_text_of(bytes).text, hs_size_text_of(pull->downloads.fetched_bytes).text);
    print_for_shell(pull->program);
    fputs(" serve ", stdout);
    print_for_shell(hs_path_of("%s%s", *folder == '-' ? "./" : "", folder).text);
    putchar('\n');
}

static hs_status run(struct pull *pull, hs_error *err)
{
    HS_TRY(hs_hub_open(&pull->hub, pull->repository, pull->revision, err));
    HS_TRY(hs_pull_folder_open(&pull->folder, pull->destination, err));
    pull->plan.listing = pull->hub.listing;
    pull->downloads = (hs_downloads){.hub = &pull->hub, .folder = &pull->folder};

    const hs_status status = fill_folder(pull, err);

    hs_pull_folder_close(&pull->folder);
    return status;
}

static const char *given(const char *argument, const char *otherwise)
{
    return *argument ? argument : otherwise;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        hs_log(HS_LOG_ERROR, "this program is run by hotshape pull");
        return EXIT_USAGE;
    }
    if (!hs_is_repository_name(argv[2])) {
        hs_log(HS_LOG_ERROR, "\"%s\" does not name a repository; give ORG/NAME, such as %s", argv[2],
               "sentence-transformers/all-MiniLM-L6-v2");
        return EXIT_USAGE;
    }

    struct pull pull = {
        .program = argv[1],
        .repository = argv[2],
        .destination = given(argv[3], hs_path_leaf(argv[2])),
        .revision = given(argv[4], "main"),
        .plan = {.chosen = given(argv[5], NULL), .read = read_small_file},
    };
    hs_error err;

    /* The server usually runs as another user. */
    umask(022);
    /* A limit on the size of files is then an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);

    const hs_status status = run(&pull, &err);

    if (status == HS_OK)
        report(&pull);
    else
        hs_log(HS_LOG_ERROR, "%s: %s", pull.repository, err.message);
    json_decref(pull.record);
    hs_pull_plan_free(&pull.plan);
    hs_downloads_free(&pull.downloads);
    hs_hub_close(&pull.hub);
    return status == HS_OK && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
