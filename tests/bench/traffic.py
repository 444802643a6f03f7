"""Load on loopback that does not wait for answers, and a prober of liveness beside it."""

import asyncio
import http.client
import time
from collections import Counter
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from support import Server


@dataclass
class Flood:
    """Sends at a fixed rate, on as many connections as that takes."""

    server: Server
    request: bytes
    statuses: Counter[str] = field(default_factory=Counter)
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = field(default_factory=list)

    async def send_one(self) -> None:
        host, port = self.server.address.rsplit(":", 1)
        try:
            reader, writer = self.idle.pop() if self.idle else await asyncio.open_connection(host, int(port))
            writer.write(self.request)
            head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
            await reader.readexactly(int(head.split("\ncontent-length:")[1].split()[0]))
        except (OSError, asyncio.IncompleteReadError):
            self.statuses["lost"] += 1
            return
        self.statuses[head.split()[1]] += 1
        if "connection: close" in head:
            writer.close()
        else:
            self.idle.append((reader, writer))

    async def run(self, rate: float, seconds: float) -> float:
        """Gives the rate that was reached, once every request has ended."""
        started, sent = time.perf_counter(), []
        for number in range(int(rate * seconds)):
            await asyncio.sleep(started + number / rate - time.perf_counter())
            sent.append(asyncio.create_task(self.send_one()))
        reached = len(sent) / (time.perf_counter() - started)
        await asyncio.gather(*sent)
        for _, writer in self.idle:
            writer.close()
        return reached


def probe_liveness(address: str, seconds: float, results: Connection) -> None:
    """Sends back the milliseconds of each check. Each is on a new connection, as a supervisor's is."""
    times, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end:
        started = time.perf_counter()
        connection = http.client.HTTPConnection(address)
        connection.request("GET", "/v2/health/live")
        assert connection.getresponse().status == http.HTTPStatus.OK
        times.append(1000 * (time.perf_counter() - started))
        connection.close()
        time.sleep(0.01)
    results.send(times)
