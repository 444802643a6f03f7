"""The server that a careful Python programmer would write: FastAPI on uvloop and httptools, with orjson.

For speed it validates nothing, reads the body itself, uses binary tensors where they lie, and runs the model
on the event loop. Several processes may share the port.

Usage: python python_server.py MODEL PORT THREADS
"""

import socket
import sys
from typing import Any

import numpy as np
import onnxruntime
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

HEADER_LENGTH = "Inference-Header-Content-Length"
DTYPES: dict[str, np.dtype[Any]] = {"FP32": np.dtype(np.float32), "INT64": np.dtype(np.int64)}
DATATYPES = {dtype: name for name, dtype in DTYPES.items()}


def open_session(model: str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def create_app(model: str, threads: int) -> FastAPI:
    session = open_session(model, threads)
    names = [output.name for output in session.get_outputs()]
    app = FastAPI(openapi_url=None)

    @app.post("/v2/models/m/infer")
    async def infer(request: Request) -> Response:
        body = memoryview(await request.body())
        offset = int(request.headers.get(HEADER_LENGTH, len(body)))
        document = orjson.loads(body[:offset])
        inputs = {}
        for tensor in document["inputs"]:
            dtype = DTYPES[tensor["datatype"]]
            if "data" in tensor:
                values = np.fromiter(tensor["data"], dtype, len(tensor["data"]))
            else:
                size = tensor["parameters"]["binary_data_size"]
                values = np.frombuffer(body[offset : offset + size], dtype)
                offset += size
            inputs[tensor["name"]] = values.reshape(tensor["shape"])

        results = session.run(names, inputs)
        is_binary = document.get("parameters", {}).get("binary_data_output")
        outputs = [
            {"name": name, "datatype": DATATYPES[values.dtype], "shape": values.shape}
            | ({"parameters": {"binary_data_size": values.nbytes}} if is_binary else {"data": values.ravel()})
            for name, values in zip(names, results, strict=True)
        ]
        text = orjson.dumps({"model_name": "m", "outputs": outputs}, option=orjson.OPT_SERIALIZE_NUMPY)
        if is_binary:
            return Response(b"".join([text, *results]), headers={HEADER_LENGTH: str(len(text))})
        return Response(text, media_type="application/json")

    return app


def serve(app: FastAPI, port: str) -> None:
    config = uvicorn.Config(
        app,
        loop="uvloop",
        http="httptools",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=600,
    )
    listener = socket.create_server(("127.0.0.1", int(port)), reuse_port=True)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    serve(create_app(sys.argv[1], int(sys.argv[3])), sys.argv[2])
