"""Clients that keep a server busy while a test does something to it. They never retry."""

import http.client
import threading
import time
from typing import Self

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
        self._request = (f"/v2/models/{model}/infer", *binary_request(inputs))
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

    def _send(self, client: int) -> None:
        connection = http.client.HTTPConnection(self._address, timeout=PATIENCE_SECONDS)
        try:
            while not self._is_over.wait(PAUSE_SECONDS) and self._answers[client] < MOST_REQUESTS:
                connection.request("POST", *self._request)
                assert_outputs_close(dict(Reply.read(connection.getresponse()).outputs), self._expected)
                self._answers[client] += 1
                if client % 2:
                    connection.close()
        except Exception as failure:
            self._failures.append(f"client {client}: {failure!r}")
        finally:
            connection.close()
