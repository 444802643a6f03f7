"""The rate of answers over gRPC, beside our own HTTP and Triton's gRPC."""

import math
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench.report import progress, table
from bench.serving import contenders, workloads
from bench.serving.contenders import CPUS, Contender
from bench.serving.findings import Findings, amount, at_least
from bench.serving.load import CROWD, settle, turn_of_wrk
from bench.timing import interleave, paired_ratio, summarise
from support import assert_outputs_close
from support.http2 import SERVICE, framed
from support.oip import GRPC, Ask, GrpcClient

GRPC_HEADERS = {"content-type": "application/grpc", "te": "trailers"}


def failures(contender: Contender) -> int:
    """h2load sees only HTTP's status, which gRPC leaves at 200."""
    with GrpcClient(contender.grpc_address) as client:
        return int(client.statistics("m")[0]["inference_stats"].get("fail", {}).get("count", 0))


def turn_of_h2load(contender: Contender, url: str, headers: Mapping[str, str], *options: object) -> float:
    before = failures(contender)
    command = ["h2load", *(f"--header={name}: {value}" for name, value in headers.items()), *options, url]
    printed = subprocess.check_output(list(map(str, command)), text=True)
    settle(contender)
    found = re.search(r"([\d.]+) req/s.*\nrequests: .* 0 failed", printed)
    assert found and failures(contender) == before, printed
    return float(found[1])


def compare(workload: workloads.Workload, clients: int, rounds: int, seconds: float) -> list[list[float]]:
    """The rates of our HTTP under wrk and h2load, our gRPC, and Triton's if installed, by turn."""
    progress(f"{workload.title}, clients: {clients}")
    ask = Ask("m", workload.inputs[0])
    copies, threads = (1, CPUS) if clients == 1 else (min(CPUS, clients), 1)
    with ExitStack() as stack:
        servers = [stack.enter_context(contenders.hotshape(workload.model, *GRPC))]
        if contenders.triton_version():
            servers.append(stack.enter_context(contenders.triton(workload, copies, threads)))
        folder, request = Path(stack.enter_context(tempfile.TemporaryDirectory())), workload.requests[0]
        (folder / "message").write_bytes(framed(ask))
        (folder / "body").write_bytes(request.body)
        over_http = stack.enter_context(
            turn_of_wrk(servers[0], workload.requests, clients, seconds, workload.is_tiny)
        )
        # h2load ends a turn after a count, so that no call is cancelled.
        share = math.ceil(over_http() * seconds)
        url, options = f"http://{servers[0].address}{request.path}", [f"--clients={clients}", "--requests"]
        turns: list[Callable[[], float]] = [
            over_http,
            partial(
                turn_of_h2load,
                servers[0],
                url,
                request.headers,
                "--h1",
                f"--data={folder}/body",
                *options,
                share,
            ),
        ]
        for server, count in zip(servers, [share, share // 20 if workload.is_tiny else share], strict=False):
            with GrpcClient(server.grpc_address) as client:
                assert_outputs_close(client.ask(ask).outputs, workload.expected[0])
            url = f"http://{server.grpc_address}{SERVICE}ModelInfer"
            turns.append(
                partial(
                    turn_of_h2load,
                    server,
                    url,
                    GRPC_HEADERS,
                    f"--data={folder}/message",
                    *options,
                    max(count, clients),
                )
            )
        return interleave(turns, rounds)


def measure(rounds: int, seconds: float) -> Findings:
    cases = [(workloads.tiny_mlp(), CROWD), (workloads.resnet(is_binary=True), 1)]
    turns = [compare(workload, clients, rounds, seconds) for workload, clients in cases]
    results = [summarise(each) for each in turns]
    # The machine drifts by more than the difference, so each turn is compared with its neighbour.
    tiny, image = results[0][0], paired_ratio(turns[1][2], turns[1][1])
    rows = [
        [workload.title.split(",")[0], str(clients), *map(amount, rates), f"{spread:.0%}"]
        for (workload, clients), (rates, spread) in zip(cases, results, strict=True)
    ]
    names = ["HTTP, wrk", "HTTP, h2load", "gRPC", "Triton's gRPC"][: len(tiny)]
    targets = [
        at_least("Tiny MLP, gRPC as a share of HTTP at its best", tiny[2] / max(tiny[:2]), 0.7, "{:.0%}"),
        *(at_least("Tiny MLP, gRPC against Triton's", tiny[2] / rate, 3, "{:.1f}x") for rate in tiny[3:]),
        at_least(
            "ResNet-18, gRPC as a share of binary HTTP, both under h2load",
            image.median,
            0.97,
            "{:.1%}",
        ),
    ]
    return Findings(
        "Answers a second. h2load makes the gRPC calls, with raw contents and one call at a time on each "
        "connection. Over HTTP the MLP is sent JSON, and ResNet-18 binary tensors. wrk has no HTTP/2, and "
        "takes less of "
        "the CPUs than h2load does to send a large body.\n\n"
        + f"Turn by turn, gRPC has {image} of HTTP's rate for ResNet-18.\n\n"
        + table(["Workload", "Clients", *names, "Spread"], rows),
        targets,
    )
