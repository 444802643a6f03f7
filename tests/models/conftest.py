"""Serves one real model at a time, with each placement in turn."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from support import Server, Tensors

Infer = Callable[[Tensors], Tensors]


@pytest.fixture(params=["none", "auto", "dnnl"])
def serve(request: pytest.FixtureRequest) -> Iterator[Callable[[Path], Infer]]:
    """serve(path) gives a function from inputs to outputs, which lasts for the test."""
    with ExitStack() as servers:

        def start(path: Path) -> Infer:
            server = Server(f"model={path}", "--delegates", request.param, "--threads", 2, "--workers", 1)
            return partial(servers.enter_context(server).infer, "model")

        yield start
