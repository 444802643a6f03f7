"""The rate of answers over gRPC, beside our own HTTP and Triton's gRPC."""

import math
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench.report import progress, table
from bench.serving import contenders, workloads
from bench.serving.contenders import CPUS, Contender
from bench.serving.findings import Findings, amount, at_least
from bench.serving.load import CROWD, settle, turn_of_wrk
from bench.timing import take_turns
from support import assert_outputs_close
from support.http2 import SERVICE, framed
from support.oip import GRPC, Ask, GrpcClient


def failures(contender: Contender) -> int:
    """h2load sees only HTTP's status, which gRPC leaves at 200."""
    with GrpcClient(contender.grpc_address) as client:
        return int(client.statistics("m")[0]["inference_stats"].get("fail", {}).get("count", 0))


def turn_of_h2load(contender: Contender, options: Sequence[object]) -> float:
    before = failures(contender)
    headers = ["--header", "content-type: application/grpc", "--header", "te: trailers"]
    command = ["h2load", *headers, *options, f"http://{contender.grpc_address}{SERVICE}ModelInfer"]
    printed = subprocess.check_output(list(map(str, command)), text=True)
    settle(contender)
    found = re.search(r"([\d.]+) req/s.*\nrequests: .* 0 failed", printed)
    assert found and failures(contender) == before, printed
    return float(found[1])


def compare(
    workload: workloads.Workload, clients: int, rounds: int, seconds: float
) -> tuple[Sequence[float], float]:
    """The rates of our HTTP, our gRPC and Triton's gRPC if that is installed; and their spread."""
    progress(f"{workload.title}, clients: {clients}")
    ask = Ask("m", workload.inputs[0])
    copies, threads = (1, CPUS) if clients == 1 else (min(CPUS, clients), 1)
    with ExitStack() as stack:
        servers = [stack.enter_context(contenders.hotshape(workload.model, *GRPC))]
        if contenders.triton_version():
            servers.append(stack.enter_context(contenders.triton(workload, copies, threads)))
        message = Path(stack.enter_context(tempfile.TemporaryDirectory()), "message")
        message.write_bytes(framed(ask))
        over_http = stack.enter_context(
            turn_of_wrk(servers[0], workload.requests, clients, seconds, workload.is_tiny)
        )
        turns: list[Callable[[], float]] = [over_http]
        # h2load ends a turn after a count, so that no call is cancelled.
        share = math.ceil(over_http() * seconds)
        for server, count in zip(servers, [share, share // 20 if workload.is_tiny else share], strict=False):
            with GrpcClient(server.grpc_address) as client:
                assert_outputs_close(client.ask(ask).outputs, workload.expected[0])
            options = ["--data", message, "--clients", clients, "--requests", max(count, clients)]
            turns.append(partial(turn_of_h2load, server, options))
        return take_turns(turns, rounds)


def measure(rounds: int, seconds: float) -> Findings:
    cases = [(workloads.tiny_mlp(), CROWD), (workloads.resnet(is_binary=True), 1)]
    results = [compare(workload, clients, rounds, seconds) for workload, clients in cases]
    (tiny, _), (image, _) = results
    rows = [
        [workload.title.split(",")[0], str(clients), *map(amount, rates), f"{spread:.0%}"]
        for (workload, clients), (rates, spread) in zip(cases, results, strict=True)
    ]
    names = ["Our HTTP", "Our gRPC", "Triton's gRPC"][: len(tiny)]
    targets = [
        at_least("Tiny MLP, gRPC as a share of HTTP", tiny[1] / tiny[0], 0.7, "{:.0%}"),
        *(at_least("Tiny MLP, gRPC against Triton's", tiny[1] / rate, 3, "{:.1f}x") for rate in tiny[2:]),
        at_least("ResNet-18, gRPC as a share of binary HTTP", image[1] / image[0], 0.97, "{:.1%}"),
    ]
    return Findings(
        "Answers a second. h2load makes the gRPC calls, with raw contents and one call at a time on each "
        "connection. Over HTTP the MLP is sent JSON, and ResNet-18 binary tensors.\n\n"
        + table(["Workload", "Clients", *names, "Spread"], rows),
        targets,
    )
