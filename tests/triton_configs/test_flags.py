"""tritonserver's command line."""

import subprocess

import pytest

from e2e import zoo
from e2e.helpers import assert_mentions
from support import BINARY, Server, hotshape, save_model
from support.oip import GrpcClient
from support.process import PATIENCE_SECONDS, environment

# Triton's, but for the four that are ours too.
FLAGS = """
    id exit-timeout-secs model-store exit-on-error disable-auto-complete-config strict-model-config
    strict-readiness model-control-mode repository-poll-secs load-model model-config-name
    model-load-thread-count model-load-retry-count model-namespacing enable-peer-access log-verbose log-info
    log-warning log-error log-format log-file allow-http http-address reuse-http-port
    http-header-forward-pattern http-thread-count http-max-input-size http-restricted-api allow-grpc
    grpc-address reuse-grpc-port grpc-header-forward-pattern grpc-infer-thread-count
    grpc-infer-allocation-pool-size grpc-max-response-pool-size grpc-use-ssl grpc-use-ssl-mutual
    grpc-server-cert grpc-server-key grpc-root-cert grpc-infer-response-compression-level
    grpc-keepalive-time grpc-keepalive-timeout grpc-keepalive-permit-without-calls
    grpc-http2-max-pings-without-data grpc-http2-min-recv-ping-interval-without-data
    grpc-http2-max-ping-strikes grpc-max-connection-age grpc-max-connection-age-grace
    grpc-restricted-protocol allow-sagemaker sagemaker-port sagemaker-safe-port-range sagemaker-thread-count
    allow-vertex-ai vertex-ai-port vertex-ai-thread-count vertex-ai-default-model allow-metrics
    allow-gpu-metrics allow-cpu-metrics metrics-address metrics-interval-ms metrics-config trace-config
    trace-file trace-level trace-rate trace-count trace-log-frequency backend-directory backend-config
    repoagent-directory cache-config cache-directory response-cache-byte-size rate-limit rate-limit-resource
    pinned-memory-pool-byte-size cuda-memory-pool-byte-size cuda-virtual-address-size
    min-supported-compute-capability buffer-manager-thread-count host-policy model-load-gpu-limit
    allow-client-shm
"""


def test_tritons_four_flags(tmp_path):
    for name in ("a", "b"):
        save_model(zoo.dense(), tmp_path / f"repository-{name}" / name / "1" / "model.onnx")
    repositories = [
        f"--model-repository={tmp_path}/repository-a",
        "--model-repository",
        tmp_path / "repository-b",
    ]
    with Server(*repositories, "--http-port=0", "--grpc-port", 0, "--metrics-port=0", listen=None) as server:
        monitor = server.at(server.wait_for_log(r"listening on (\S+) for health and metrics")[1])
        assert server.get("/v2/models").json() == {"models": ["a", "b"]}
        assert (monitor.get("/metrics").status, monitor.get("/v2/models").status) == (200, 404)
        assert server.log.count("listening on ") == server.log.count("listening on 127.0.0.1:") == 3
        with GrpcClient.of(server) as client:
            assert client.is_ready("b")


def test_the_command_may_be_left_out(tmp_path):
    save_model(zoo.dense(), tmp_path / "m" / "1" / "model.onnx")
    command = [BINARY, "--http-port=0", f"--model-repository={tmp_path}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as process:
        assert any("1 of 1 models ready" in line for line in process.stderr)
        process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0


def test_every_other_flag_is_told_what_to_do_instead():
    for flag in FLAGS.split():
        assert f"--{flag} is a flag of Triton's; " in hotshape("serve", f"--{flag}=1", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model-repository=/m", "--grpc-address", "0.0.0.0"], ["--grpc-listen 0.0.0.0:8001"]),
        (["serve", "--model-control-mode=poll"], ["poll_seconds"]),
        (["serve", "--model-repository=s3://bucket/models"], ["copy or mount"]),
        (["serve", "--grpc-port=0.0.0.0:1"], ["--grpc-port", "not a port"]),
    ],
)
def test_a_message(arguments, words):
    assert_mentions(hotshape(*arguments, status=2).stderr, *words)
