"""The memory of a daemon that serves the demo and has nothing to do."""

from bench.measure import resident_bytes
from bench.report import progress
from bench.serving.findings import Findings, at_most
from support import ROOT, Server

MODELS = ROOT / "conf" / "models"


def measure(rounds: int, seconds: float) -> Findings:
    progress("the idle daemon")
    with Server(MODELS) as server:
        ready = resident_bytes(server.process.pid) / 1e6
        reply = server.post("/v2/models/digits/infer", (MODELS / "digits" / "request.json").read_bytes())
        assert reply.status == 200
        used = resident_bytes(server.process.pid) / 1e6
    return Findings(
        f"Serving the demo with no settings, the daemon has {ready:.1f} MB resident when it is ready, and "
        f"{used:.1f} MB after a request. That includes the pages of shared libraries.",
        [at_most("The idle daemon with the demo, resident", used, 15, "{:.1f} MB")],
    )
