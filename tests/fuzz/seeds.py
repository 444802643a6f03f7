"""Valid inputs for each target to start from, in the framing that its C function describes."""

import gzip
import io
import json
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from conformance.backend import node_cases
from conformance.graph import build_case
from conformance.graphs import CASES
from e2e import repositories, table_models, zoo
from fuzz.coreml import coreml, furnish_coreml
from fuzz.grpc_seeds import grpc_messages, triton_configs
from fuzz.photos import furnish_photos, photo_files, photo_recipes, photo_requests
from fuzz.tables import table_seeds
from fuzz.text_folders import furnish_text_folders, text_folders
from fuzz.text_protocols import json_view, text_protocols
from fuzz.tokenizing import furnish_tokenizers, tokenizer_files, tokenizer_texts
from support import DATATYPES, ROOT, Tensors, binary_request, json_request, random_inputs, save_model
from support.decoders import FORMS, PAIRS, decoder
from support.hub import tree_entry
from support.huggingface import FAMILIES, HEADS, make_config, make_weights, safetensors_bytes, save_checkpoint
from support.recording import FOLDER, Recording, Table, blob_extents, recording, recordings

LARGEST_ONNX = 24 << 10
SMALLEST_ENCODER: dict[str, Any] = {
    "vocab_size": 4,
    "hidden_size": 4,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 3,
    "max_position_embeddings": 6,
}
ENCODER = make_config("mpnet", "ForSequenceClassification", **SMALLEST_ENCODER)


@dataclass
class Served:
    model: onnx.ModelProto | Path
    settings: dict[str, Any]
    inputs: Tensors


@cache
def served() -> list[Served]:
    """A request's first byte picks one of these."""
    trees = recording("trees")
    names = [f"leaf{index}" for index in range(len(trees.runs[0].inputs))]
    padded = {
        "dims": {"batch": [1, 4], "sequence": [4, 8]},
        "unlisted": "compile",
        "pad": {"dims": ["sequence"], "values": {"ids": 1}},
        "batching": {"dim": "batch", "max_size": 4, "max_delay_us": 0},
        "probe": {"tolerance": 0.02, "inputs": {"ids": "ids.npy"}},
        "defaults": {"mask": 1},
    }
    return [
        Served(zoo.echo(), {"defaults": {name: [0] for name in DATATYPES}}, {"FP32": np.ones(2, np.float32)}),
        Served(zoo.dense(), {"labels": {"logits": "labels.txt"}}, random_inputs(x=[2, 4])),
        Served(zoo.attention(), padded, zoo.tokens(2, 3)),
        Served(zoo.pair(), {"shapes": zoo.PAIR_ROWS}, random_inputs(x=[1, 1, 10], y=[1, 11])),
        Served(
            zoo.lookup(),
            {"axes": {"ids": ["b", None]}, "outputs": ["y"], "file": "model.onnx", "version_policy": "all"},
            zoo.tokens(1, 2),
        ),
        Served(
            trees.folder / "model.pte",
            {"method": "forward", "inputs": names},
            dict(zip(names, trees.runs[0].inputs, strict=True)),
        ),
        Served(
            table_models.payments(),
            {"defaults": {"city": "none"}},
            table_models.payments_inputs([table_models.RECORD]),
        ),
        Served(table_models.trees(), {"columns": table_models.COLUMNS}, random_inputs(x=[2, 3])),
        Served(table_models.words(), {}, {"x": np.array([["a", '\0"é'], ["", "a"]], object)}),
    ]


def _encoders() -> list[dict[str, Any]]:
    return [make_config(family, head, **SMALLEST_ENCODER) for family in FAMILIES for head in HEADS]


def furnish(folder: Path) -> None:
    """Makes the working folder that the targets expect."""
    for index, each in enumerate(served()):
        home = folder / "served" / str(index)
        home.mkdir(parents=True)
        if isinstance(each.model, Path):
            shutil.copy(each.model, home)
        else:
            save_model(each.model, home / "model.onnx")
        (home / "model.json").write_text(json.dumps(each.settings))
        (home / "labels.txt").write_text("one\ntwo\nthree\n")
        np.save(home / "ids.npy", zoo.tokens(1, 3)["ids"])
    furnish_coreml(folder)
    furnish_tokenizers(folder)
    for name in ("onnx", "pte", "ptd", "decoder"):
        (folder / name).mkdir()
    (folder / "decoder" / "model.json").write_text(json.dumps(PAIRS))
    furnish_text_folders(folder)
    furnish_photos(folder)
    (folder / "onnx" / "weights").write_bytes(bytes(range(256)))
    shutil.copy(FOLDER / "external" / "model.pte", folder / "ptd")
    every_tensor = {name: tensor for config in _encoders() for name, tensor in make_weights(config).items()}
    save_checkpoint(folder / "huggingface" / "0", ENCODER, every_tensor)
    save_checkpoint(folder / "huggingface" / "1", ENCODER)
    save_checkpoint(folder / "huggingface" / "2", ENCODER, shards=2)


