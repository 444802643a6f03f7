"""Usage: python -m models.pytorch.programs NETWORK FOLDER

Writes one network as portable.pte, xnnpack.pte and model.onnx, with eager PyTorch's answers in eager.npz.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from models.pytorch import seeded

Request = dict[str, Tensor]

IMAGE_SHAPE = (3, 224, 224)
MOST_TOKENS = 256


@dataclass(frozen=True)
class Subject:
    module: torch.nn.Module
    requests: list[Request]  # keyword arguments; the first is also the sample for export
    dynamic_shapes: dict[str, Any] | None = None

    def export(self) -> Any:
        return torch.export.export(self.module, (), self.requests[0], dynamic_shapes=self.dynamic_shapes)


def classifier(module: torch.nn.Module) -> Subject:
    return Subject(module, [{"x": torch.randn(1, *IMAGE_SHAPE)} for _ in range(2)])


def mobilenet_v2() -> Subject:
    return classifier(seeded.classifier("mobilenet_v2"))


def resnet18() -> Subject:
    module = torchvision.models.resnet18()
    module.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return classifier(module)


def text_request(vocabulary: int, length: int, padding: int = 0) -> Request:
    mask = (torch.arange(length) < length - padding).long()[None]
    return {"input_ids": torch.randint(vocabulary, mask.shape), "attention_mask": mask}


def text_model(module: Any) -> Subject:
    request = partial(text_request, module.config.vocab_size)
    requests = [request(16), request(128), request(1), request(37, padding=9), request(MOST_TOKENS)]
    tokens = torch.export.Dim("tokens", max=MOST_TOKENS)
    return Subject(module, requests, {name: {1: tokens} for name in requests[0]})


def minilm() -> Subject:
    return text_model(transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2"))


def smollm2() -> Subject:
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return text_model(
        transformers.AutoModelForCausalLM.from_pretrained(repository, use_cache=False, dtype=torch.float32)
    )


SUBJECTS: dict[str, Callable[[], Subject]] = {
    "mobilenetv2": mobilenet_v2,
    "resnet18": resnet18,
    "minilm": minilm,
    "smollm2": smollm2,
}


def answer(subject: Subject, request: Request) -> dict[str, Tensor]:
    """Under the names that Hotshape gives the outputs."""
    result = subject.module(**request)
    return {"output_0": result} if isinstance(result, Tensor) else dict(result)


def write_references(subject: Subject, folder: Path) -> None:
    """Writes eager.npz and model.onnx."""
    subject.module.eval()
    recording = {
        f"{run}/{side}/{key}": tensor.numpy()
        for run, request in enumerate(subject.requests)
        for side, tensors in (("in", request), ("out", answer(subject, request)))
        for key, tensor in tensors.items()
    }
    np.savez(folder / "eager.npz", **recording)
    names = list(answer(subject, subject.requests[0]))
    torch.onnx.export(subject.export(), f=folder / "model.onnx", output_names=names, verbose=False)


def main(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    subject = SUBJECTS[name]()
    write_references(subject, folder)
    for flavour, partitioners in (("xnnpack", [XnnpackPartitioner()]), ("portable", [])):
        program = to_edge_transform_and_lower(subject.export(), partitioner=partitioners).to_executorch()
        (folder / f"{flavour}.pte").write_bytes(program.buffer)


if __name__ == "__main__":
    with torch.no_grad():
        main(sys.argv[1], Path(sys.argv[2]))
