"""ONNX Runtime in Triton's Python back end, which is the only one that its wheel has."""

import json
import os
import sys
from typing import Any

# The back end's interpreter knows no virtual environment, and does not read this variable.
sys.path.insert(0, os.environ["PYTHONPATH"])

import onnxruntime
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        parameters = json.loads(arguments["model_config"])["parameters"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(parameters["threads"]["string_value"])
        self.session = onnxruntime.InferenceSession(
            parameters["file"]["string_value"], options, providers=["CPUExecutionProvider"]
        )
        self.names = [output.name for output in self.session.get_outputs()]

    def answer(self, request: Any) -> Any:
        results = self.session.run(self.names, {each.name(): each.as_numpy() for each in request.inputs()})
        return backend.InferenceResponse(list(map(backend.Tensor, self.names, results)))

    def execute(self, requests: list[Any]) -> list[Any]:
        return list(map(self.answer, requests))
