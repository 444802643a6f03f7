"""Two clients of the Open Inference Protocol with the same methods, so that one test serves both transports.

An error of either is an InferError with HTTP's status code.
"""

import gzip
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote

import grpc
from google.protobuf import json_format
from tritonclient.grpc import service_pb2 as messages
from tritonclient.grpc import service_pb2_grpc

from .process import PATIENCE_SECONDS
from .server import InferError, Reply, Server
from .wire import Array, Tensors, binary_request, datatype_of, json_request, read_outputs, to_bytes

Headers = Mapping[str, str]
Parameters = Mapping[str, Any]

GRPC = ("--grpc-listen", "127.0.0.1:0")
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # so that each channel has a connection of its own
]
STATUSES = {
    grpc.StatusCode.INVALID_ARGUMENT: 400,
    grpc.StatusCode.UNAUTHENTICATED: 401,
    grpc.StatusCode.PERMISSION_DENIED: 403,
    grpc.StatusCode.NOT_FOUND: 404,
    grpc.StatusCode.RESOURCE_EXHAUSTED: 413,
    grpc.StatusCode.INTERNAL: 500,
    grpc.StatusCode.UNIMPLEMENTED: 501,
    grpc.StatusCode.UNAVAILABLE: 503,
    grpc.StatusCode.DEADLINE_EXCEEDED: 504,
}
CONTENTS = {
    **dict.fromkeys(["INT8", "INT16", "INT32"], "int_contents"),
    **dict.fromkeys(["UINT8", "UINT16", "UINT32"], "uint_contents"),
    **{name: f"{name.lower()}_contents" for name in ["BOOL", "INT64", "UINT64", "FP32", "FP64", "BYTES"]},
}


@dataclass
class Ask:
    """An inference request. `typed` means JSON over HTTP, and typed contents over gRPC."""

    model: str
    inputs: Tensors
    version: str = ""
    id: str = ""
    outputs: Mapping[str, Parameters] = field(default_factory=dict)
    parameters: Parameters = field(default_factory=dict)
    typed: bool = False
    coding: str | None = None


@dataclass
class Answer:
    model: str
    version: str
    id: str
    parameters: Parameters
    outputs: dict[str, Array]


def _set_parameters(target: Any, parameters: Parameters) -> None:
    kinds = {bool: "bool_param", int: "int64_param", str: "string_param", float: "double_param"}
    for key, value in parameters.items():
        setattr(
            target[key],
            "uint64_param" if type(value) is int and value >> 63 > 0 else kinds[type(value)],
            value,
        )


def grpc_request(ask: Ask) -> Any:
    request = messages.ModelInferRequest(model_name=ask.model, model_version=ask.version, id=ask.id)
    _set_parameters(request.parameters, ask.parameters)
    for name, values in ask.inputs.items():
        tensor = request.inputs.add(name=name, datatype=datatype_of(values), shape=values.shape)
        if ask.typed:
            elements = [each.encode() if isinstance(each, str) else each for each in values.ravel().tolist()]
            getattr(tensor.contents, CONTENTS[tensor.datatype]).extend(elements)
        else:
            request.raw_input_contents.append(to_bytes(values))
    for name, parameters in ask.outputs.items():
        _set_parameters(request.outputs.add(name=name).parameters, parameters)
    return request


def grpc_answer(response: Any) -> Answer:
    tensors = [
        {"name": each.name, "datatype": each.datatype, "shape": each.shape}
        | {"parameters": {"binary_data_size": len(raw)}}
        for each, raw in zip(response.outputs, response.raw_output_contents, strict=True)
    ]
    return Answer(
        response.model_name,
        response.model_version,
        response.id,
        {
            key: getattr(each, each.WhichOneof("parameter_choice"))
            for key, each in response.parameters.items()
        },
        dict(read_outputs({"outputs": tensors}, b"".join(response.raw_output_contents))),
    )


