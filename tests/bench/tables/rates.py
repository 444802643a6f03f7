"""The rate of answers to requests of one row."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from bench.report import progress, table
from bench.serving import contenders
from bench.serving.contenders import CPUS, Contender, ask, free_port, running
from bench.serving.findings import Findings, amount, at_least
from bench.serving.load import CROWD, turn_of_wrk
from bench.serving.workloads import Request, Workload, compact_json
from bench.tables.ensembles import FEATURES, LIGHTGBM_FILE, PEERS, Ensemble, rows
from bench.timing import take_turns

DIFFERENT_ROWS = 16
COLUMNS = [f"feature_{i}" for i in range(FEATURES)]


@contextmanager
def mlserver(model: Path) -> Iterator[Contender]:
    """With no worker processes and no log, which is its fastest for a small model."""
    port = free_port()
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
    files = {
        "settings.json": {"host": "127.0.0.1", "parallel_workers": 0, "debug": False} | ports,
        "model-settings.json": {
            "name": "m",
            "implementation": "mlserver_lightgbm.LightGBMModel",
            "parameters": {"uri": str(model)},
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, settings in files.items():
            Path(folder, name).write_text(json.dumps(settings))
        env = {"OMP_NUM_THREADS": "1", "MLSERVER_METRICS_DIR": folder, "MLSERVER_ENVIRONMENTS_DIR": folder}
        with running([PEERS / "mlserver", "start", folder], port, "Loaded model", env) as pid:
            yield Contender(f"127.0.0.1:{port}", [pid])


def record_of(row: list[float]) -> Request:
    body = compact_json({"instances": [dict(zip(COLUMNS, row, strict=True))]})
    return Request(body, {"Content-Type": "application/json"}, "/v1/models/m:predict")


def measure(rounds: int) -> Findings:
    ensemble, x = Ensemble("LightGBM", 100), rows(DIFFERENT_ROWS)
    progress(f"{ensemble}, clients: {CROWD}")
    workload = Workload(str(ensemble), ensemble.path, [{"x": row[None]} for row in x], is_binary=False)
    ensemble.path.with_suffix(".json").write_text(json.dumps({"columns": COLUMNS}))
    with ExitStack() as stack:
        ours = stack.enter_context(contenders.hotshape(ensemble.path))
        python = stack.enter_context(contenders.python_server(ensemble.path, CPUS, 1))
        seldon = stack.enter_context(mlserver(ensemble.path.with_name(LIGHTGBM_FILE)))
        ours.check(workload)
        python.check(workload)
        answer = ask(seldon.connect(), workload.requests[0]).json()["outputs"][0]["data"]
        np.testing.assert_allclose(answer, workload.expected[0]["probabilities"][:, 1], atol=1e-5)
        races = {
            "Hotshape, v2": (ours, workload.requests),
            "Hotshape, records": (ours, [record_of(row) for row in x.tolist()]),
            "Python": (python, workload.requests),
            "MLServer": (seldon, workload.requests),
            "A handler that does nothing": (
                stack.enter_context(contenders.empty_handler()),
                workload.requests,
            ),
        }
        turns = [stack.enter_context(turn_of_wrk(*each, CROWD, 1, is_tiny=True)) for each in races.values()]
        rates, spread = take_turns(turns, rounds)
    lines = [[name, amount(rate), f"{rates[0] / rate:.2f}"] for name, rate in zip(races, rates, strict=True)]
    return Findings(
        f"{ensemble}, from {CROWD} clients on the same CPUs, with one row in each request. Python is ONNX "
        "Runtime behind FastAPI, with a process for each CPU. MLServer runs LightGBM itself. "
        f"The spread is {spread:.0%}.\n\n" + table(["Server", "Answers a second", "Ours over it"], lines),
        [
            at_least(f"One row as {form}, against the faster peer", rate / max(rates[2:4]), 8, "{:.1f}x")
            for form, rate in zip(["a v2 tensor", "a record"], rates, strict=False)
        ],
    )
