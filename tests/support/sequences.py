"""A caller of one sequence, over either transport."""

from dataclasses import dataclass
from typing import Any

from .oip import Ask, GrpcClient, HttpClient
from .wire import Array, Tensors


@dataclass
class Sequence:
    client: GrpcClient | HttpClient
    model: str
    id: int | str = 1
    version: str = ""
    has_started: bool = False

    def request(self, inputs: Tensors, end: bool = False, **fields: Any) -> Ask:
        parameters = {"sequence_id": self.id, "sequence_start": not self.has_started, "sequence_end": end}
        return Ask(self.model, inputs, self.version, parameters=parameters, **fields)

    def __call__(self, inputs: Tensors, end: bool = False) -> dict[str, Array]:
        outputs = self.client.ask(self.request(inputs, end)).outputs
        self.has_started = True
        return outputs
