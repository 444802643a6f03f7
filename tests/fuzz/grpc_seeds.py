"""Seeds for gRPC's messages and for config.pbtxt."""

import gzip
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf import text_format

from support import Tensors, datatype_of
from support.oip import CONTENTS, Ask, grpc_request
from triton_configs.configs import DOCUMENTED, SPELLINGS, random_config

LARGE_FIELD = b"\x9a\x06\x80\x20" + bytes(4096)  # a field that nobody reads, and that gets aligned


def grpc_messages(requests: Iterable[tuple[int, Tensors, dict[str, Any]]]) -> Iterator[bytes]:
    for index, inputs, fields in requests:
        outputs = {each["name"]: each.get("parameters", {}) for each in fields.get("outputs", [])}
        for typed in {False, all(datatype_of(each) in CONTENTS for each in inputs.values())}:
            ask = Ask("m", inputs, "1", fields.get("id", ""), outputs, fields.get("parameters", {}), typed)
            message = grpc_request(ask).SerializeToString()
            yield bytes([index, 4 * len(message) % 256 | typed]) + message
        yield bytes([index, 2]) + gzip.compress(message, mtime=0)
        yield bytes([index, 252]) + LARGE_FIELD + message + LARGE_FIELD


def triton_configs() -> Iterator[bytes]:
    """The first byte picks the model: 1 has x, logits and probabilities, and 2 has ids and mask."""
    yield from (b"\1" + each.encode() for each in DOCUMENTED + SPELLINGS)
    yield from (b"\1" + text_format.MessageToString(random_config(seed)).encode() for seed in range(5))
    yield b"""\1max_batch_size: 4 dynamic_batching { max_queue_delay_microseconds: 9 }
        input { name: "x" data_type: TYPE_FP32 dims: [2, 2] reshape { shape: 4 } }
        output [{ name: "probabilities" dims: [3, 1] reshape { shape: 3 } label_filename: "labels.txt" },
                { name: "logits" dims: 3 }]
        model_warmup { batch_size: 2 inputs { key: "x" value { dims: [2, 2] } } }"""
    yield b"""\2input [{ name: "ids" dims: [-1, 1, -1] reshape { shape: [-1, -1] } },
        { name: "mask" optional: true }]
        output { name: "pooled" } default_model_filename: "model.onnx" version_policy { all {} }"""
