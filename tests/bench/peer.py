"""Usage: python -m bench.peer RUNTIME MODEL THREADS INPUTS.npz OUTPUTS.npz

Holds a model in ONNX Runtime or OpenVINO. It saves one answer and says so; then for each number of seconds on
standard input it prints the median time of a run. The first such turn takes longer.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from bench.timing import median_ms

Inputs = dict[str, NDArray[Any]]
Run = Callable[[], Sequence[NDArray[Any]]]


def import_openvino() -> ModuleType:
    """Without its telemetry, which would report the import to its makers."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    module: ModuleType = openvino
    return module


def in_onnxruntime(model: Path, inputs: Inputs, threads: int, is_static: bool) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    for port in onnx.load(model, load_external_data=False).graph.input if is_static else []:
        for dim, size in zip(port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=True):
            if dim.dim_param:
                options.add_free_dimension_override_by_name(dim.dim_param, size)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: list(session.run(None, inputs))


def in_openvino(model: Path, inputs: Inputs, threads: int, is_static: bool) -> Run:
    core = import_openvino().Core()
    network = core.read_model(model)
    if is_static:
        network.reshape({name: list(values.shape) for name, values in inputs.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    # It would compute in BF16 where the CPU can.
    request = core.compile_model(network, "CPU", settings | {"INFERENCE_PRECISION_HINT": "f32"})
    request = request.create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


RUNTIMES = {"onnxruntime": in_onnxruntime, "openvino": in_openvino}


def main(runtime: str, model: str, threads: str, inputs: str, outputs: str) -> None:
    load = partial(RUNTIMES[runtime], Path(model), dict(np.load(inputs)), int(threads))
    forms = [load(False)]
    np.savez(outputs, *forms[0]())
    with suppress(RuntimeError):
        static = load(True)
        static()
        forms.append(static)
    print("ready", flush=True)
    for seconds in sys.stdin:
        # The file's own shapes or static ones, whichever suits it. Only now is the machine idle.
        if len(forms) > 1:
            times = [[median_ms(run, float(seconds)) for run in forms] for _ in range(3)]
            forms = [forms[int(np.argmin(np.min(times, axis=0)))]]
        print(median_ms(forms[0], float(seconds)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
