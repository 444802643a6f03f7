/* pull.c - hands over to the program in pull/, so that the server does not link libcurl. */
#include <unistd.h>

#include "daemon/commands/command.h"

#ifndef HS_HELPERS_FROM_BINDIR /* make works it out from the configured folders */
#define HS_HELPERS_FROM_BINDIR "../libexec/hotshape"
#endif

#define HELPER "hotshape-pull"

static hs_status pull(const hs_invocation *invocation, hs_error *err)
{
    const hs_arguments *arguments = invocation->arguments;
    hs_path home;

    HS_TRY(hs_program_folder(&home, err));

    hs_path helper = hs_path_of("%s/" HELPER, home.text);

    if (!hs_is_file(helper.text))
        helper = hs_path_of("%s/" HS_HELPERS_FROM_BINDIR "/" HELPER, home.text);
    execl(helper.text, HELPER, program_invocation_name, arguments->paths[0],
          arguments->path_count > 1 ? arguments->paths[1] : "",
          arguments->revision ? arguments->revision : "", arguments->file ? arguments->file : "",
          (char *)NULL);
    if (errno == ENOENT)
        return hs_fail(err, HS_UNSUPPORTED,
                       "this build cannot pull, since it has no %s; build it with libcurl, or download the "
                       "model with hf download --local-dir",
                       helper.text);
    return hs_fail(err, HS_IO, "cannot run %s: %m", helper.text);
}

const hs_command hs_command_pull = {
    .name = "pull",
    .summary = "download a model from Hugging Face",
    .usage.operands =
        &(hs_operands){
            .synopsis = "ORG/NAME [FOLDER]",
            .meaning =
                "ORG/NAME is a model's repository. FOLDER is the model's own folder, by default ./NAME.\n"
                "HF_TOKEN or hf auth login gives access to a private or gated model.\n"
                "HF_ENDPOINT names a mirror, and HTTPS_PROXY a proxy.",
            .least = 1,
            .most = 2,
            .amount = "ORG/NAME and at most one FOLDER",
        },
    .usage.takes = {[HS_OPTION_REVISION] = true, [HS_OPTION_FILE] = true},
    .usage.description =
        "Downloads the files that serving needs, checks their hashes, and prints the command that serves\n"
        "them. Run it again to resume a download or to update the model.\n",
    .usage.examples =
        "  hotshape pull sentence-transformers/all-MiniLM-L6-v2\n"
        "  hotshape pull Xenova/all-MiniLM-L6-v2 models/small --file onnx/model_quantized.onnx\n",
    .run = pull,
};
