"""Clients that keep a server busy while a test does something to it. They never retry."""

import http.client
import threading
import time
from collections.abc import Generator
from contextlib import closing
from typing import Self

from .oip import Ask, GrpcClient
from .process import PATIENCE_SECONDS
from .reference import assert_outputs_close
from .server import Reply
from .wire import Tensors, binary_request

CLIENTS = 4
MOST_REQUESTS = 100_000  # for each client
PAUSE_SECONDS = 0.002


class Traffic:
    """Half of the clients keep their connections, and half open one for each request.

    Leaving the `with` block demands that every request had the expected answer.
    """

    def __init__(self, address: str, model: str, inputs: Tensors, expected: Tensors) -> None:
        self._address = address
        self._model, self._inputs = model, inputs
        self._expected = expected
        self._is_over = threading.Event()
        self._threads = [threading.Thread(target=self._send, args=[i]) for i in range(CLIENTS)]
        self._answers = [0] * CLIENTS
        self._failures: list[str] = []

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_over.set()
        for thread in self._threads:
            thread.join()
        assert not self._failures, f"after {self.answered} answers: {self._failures}"

    @property
    def answered(self) -> int:
        return sum(self._answers)

    def wait_for_answers(self, count: int = 20) -> None:
        """Until every client has had this many more."""
        goals = [answers + count for answers in self._answers]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while any(answers < goal for answers, goal in zip(self._answers, goals, strict=True)):
            assert not self._failures and time.monotonic() < deadline, self._failures
            time.sleep(0.01)

    def _ask_often(self, keeps_connection: bool) -> Generator[Tensors, None, None]:
        request = (f"/v2/models/{self._model}/infer", *binary_request(self._inputs))
        with closing(http.client.HTTPConnection(self._address, timeout=PATIENCE_SECONDS)) as connection:
            while True:
                connection.request("POST", *request)
                yield dict(Reply.read(connection.getresponse()).outputs)
                if not keeps_connection:
                    connection.close()

    def _send(self, client: int) -> None:
        try:
            with closing(self._ask_often(client % 2 == 0)) as answers:
                while not self._is_over.wait(PAUSE_SECONDS) and self._answers[client] < MOST_REQUESTS:
                    assert_outputs_close(next(answers), self._expected)
                    self._answers[client] += 1
        except Exception as failure:
            self._failures.append(f"client {client}: {failure!r}")


class GrpcTraffic(Traffic):
    def _ask_often(self, keeps_connection: bool) -> Generator[Tensors, None, None]:
        while True:
            with GrpcClient(self._address) as client:
                yield client.ask(Ask(self._model, self._inputs)).outputs
                while keeps_connection:
                    yield client.ask(Ask(self._model, self._inputs)).outputs
