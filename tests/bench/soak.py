"""The daemon's memory through a long storm of good, bad and vanishing clients."""

import tempfile
import time
from pathlib import Path

from bench.report import progress, table
from stress.storm import Storm, furnish
from support import Server

CLIENTS = 8
PERIODS = 5


def period_row(storm: Storm, seconds: float) -> list[str]:
    def goes_on() -> bool:
        time.sleep(0.01)
        return time.monotonic() < end

    end = time.monotonic() + seconds
    storm.rage(CLIENTS, goes_on)
    storm.server.wait_until(lambda: storm.server.metric("hotshape_connections") == 1)
    resident, threads, descriptors = (
        storm.server.metric(f"process_{name}") for name in ("resident_memory_bytes", "threads", "open_fds")
    )
    loads = storm.server.metric("hotshape_loads_total")
    return [f"{each:,.0f}" for each in (storm.done.total(), loads, resident / 1e6, threads, descriptors)]


def report(minutes: float) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder, Server(*furnish(Path(folder))) as server:
        storm = Storm(server, Path(folder))
        for period in range(1, PERIODS + 1):
            rows.append([f"{minutes * period / PERIODS:g}", *period_row(storm, 60 * minutes / PERIODS)])
            progress(", ".join(rows[-1]))
    header = ["After, min", "Clients' acts", "Loads", "Resident, MB", "Threads", "Descriptors"]
    return f"{CLIENTS} clients. Every good request was answered rightly.\n\n{table(header, rows)}"
