#include "daemon/commands/command.h"
#include "daemon/server/server.h"

static hs_status serve(const hs_invocation *invocation, hs_error *err)
{
    const hs_config *config = invocation->config;

    hs_log(HS_LOG_INFO, PACKAGE_STRING ": workers %zu, threads per worker %zu, instruction set %s",
           config->workers, config->threads, invocation->isa);
    return hs_serve(&invocation->search, invocation->sources, invocation->devices, err);
}

const hs_command hs_command_serve = {
    .name = "serve",
    .is_daemon = true,
    .summary = "serve models over HTTP and gRPC",
    .usage.takes = {[HS_OPTION_LISTEN] = true,
                    [HS_OPTION_GRPC_LISTEN] = true,
                    [HS_OPTION_MODEL_REPOSITORY] = true,
                    [HS_OPTION_HTTP_PORT] = true,
                    [HS_OPTION_GRPC_PORT] = true,
                    [HS_OPTION_METRICS_PORT] = true,
                    [HS_OPTION_DRAIN_DELAY] = true,
                    [HS_OPTION_WORKERS] = true},
    .usage.description =
        "Serves models by the Open Inference Protocol, as Triton does, until SIGTERM or Ctrl-C.\n"
        "It listens at once; /v2/health/ready answers 200 when the models have loaded.\n"
        "SIGHUP loads what has changed on disk.\n",
    .usage.examples = "  hotshape serve digits.onnx\n"
                      "  hotshape serve /var/lib/hotshape/models --listen 0.0.0.0:8000\n"
                      "  hotshape serve --model-repository=/models --grpc-port=8001 --metrics-port=8002\n"
                      "  curl localhost:8000/v2/models/digits\n"
                      "  curl localhost:8000/v2/models/digits/infer \\\n"
                      "    -d '{\"inputs\": [{\"name\": \"x\", \"datatype\": \"FP32\", \"shape\": [1,2], "
                      "\"data\": [0.5,1]}]}'\n",
    .run = serve,
};