def _as_json(value: Any) -> Any:
    """Protobuf's JSON has 64-bit numbers as strings, but a version is a string in both."""
    if isinstance(value, dict):
        return {
            key: each if key.startswith("version") and key != "version_policy" else _as_json(each)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return list(map(_as_json, value))
    return int(value) if isinstance(value, str) and value.lstrip("-").isdigit() else value


class GrpcClient:
    def __init__(self, address: str, headers: Headers | None = None, authority: bytes | None = None) -> None:
        """With a certificate `authority`, it uses TLS."""
        self.channel = (
            grpc.secure_channel(address, grpc.ssl_channel_credentials(authority), CHANNEL_OPTIONS)
            if authority
            else grpc.insecure_channel(address, CHANNEL_OPTIONS)
        )
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(self.channel)
        self.metadata = [(key.lower(), value) for key, value in (headers or {}).items()]

    @classmethod
    def of(cls, server: Server, headers: Headers | None = None) -> Self:
        return cls(server.grpc_address, headers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.channel.close()

    def call(self, method: str, request: Any, **options: Any) -> Any:
        try:
            return getattr(self.stub, method)(
                request, **{"timeout": PATIENCE_SECONDS, "metadata": self.metadata} | options
            )
        except grpc.RpcError as error:
            raise InferError(STATUSES[error.code()], error.details()) from error

    def _get(self, method: str, **fields: Any) -> Any:
        response = self.call(method, getattr(messages, f"{method}Request")(**fields))
        return _as_json(
            json_format.MessageToDict(
                response, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
            )
        )

    def ask(self, ask: Ask) -> Answer:
        codings = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate, None: None}
        return grpc_answer(self.call("ModelInfer", grpc_request(ask), compression=codings[ask.coding]))

    def is_live(self) -> bool:
        return bool(self._get("ServerLive")["live"])

    def is_ready(self, name: str = "", version: str = "") -> bool:
        answer = self._get("ModelReady", name=name, version=version) if name else self._get("ServerReady")
        return bool(answer["ready"])

    def describe(self, name: str = "", version: str = "") -> Any:
        return self._get("ModelMetadata", name=name, version=version) if name else self._get("ServerMetadata")

    def config(self, name: str, version: str = "") -> Any:
        return self._get("ModelConfig", name=name, version=version)["config"]

    def statistics(self, name: str = "") -> Any:
        return self._get("ModelStatistics", name=name)["model_stats"]

    def index(self, ready: bool = False) -> Any:
        return self._get("RepositoryIndex", ready=ready)["models"]

    def load(self, name: str, **parameters: str) -> None:
        given = {key: {"string_param": value} for key, value in parameters.items()}
        self._get("RepositoryModelLoad", model_name=name, parameters=given)

    def unload(self, name: str) -> None:
        self._get("RepositoryModelUnload", model_name=name)

    def regions(self, kind: str) -> Sequence[object]:
        return list(self._get(f"{kind.title()}SharedMemoryStatus")["regions"])

    def unregister(self, kind: str, name: str = "") -> None:
        self._get(f"{kind.title()}SharedMemoryUnregister", name=name)

    def register(self, kind: str, name: str) -> None:
        self._get(f"{kind.title()}SharedMemoryRegister", name=name)


class HttpClient:
    def __init__(self, server: Server, headers: Headers | None = None) -> None:
        self._server, self._headers = server, dict(headers or {})

    @classmethod
    def of(cls, server: Server, headers: Headers | None = None) -> Self:
        return cls(server, headers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def _send(self, path: str, body: object = None, headers: Headers | None = None) -> Reply:
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        method = "GET" if sent is None else "POST"
        reply = self._server.request(method, f"/v2{path}", sent, self._headers | dict(headers or {}))
        if reply.status != 200:
            raise InferError(reply.status, reply.error)
        return reply

    @staticmethod
    def _model(name: str, version: str = "") -> str:
        return f"/models/{quote(name, safe='')}" + (f"/versions/{version}" if version else "")

    def ask(self, ask: Ask) -> Answer:
        fields = {
            "id": ask.id,
            "parameters": {"binary_data_output": True, **ask.parameters},
            "outputs": [{"name": name, "parameters": each} for name, each in ask.outputs.items()],
        }
        body, headers = (
            (json.dumps(json_request(ask.inputs, **fields)).encode(), {})
            if ask.typed
            else binary_request(ask.inputs, **fields)
        )
        if ask.coding:
            body = gzip.compress(body) if ask.coding == "gzip" else zlib.compress(body)
            headers["Content-Encoding"] = ask.coding
        reply = self._send(f"{self._model(ask.model, ask.version)}/infer", body, headers)
        answer = reply.json()
        return Answer(
            answer["model_name"],
            answer["model_version"],
            answer.get("id", ""),
            answer.get("parameters", {}),
            dict(reply.outputs),
        )

    def is_live(self) -> bool:
        return self._server.get("/v2/health/live").status == 200

    def is_ready(self, name: str = "", version: str = "") -> bool:
        return self._server.get(f"/v2{self._model(name, version) if name else '/health'}/ready").status == 200

    def describe(self, name: str = "", version: str = "") -> Any:
        return self._send(self._model(name, version) if name else "").json()

    def config(self, name: str, version: str = "") -> Any:
        return self._send(f"{self._model(name, version)}/config").json()

    def statistics(self, name: str = "") -> Any:
        return self._send(f"{self._model(name) if name else '/models'}/stats").json()["model_stats"]

    def index(self, ready: bool = False) -> Any:
        return [{"reason": ""} | row for row in self._send("/repository/index", {"ready": ready}).json()]

    def load(self, name: str, **parameters: str) -> None:
        self._send(f"/repository{self._model(name)}/load", {"parameters": parameters})

    def unload(self, name: str) -> None:
        self._send(f"/repository{self._model(name)}/unload", {})

    def regions(self, kind: str) -> Sequence[object]:
        return list(self._send(f"/{kind}sharedmemory/status").json())

    def unregister(self, kind: str, name: str = "") -> None:
        self._send(f"/{kind}sharedmemory{name and '/region/'}{name}/unregister", b"")

    def register(self, kind: str, name: str) -> None:
        self._send(f"/{kind}sharedmemory/region/{name}/register", {})
