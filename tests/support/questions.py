"""Questions about texts that both the server and the model's own library can answer (fixtures/texts.py)."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Literal

import numpy as np

from .reference import TOLERANCE, assert_close
from .server import Server


@dataclass
class Question:
    """To rank, the first text is the query. `options` have the names that the libraries give them."""

    action: Literal["embed", "rank", "classify", "tag"]
    texts: Sequence[Any]
    options: dict[str, Any] = field(default_factory=dict)


def ask(server: Server, model: str, question: Question) -> Any:
    """Scores come in the texts' order, and a classifier's are by label."""
    body: dict[str, Any] = {"inputs": question.texts, "parameters": question.options}
    if question.action == "rank":
        body = {"query": question.texts[0], "texts": question.texts[1:]}
    reply = server.post(f"/models/{model}", body)
    assert reply.status == HTTPStatus.OK, reply.body[:500]
    answer = reply.json()
    if question.action == "rank":
        return [each["score"] for each in sorted(answer, key=lambda each: each["index"])]
    if question.action == "classify":
        return [{each["label"]: each["score"] for each in labels} for labels in answer]
    return answer


def _split(value: Any, floats: list[float]) -> Any:
    """The value without its floats, which are appended to `floats`."""
    if isinstance(value, dict):
        return {
            key: _split(value[key], floats) if key not in ("start", "end", "index") else value[key]
            for key in sorted(value)
        }
    if isinstance(value, list):
        return [_split(each, floats) for each in value]
    if isinstance(value, str):
        return value
    floats.append(value)
    return None


def assert_agrees(actual: Any, expected: Any, tolerance: float = TOLERANCE) -> None:
    """Words, labels and offsets are the same, and each text's numbers are within the tolerance."""
    if expected and not isinstance(expected[0], list | dict):
        actual, expected = [actual], [expected]
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        our_floats: list[float] = []
        their_floats: list[float] = []
        assert json.dumps(_split(ours, our_floats)) == json.dumps(_split(theirs, their_floats))
        assert_close(np.array(our_floats, float), np.array(their_floats, float), tolerance)
