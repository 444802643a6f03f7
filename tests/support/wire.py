"""The Open Inference Protocol's bodies, to and from NumPy arrays."""

import json
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Tensors = Mapping[str, Array]

HEADER_LENGTH = "Inference-Header-Content-Length"

DATATYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(np.bool_),
    "UINT8": np.dtype(np.uint8),
    "UINT16": np.dtype(np.uint16),
    "UINT32": np.dtype(np.uint32),
    "UINT64": np.dtype(np.uint64),
    "INT8": np.dtype(np.int8),
    "INT16": np.dtype(np.int16),
    "INT32": np.dtype(np.int32),
    "INT64": np.dtype(np.int64),
    "FP16": np.dtype(np.float16),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "FP32": np.dtype(np.float32),
    "FP64": np.dtype(np.float64),
}


def datatype_of(array: Array) -> str:
    if array.dtype.kind in "OU":
        return "BYTES"
    return next(name for name, dtype in DATATYPES.items() if dtype == array.dtype)


def to_bytes(array: Array) -> bytes:
    if datatype_of(array) != "BYTES":
        return array.tobytes()
    elements = [
        each if isinstance(each, bytes) else each.encode(errors="surrogateescape")
        for each in array.ravel().tolist()
    ]
    return b"".join(len(each).to_bytes(4, "little") + each for each in elements)


def _from_bytes(data: bytes, dtype: np.dtype[Any]) -> Array:
    if dtype.kind != "O":
        return np.frombuffer(data, dtype)
    texts, at = [], 0
    while at < len(data):
        start, at = at + 4, at + 4 + int.from_bytes(data[at : at + 4], "little")
        texts.append(data[start:at].decode(errors="surrogateescape"))
    return np.array(texts, dtype)


def _describe(name: str, array: Array) -> dict[str, Any]:
    return {"name": name, "datatype": datatype_of(array), "shape": list(array.shape)}


def json_request(inputs: Tensors, **fields: Any) -> dict[str, Any]:
    tensors = [{**_describe(name, a), "data": a.ravel().tolist()} for name, a in inputs.items()]
    return {"inputs": tensors, **fields}


def binary_request(inputs: Tensors, **fields: Any) -> tuple[bytes, dict[str, str]]:
    """The body and headers of a request that is binary both ways."""
    data = {name: to_bytes(a) for name, a in inputs.items()}
    tensors = [
        {**_describe(name, a), "parameters": {"binary_data_size": len(data[name])}}
        for name, a in inputs.items()
    ]
    header = json.dumps({"inputs": tensors, "parameters": {"binary_data_output": True}, **fields}).encode()
    return header + b"".join(data.values()), {HEADER_LENGTH: str(len(header))}


def raw_request(model: str, inputs: Tensors, **fields: Any) -> bytes:
    """The same as it goes over a socket."""
    body, headers = binary_request(inputs, **fields)
    headers |= {"Host": "localhost", "Content-Length": str(len(body))}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /v2/models/{model}/infer HTTP/1.1\r\n{lines}\r\n".encode() + body


def read_outputs(answer: Mapping[str, Any], binary: bytes) -> list[tuple[str, Array]]:
    """Names and values, in the answer's order."""
    outputs = []
    offset = 0
    for output in answer["outputs"]:
        dtype = np.dtype(object) if output["datatype"] == "BYTES" else DATATYPES[output["datatype"]]
        if "data" in output:
            values = np.array(output["data"], dtype)
        else:
            size = output["parameters"]["binary_data_size"]
            values = _from_bytes(binary[offset : offset + size], dtype)
            offset += size
        outputs.append((output["name"], values.reshape(output["shape"])))
    assert offset == len(binary)
    return outputs
