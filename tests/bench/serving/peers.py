"""The rate of answers beside other servers."""

from contextlib import ExitStack
from importlib.metadata import version

from bench.report import progress, table
from bench.serving import contenders, workloads
from bench.serving.contenders import CPUS
from bench.serving.findings import Findings, amount, at_least
from bench.serving.load import CROWD, Race, race


def compare(workload: workloads.Workload, clients: int, rounds: int, seconds: float) -> Race:
    """Ours, Python, Triton if installed; and for a tiny model, one Python process and the empty handler."""
    progress(f"{workload.title}, clients: {clients}")
    copies, threads = (1, CPUS) if clients == 1 else (min(CPUS, clients), 1)
    servers = [contenders.hotshape(workload.model), contenders.python_server(workload.model, copies, threads)]
    if contenders.triton_version():
        servers.append(contenders.triton(workload, copies, threads))
    if workload.is_tiny:
        servers.append(contenders.python_server(workload.model, 1, 1))
    with ExitStack() as stack:
        running = [stack.enter_context(server) for server in servers]
        for each in running:
            each.check(workload)
        if workload.is_tiny:
            running.append(stack.enter_context(contenders.empty_handler()))
        return race(running, workload, clients, rounds, seconds)


def measure(rounds: int, seconds: float) -> Findings:
    triton = contenders.triton_version()
    peers = ["Python", "Triton"] if triton else ["Python"]
    rows = []

    def add(workload: workloads.Workload, clients: int) -> Race:
        result = compare(workload, clients, rounds, seconds)
        ours, *theirs = result.rates[: 1 + len(peers)]
        ratios = (f"{amount(rate)} ({ours / rate:.2f}x)" for rate in theirs)
        rows.append([workload.title, str(clients), amount(ours), *ratios, f"{result.spread:.0%}"])
        return result

    binary, minilm = workloads.resnet(is_binary=True), workloads.minilm()
    tiny = add(workloads.tiny_mlp(), CROWD)
    image = add(workloads.resnet(is_binary=False), 1)
    for workload in (binary, minilm):
        add(workload, 1)
        add(workload, CROWD)

    stack = ", ".join(f"{name} {version(name)}" for name in ("FastAPI", "uvloop", "httptools", "orjson"))
    about_triton = (
        f"Triton is the server in nvidia-pytriton {triton}. That wheel has no ONNX back end, so ONNX Runtime "
        "runs in its Python back end, which costs a hop between processes that Triton's container does "
        "not pay."
        if triton
        else "Triton was not measured: build/triton does not have tests/requirements/bench-triton.txt."
    )
    names = ["Hotshape", *peers, "one Python process", "the empty handler"]
    costs = ", ".join(
        f"{name} {amount(cost)}" for name, cost in zip(names, tiny.cpu_microseconds, strict=True)
    )
    return Findings(
        "Answers a second, and in brackets ours as a multiple of that. Hotshape has no settings. Python is "
        f"ONNX Runtime behind {stack}, with no validation. {about_triton} Both peers are set up for each "
        "row: one process with every CPU for one client, and a process for each CPU otherwise.\n\n"
        + table(["Workload", "Clients", "Hotshape", *peers, "Spread"], rows)
        + f"\n\nThe MLP's widths are {', '.join(map(str, workloads.MLP_WIDTHS))}. JSON floats are as Python "
        f"prints them, about 20 bytes each. MiniLM takes {len(minilm.inputs)} lengths from "
        f"{min(workloads.MIXED_LENGTHS)} to {max(workloads.MIXED_LENGTHS)} in a cycle, as binary tensors.\n\n"
        "A libmicrohttpd handler that drops the MLP's request and sends a prepared answer does "
        f"{amount(tiny.rates[-1])} a second, which is {tiny.rates[-1] / tiny.rates[1]:.1f}x Python's "
        f"rate. One Python process does {amount(tiny.rates[-2])}, and ours is "
        f"{tiny.rates[0] / tiny.rates[-2]:.1f}x that. "
        f"CPU time for one such request, in microseconds: {costs}.",
        [
            at_least(
                "Tiny MLP, 32 clients, of the empty handler", tiny.rates[0] / tiny.rates[-1], 0.6, "{:.0%}"
            ),
            at_least("Tiny MLP, 32 clients, against Python", tiny.rates[0] / tiny.rates[1], 10, "{:.1f}x"),
            at_least(
                "ResNet-18, JSON, one client, against Python", image.rates[0] / image.rates[1], 2, "{:.2f}x"
            ),
        ],
    )
