#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/commands/command.h"
#include "daemon/server/control.h"

static hs_status ask(int fd, const char *path, hs_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char answer[1 + sizeof err->message] = "";

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        return hs_fail(err, HS_IO, "cannot reach the server at %s: %m", path);
    if (recv(fd, answer, sizeof answer - 1, MSG_WAITALL) <= 0)
        return hs_fail(err, HS_IO, "the server at %s went away before the reload had ended", path);
    if (answer[0] != HS_CONTROL_DONE)
        return hs_fail(err, HS_INVALID, "%s", answer + 1);
    puts(answer + 1);
    return HS_OK;
}

static hs_status reload(const hs_invocation *invocation, hs_error *err)
{
    const hs_arguments *arguments = invocation->arguments;
    const char *path = arguments->path_count > 0 ? arguments->paths[0] : getenv(HS_CONTROL_VARIABLE);

    if (!path || !*path)
        return hs_fail(err, HS_INVALID,
                       "give the SOCKET that the server has in " HS_CONTROL_VARIABLE
                       ", or set that here too; under systemd, use systemctl reload hotshape");
    HS_TRY(hs_address_parse_unix(path, &(hs_address){0}, err));

    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return hs_fail_errno(err);

    const hs_status status = ask(fd, path, err);

    close(fd);
    return status;
}

const hs_command hs_command_reload = {
    .name = "reload",
    .summary = "have a running server reload, and wait for the outcome",
    .usage.operands =
        &(hs_operands){
            .synopsis = "[SOCKET]",
            .meaning = "SOCKET is the path that the server has in " HS_CONTROL_VARIABLE
                       ". The default is that variable here.",
            .most = 1,
            .amount = "one SOCKET",
        },
    .usage.description =
        "Does what SIGHUP does, but waits until the loads have ended. It exits 1 if a model, the\n"
        "settings, the keys or the certificate failed to load; what served before goes on serving.\n",
    .usage.examples = "  export " HS_CONTROL_VARIABLE "=/tmp/hotshape.control\n"
                      "  hotshape serve models &\n"
                      "  cp new.onnx models/ && hotshape reload\n",
    .run = reload,
};
