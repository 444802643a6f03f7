"""Debian's Prometheus, which ./dev unpacks, on loopback."""

import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from .process import PATIENCE_SECONDS, ROOT

PROMETHEUS = ROOT / "build/tools/prometheus/usr/bin/prometheus"
PROMTOOL = PROMETHEUS.with_name("promtool")

T = TypeVar("T")


class Prometheus:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process = process
        self._log = log
        self._address = self.wait(lambda: re.findall(r'"Listening on".* address=(\S+)', log.read_text()))[0]
        self.wait(lambda: "Server is ready" in log.read_text())

    def wait(self, condition: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            assert self._process.poll() is None and time.monotonic() < deadline, self._log.read_text()
            time.sleep(0.2)
        return result

    def ask(self, route: str, parameters: Mapping[str, str] | None = None) -> Any:
        with closing(HTTPConnection(self._address, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("GET", f"/api/v1/{route}?{urlencode(parameters or {})}")
            answer = json.load(connection.getresponse())
        assert answer["status"] == "success" and not answer.get("warnings"), (parameters, answer)
        return answer["data"]

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """The labels and value of each series, but for those that are NaN."""
        series = self.ask("query", {"query": expression})["result"]
        return [(each["metric"], float(each["value"][1])) for each in series if each["value"][1] != "NaN"]


@contextmanager
def scraping(folder: Path, jobs: Mapping[str, Sequence[str]], rules: Path) -> Iterator[Prometheus]:
    """Scrapes each job's addresses, and evaluates the rules, every second."""
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [{"job_name": job, "static_configs": [{"targets": jobs[job]}]} for job in jobs],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
    log = folder / "prometheus.log"
    with (
        log.open("wb") as output,
        subprocess.Popen([str(PROMETHEUS), *flags], cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            yield Prometheus(process, log)
        finally:
            process.kill()