def _json(first_byte: int, value: object) -> bytes:
    return bytes([first_byte]) + json.dumps(value).encode()


def _requests() -> Iterator[tuple[int, Tensors, dict[str, Any]]]:
    for index, each in enumerate(served()):
        yield index, each.inputs, {}
        yield index, each.inputs, {"id": "é\n", "parameters": {"timeout": 9, "binary_data_output": True}}
    for name, dtype in DATATYPES.items():
        output = {"name": f"out_{name}", "parameters": {"binary_data": False, "classification": 2}}
        yield 0, {name: np.arange(3).astype(dtype)}, {"outputs": [output, {"name": "out_BOOL"}]}
    yield 1, served()[1].inputs, {"outputs": [{"name": "logits", "parameters": {"classification": 2}}]}
    yield 2, {"ids": zoo.tokens(5, 9)["ids"]}, {}


def v2() -> Iterator[bytes]:
    for index, inputs, fields in _requests():
        request = json_request(inputs, **fields)
        yield _json(index, request)
        for tensor, values in zip(request["inputs"], inputs.values(), strict=True):
            tensor["data"] = values.tolist()
        yield _json(index, request)


def v1() -> Iterator[bytes]:
    for index, inputs, _ in _requests():
        named = {name: values.tolist() for name, values in inputs.items()}
        for form in (named, list(named.values()), next(iter(named.values()))):
            yield _json(index, {"inputs": form, "signature_name": ""})
        rows = {name: values[0] if isinstance(values, list) else values for name, values in named.items()}
        yield _json(index, {"instances": [rows, rows]})
    yield _json(6, {"instances": [table_models.RECORD] * 2})
    yield _json(7, {"instances": [dict.fromkeys(table_models.COLUMNS, value) for value in (1.5, None, True)]})


def binary() -> Iterator[bytes]:
    for index, inputs, fields in _requests():
        body, headers = binary_request(inputs, **fields)
        json_length = int(*headers.values())
        yield struct.pack("<BBH", index, 0, len(body) - json_length) + body
        yield struct.pack("<BBH", index, 0, len(body) - json_length) + body[json_length:]
        yield struct.pack("<BBH", index, 4, json_length) + zlib.compress(body, 0)
        yield struct.pack("<BBH", index, 8, json_length) + gzip.compress(body, 0, mtime=0)


def routes() -> Iterator[bytes]:
    yield from (b"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", b"1500m", "é".encode() * 1000)
    for path in json.loads((ROOT / "api" / "openapi.json").read_text())["paths"]:
        yield path.replace("{version}", "12").replace("{", "a%2F").replace("}", "").encode()
    yield from (
        b"gzip;q=0.5, deflate, *;q=0",
        b"identity",
        b'{"ready": true}',
        b'{"parameters": {"config": ""}}',
    )


def hosts() -> Iterator[bytes]:
    for host in (
        b"LocalHost.:8000",
        b"box",
        b"127.1",
        b"192.0.2.7:80",
        b"[::FFFF:127.0.0.1]:1",
        b"a." * 127 + b"b",
    ):
        yield from (host, host + b"\nhttp://" + host, b"\nhttps://" + host, host + b" \nnull")


def numbers() -> Iterator[bytes]:
    texts = [
        "[[1, 0], [0, 1]]",
        "[true, false]",
        "[NaN, Infinity, -Infinity, null, -0.0]",
        "[18446744073709551615, 9223372036854775807, -9223372036854775808]",
        "[1.17549435e-38, 3.4028235e38, 1e-45, 4.9e-324, 1.7976931348623157E+308, 65504.0]",
        "[16777217.000000000000000000000001, 9007199254740993.0, 0.500000029802322387695312500]",
        json.dumps(random_inputs(x=[30])["x"].tolist()),
        json.dumps(list(range(100))),
    ]
    yield from (bytes([dtype]) + text.encode() for dtype in range(len(DATATYPES)) for text in texts)


def settings() -> Iterator[bytes]:
    for index, each in enumerate(served()):
        yield _json(index, each.settings)
        yield _json(len(served()), {"models": {"m": each.settings}})
    for first_byte, name in ((2, "model"), (len(served()), "hotshape")):
        for key in json.loads((ROOT / "conf" / f"{name}.schema.json").read_text())["properties"]:
            yield from (_json(first_byte, {key: value}) for value in (2, True, ["none"], "127.0.0.1:80"))
    yield _json(
        len(served()), {"profiles": {"gpu": {"delegate": "vulkan", "options": {"a": 1, "b": {"c": "d"}}}}}
    )


def npy() -> Iterator[bytes]:
    for dtype in [*DATATYPES.values(), np.dtype("U2")]:
        for version, shape in (((1, 0), ()), ((2, 0), (2, 3)), ((3, 0), (0,))):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype, "F"), version)
            yield file.getvalue()


