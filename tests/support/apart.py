"""Calls functions in another process.

KServe's package and tritonclient.grpc define the same protobuf messages, so no process can import both.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pkgutil import resolve_name
from typing import Any


def _call(name: str, *arguments: object) -> object:
    return resolve_name(name)(*arguments)


@cache
def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def call_apart(name: str, *arguments: object) -> Any:
    """`name` is MODULE:FUNCTION."""
    return _process().submit(_call, name, *arguments).result()
