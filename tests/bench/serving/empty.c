/* empty.c - the most that libmicrohttpd can do on one thread: it drops each body and sends a prepared answer.
 *
 * Usage: empty PORT. It serves on loopback until a signal ends it. */
#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static enum MHD_Result answer(void *response, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes, size_t *length,
                              void **state)
{
    (void)path, (void)method, (void)version, (void)bytes;
    if (*state && *length == 0)
        return MHD_queue_response(connection, MHD_HTTP_OK, response);
    *state = connection;
    *length = 0;
    return MHD_YES;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;

    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)strtol(argv[1], NULL, 10)),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    if (!MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ERROR_LOG, 0, NULL, NULL, answer,
                          MHD_create_response_from_buffer(2, "{}", MHD_RESPMEM_PERSISTENT),
                          MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END))
        return 1;
    fputs("listening\n", stderr);
    pause();
    return 0;
}
