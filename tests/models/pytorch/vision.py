"""Usage: python -m models.pytorch.vision STEP ARGUMENT...

Exports published models of images beside their own small files, and gives their libraries' answers. Each
step is the function of that name.
"""

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from transformers.image_utils import load_image

REPOSITORIES = {
    "resnet18": ("timm/resnet18.a1_in1k", "image-classification"),
    "resnet50": ("microsoft/resnet-50", "image-classification"),
    "vit": ("google/vit-base-patch16-224", "image-classification"),
    "dinov2": ("facebook/dinov2-small", "image-feature-extraction"),
    "detr": ("facebook/detr-resnet-50", "object-detection"),
}
OUTPUTS = {
    "image-classification": ["logits"],
    "image-feature-extraction": ["last_hidden_state", "pooler_output"],
    "object-detection": ["logits", "pred_boxes"],
}
LEAST_DETECTED = 0.3


class Named(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, outputs: list[str]) -> None:
        super().__init__()
        self.model, self.outputs = model, outputs

    def forward(self, *inputs: torch.Tensor) -> Any:
        result = self.model(*inputs)
        return tuple(result[name] for name in self.outputs)


def pipeline(name: str) -> Any:
    """With Pillow's resizing, which the models were trained with."""
    repository, task = REPOSITORIES[name]
    processor = transformers.AutoImageProcessor.from_pretrained(repository, backend="pil")
    return transformers.pipeline(task, repository, image_processor=processor)


def export(name: str, file: str) -> None:
    (repository, task), folder = REPOSITORIES[name], Path(file).parent
    inputs, outputs = {"pixel_values": torch.rand(2, 3, 224, 224)}, OUTPUTS[task]
    axes = {port: {0: "batch"} for port in [*inputs, *outputs]}
    if name == "detr":
        inputs["pixel_mask"] = torch.ones(2, 224, 224, dtype=torch.int64)
        axes |= {
            "pixel_values": {0: "batch", 2: "height", 3: "width"},
            "pixel_mask": {0: "batch", 1: "height", 2: "width"},
        }
    with torch.no_grad():
        network, samples = Named(pipeline(name).model, outputs).eval(), tuple(inputs.values())
        torch.onnx.export(
            network,
            samples,
            file,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            dynamo=False,
            opset_version=17,
        )
    shutil.copy(hf_hub_download(repository, "config.json"), folder)
    if name == "resnet18":
        labels = timm.data.ImageNetInfo().label_descriptions()
        (folder / "labels.txt").write_text("\n".join(labels))
        (folder / "model.json").write_text('{"labels": "labels.txt"}')
    else:
        shutil.copy(hf_hub_download(repository, "preprocessor_config.json"), folder)


def seen(photo: Path) -> Any:
    """Pillow would clip 16-bit grey to white."""
    image = Image.open(photo)
    return load_image(
        Image.fromarray((np.array(image) >> 8).astype(np.uint8)) if image.mode == "I;16" else image
    )


def answer(name: str, photos: str, file: str) -> None:
    options: dict[str, dict[str, Any]] = {"dinov2": {"pool": True}, "detr": {"threshold": LEAST_DETECTED}}
    run = pipeline(name)
    Path(file).write_text(
        json.dumps(
            {photo.name: run(seen(photo), **options.get(name, {})) for photo in Path(photos).iterdir()}
        )
    )


def preparer(folder: Path) -> Callable[[Image.Image], Any]:
    if (folder / "preprocessor_config.json").exists():
        processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
        return lambda image: processor(image)["pixel_values"][0]
    config = timm.data.resolve_data_config(json.loads((folder / "config.json").read_text())["pretrained_cfg"])
    transform: Callable[[Image.Image], Any] = timm.data.create_transform(**config)
    return transform


def prepare(models: str, photos: str, file: str) -> None:
    pixels = {
        f"{folder.name} {photo.name}": np.asarray(preparer(folder)(seen(photo)))
        for folder in Path(models).iterdir()
        for photo in Path(photos).iterdir()
    }
    np.savez(file, allow_pickle=False, **pixels)


def suppress(given: str, file: str) -> None:
    """The indices that torchvision keeps."""
    found = {name: torch.from_numpy(values) for name, values in np.load(given).items()}
    np.save(
        file,
        torchvision.ops.batched_nms(
            found["boxes"], found["scores"], found["classes"], float(found["overlap"])
        ),
    )


if __name__ == "__main__":
    steps: dict[str, Callable[..., None]] = {
        "export": export,
        "answer": answer,
        "prepare": prepare,
        "suppress": suppress,
    }
    steps[sys.argv[1]](*sys.argv[2:])
