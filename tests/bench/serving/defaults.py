"""The default workers and threads beside the ways to share out the CPUs by hand."""

from contextlib import ExitStack

from bench.report import progress, table
from bench.serving import contenders, workloads
from bench.serving.contenders import CPUS
from bench.serving.findings import Findings, amount, at_least
from bench.serving.load import CROWD, race

# Workers and threads: from one team of all the CPUs to one worker for each.
SETTINGS = [(CPUS // threads, threads) for threads in sorted({CPUS, min(CPUS, 4), min(CPUS, 2), 1})[::-1]]


def measure(rounds: int, seconds: float) -> Findings:
    options = [[], *(["--workers", workers, "--threads", threads] for workers, threads in SETTINGS)]
    shares: dict[int, list[float]] = {1: [], CROWD: []}
    rows = []
    for workload in (workloads.tiny_mlp(), workloads.resnet(is_binary=True), workloads.minilm()):
        with ExitStack() as stack:
            servers = [stack.enter_context(contenders.hotshape(workload.model, *each)) for each in options]
            for server in servers:
                server.check(workload)
            for clients, of_best in shares.items():
                progress(f"workers and threads for {workload.title}, clients: {clients}")
                result = race(servers, workload, clients, rounds, seconds)
                of_best.append(result.rates[0] / max(result.rates[1:]))
                figures = [*map(amount, result.rates), f"{of_best[-1]:.0%}", f"{result.spread:.0%}"]
                rows.append([workload.title, str(clients), *figures])
    names = [f"{workers} x {threads}" for workers, threads in SETTINGS]
    return Findings(
        "Answers a second with the default, and with workers x threads.\n\n"
        + table(["Workload", "Clients", "Default", *names, "Default of the best", "Spread"], rows),
        [
            at_least("The default of the best setting, one client, at worst", min(shares[1]), 0.9, "{:.0%}"),
            at_least("The same for 32 clients", min(shares[CROWD]), 0.9, "{:.0%}"),
        ],
    )
