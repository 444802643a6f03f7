#include "daemon/commands/triton_flags.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "hotshape/base.h"

#define SET(setting) "set " setting " in the file that --config names"
#define NOT_NEEDED "leave it out, since "

/* The first row that has a pattern for the flag's name counts. */
static const struct {
    const char *patterns, *way;
} rows[] = {
    {"model-store", "use --model-repository"},
    {"http-address", "use --listen HOST:PORT in place of it and --http-port, as in --listen 0.0.0.0:8000"},
    {"grpc-address",
     "use --grpc-listen HOST:PORT in place of it and --grpc-port, as in --grpc-listen 0.0.0.0:8001"},
    {"metrics-address", SET("\"monitor_listen\": \"HOST:PORT\"") ", in place of it and --metrics-port"},
    {"allow-http", NOT_NEEDED "HTTP is always on; --listen unix:PATH keeps it off the network"},
    {"allow-grpc", NOT_NEEDED "gRPC is on only with --grpc-port or --grpc-listen"},
    {"allow-*metrics metrics-*", NOT_NEEDED "the metrics are always at /metrics"},
    {"model-control-mode load-model",
     SET("\"poll_seconds\" to poll, \"admin_keys_file\" to load and unload by request, or \"load\": "
         "\"on_demand\"") "; to serve only some models, give their folders as paths"},
    {"repository-poll-secs allow-poll-model-repository", SET("\"poll_seconds\"")},
    {"strict-model-config disable-auto-complete-config",
     NOT_NEEDED "whatever config.pbtxt does not say is always taken from the model"},
    {"model-config-name", "copy that file to config.pbtxt, or put what differs in the model's model.json"},
    {"strict-readiness", SET("\"strict_readiness\"")},
    {"exit-on-error",
     NOT_NEEDED "a model that fails never stops the others; \"hotshape check\" exits 1 for it"},
    {"exit-timeout-secs", SET("\"stop_timeout_seconds\"")},
    {"log-file", "send standard error to the file; for a line for each request, " SET("\"access_log\"")},
    {"log-format", SET("\"log_format\"")},
    {"log-*", SET("\"log_level\", or \"access_log\" for a line for each request,")},
    {"grpc-use-ssl-mutual grpc-root-cert",
     "client certificates are not checked, so have a proxy check them, or " SET("\"keys_file\"")},
    {"grpc-use-ssl grpc-server-cert grpc-server-key", SET("\"tls_certificate\" and \"tls_key\"")},
    {"grpc-restricted-protocol http-restricted-api", SET("\"keys_file\" and \"admin_keys_file\"")},
    {"grpc-max-connection-age*", SET("\"grpc_max_connection_seconds\"")},
    {"grpc-keepalive-* grpc-http2-*", NOT_NEEDED "every ping is answered; see also \"idle_timeout_seconds\""},
    {"grpc-infer-response-compression-level",
     NOT_NEEDED "an answer is compressed if its request was; see also \"compress_answers\""},
    {"http-max-input-size", SET("\"max_body_bytes\"")},
    {"*-thread-count grpc-*-pool-size", NOT_NEEDED "--workers and --threads decide how the CPUs are used"},
    {"*-header-forward-pattern", NOT_NEEDED "no model reads headers"},
    {"reuse-*-port",
     NOT_NEEDED "replicas need ports of their own, with a balancer such as HAProxy before them"},
    {"backend-config backend-directory host-policy min-supported-compute-capability model-load-gpu-limit",
     "use --threads for the threads of one run, and --delegates for a GPU or another runtime"},
    {"*-memory-pool-byte-size cuda-virtual-address-size", SET("\"max_memory_bytes\"")},
    {"rate-limit*", "use --workers, and " SET("\"max_queue\"")},
    {"trace-*", NOT_NEEDED "no traces are made; \"access_log\" shows the id in each request's traceparent"},
    {"cache-* response-cache-*", NOT_NEEDED "answers are not cached"},
    {"allow-client-shm max-shm-regions", NOT_NEEDED "shared memory is not supported; send binary tensors"},
    {"*sagemaker* *vertex-ai*", NOT_NEEDED "those routes are not served; --listen gives the address of ours"},
    {"model-namespacing", "give each model a name of its own, with NAME=PATH"},
    {"model-load-retry-count", NOT_NEEDED "a model that failed is tried again at each reload"},
    {"id repoagent-directory enable-peer-access", NOT_NEEDED "the server has nothing that it would set"},
};

const char *hs_instead_of_triton_flag(const char *argument)
{
    char name[64], pattern[64];

    if (sscanf(argument, "--%63[^=]", name) != 1)
        return NULL;
    for (size_t i = 0; i < HS_COUNT_OF(rows); i++) {
        const char *rest = rows[i].patterns;

        for (int length; sscanf(rest, "%63s%n", pattern, &length) == 1; rest += length)
            if (fnmatch(pattern, name, 0) == 0)
                return rows[i].way;
    }
    return NULL;
}
