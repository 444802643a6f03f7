"""python_server.py for JPEGs: timm's recipe for ResNet-18, through Pillow and torchvision.

Usage: python python_photos.py FOLDER PORT THREADS
"""

import io
import sys
import time
from pathlib import Path

import numpy as np
import orjson
import torch
from fastapi import FastAPI, Request, Response
from PIL import Image, ImageOps
from torchvision import transforms

from bench.serving.python_server import open_session, serve

PREPARE = transforms.Compose(
    [
        transforms.Resize(235, transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)


def create_app(folder: Path, threads: int) -> FastAPI:
    session = open_session(str(folder / "model.onnx"), threads)
    labels = (folder / "labels.txt").read_text().splitlines()
    preparing = {"count": 0, "ns": 0}
    app = FastAPI(openapi_url=None)

    @app.post("/models/m")
    async def classify(request: Request) -> Response:
        body = await request.body()
        began = time.perf_counter_ns()
        image = Image.open(io.BytesIO(body))
        ImageOps.exif_transpose(image, in_place=True)
        pixels = PREPARE(image if image.mode == "RGB" else image.convert("RGB")).numpy()[None]
        preparing["ns"] += time.perf_counter_ns() - began
        preparing["count"] += 1
        logits = session.run(None, {"pixel_values": pixels})[0][0]
        scores = np.exp(logits - logits.max())
        scores /= scores.sum()
        best = [{"label": labels[i], "score": float(scores[i])} for i in np.argsort(-scores)[:5]]
        return Response(orjson.dumps(best), media_type="application/json")

    @app.get("/v2/models/m/stats")
    async def statistics() -> Response:
        return Response(orjson.dumps({"model_stats": [{"inference_stats": {"compute_input": preparing}}]}))

    return app


if __name__ == "__main__":
    torch.set_num_threads(1)  # its threads would contend with ONNX Runtime's
    serve(create_app(Path(sys.argv[1]), int(sys.argv[3])), sys.argv[2])