def _with_external_data() -> onnx.ModelProto:
    model = zoo.dense()
    weights = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weights, "weights", 8, len(weights.raw_data))
    weights.ClearField("raw_data")
    return model


def onnx_models() -> Iterator[bytes]:
    onnxruntime.set_default_logger_severity(3)  # it warns of its own faults as the cases are built
    models = [
        *(case.model for case in node_cases().values()),
        *(build_case(name).model() for name in CASES),
        *(each.model for each in served() if not isinstance(each.model, Path)),
        *table_seeds(),
        zoo.endless(),
        _with_external_data(),
    ]
    yield from (model.SerializeToString() for model in models if model.ByteSize() <= LARGEST_ONNX)


def _plans(program: bytes) -> list[Table]:
    return Table.at(program, 0).tables(1)


def _aimed(each: Recording, program: bytes, aim: tuple[int, int]) -> bytes:
    return program + struct.pack("<II56s", *aim, each.method.encode())


def blobs(pattern: str) -> Iterator[bytes]:
    """Each method of these programs is a seed once for each of its blobs, with that as the aim."""
    for each in recordings(pattern):
        program = (each.folder / "model.pte").read_bytes()
        yield from (_aimed(each, program, aim) for aim in blob_extents(program, each.method))


def pte() -> Iterator[bytes]:
    """Each method of a program is a seed, with its plan as the aim. So is each of its blobs."""
    for each in recordings():
        program = (each.folder / "model.pte").read_bytes()
        plan = next(plan for plan in _plans(program) if plan.text(0) == each.method)
        yield _aimed(
            each, program, (plan.start, plan.place(0) + struct.unpack_from("<I", program, plan.place(0))[0])
        )
    yield from blobs("*")


def ptd() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in FOLDER.glob("*/*.ptd"))


def pytree() -> Iterator[bytes]:
    for path in FOLDER.glob("*trees*/model.pte"):
        for plan in _plans(path.read_bytes()):
            yield from (plan.table(1).text(side).encode() for side in (0, 1))


def hub() -> Iterator[bytes]:
    sharded = repositories.encoder() | {"a.safetensors": b""}
    sharded["model.safetensors.index.json"] = b'{"weight_map": {"w": "a.safetensors"}}'
    del sharded["model.safetensors"]
    graphs = dict.fromkeys(["onnx/a.onnx", "x/b.pte", "x/b.ptd", "pytorch_model.bin"], b"")
    head = [
        'Link: <a>; rel="first", <b>; rel="next"',
        "Content-Range: bytes 1-2/3",
        "X-Error-Code: GatedRepo",
    ]
    record = {"repository": "org/name", "files": {"a/b": ["0" * 40]}}
    for files, chosen in [
        (repositories.encoder(), None),
        (sharded, None),
        (graphs, None),
        (graphs, "x/b.pte"),
    ]:
        texts = {path: json.loads(text or "0") for path, text in files.items() if path.endswith(".json")}
        tree = [tree_entry(*each) for each in files.items()]
        yield repositories.as_json(
            {"sha": "0" * 40, "tree": tree, "contents": texts, "file": chosen, "record": record, "head": head}
        )


def external() -> Iterator[bytes]:
    yield from (each.SerializeToString() for each in (_with_external_data(), zoo.endless()))


def huggingface() -> Iterator[bytes]:
    weights = make_weights(ENCODER)
    shards = {name: f"model-0000{index % 2 + 1}-of-00002.safetensors" for index, name in enumerate(weights)}
    for method in range(4):
        yield from (_json(3 * method, config) for config in _encoders())
        yield from (bytes([3 * method + 1]) + safetensors_bytes(weights, dtype) for dtype in ("F32", "BF16"))
        yield _json(3 * method + 2, {"weight_map": shards})


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "v2": v2,
    "v1": v1,
    "binary": binary,
    "grpc": lambda: grpc_messages(_requests()),
    "pbtxt": triton_configs,
    "text_folders": text_folders,
    "text_protocols": text_protocols,
    "photo_files": photo_files,
    "photo_requests": photo_requests,
    "photo_recipes": photo_recipes,
    "json_view": json_view,
    "routes": routes,
    "tokenizer": tokenizer_files,
    "tokens": tokenizer_texts,
    "hosts": hosts,
    "hub": hub,
    "external": external,
    "numbers": numbers,
    "settings": settings,
    "npy": npy,
    "onnx": onnx_models,
    "decoder": lambda: (decoder(form, size=2).SerializeToString() for form in FORMS),
    "pte": pte,
    "coreml_blob": partial(blobs, "coreml_*"),
    "vulkan_blob": partial(blobs, "*vulkan*"),
    "tosa_blob": partial(blobs, "*tosa*"),
    "ptd": ptd,
    "huggingface": huggingface,
    "coreml": coreml,
    "pytree": pytree,
}
