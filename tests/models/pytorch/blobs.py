"""Usage: python -m models.pytorch.blobs NETWORK FOLDER

Writes one network for Core ML, Vulkan and TOSA, and as model.onnx, with eager PyTorch's answers in eager.npz.
fp16_error.txt says how far PyTorch strays from those in FP16. TOSA 1.0 needs the shapes fixed.
"""

import copy
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import coremltools
import torch
from executorch.backends.apple.coreml.compiler import CoreMLBackend
from executorch.backends.apple.coreml.partition import CoreMLPartitioner
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

from models.pytorch import programs, seeded
from models.pytorch.programs import Subject

TOKENS = 128


def minilm() -> Subject:
    module: Any = programs.minilm().module
    requests = [programs.text_request(module.config.vocab_size, TOKENS, padding) for padding in (0, 41)]
    return Subject(module, requests)


def unet() -> Subject:
    return Subject(seeded.UNet(), [{"x": torch.randn(1, 3, 256, 256)} for _ in range(2)])


def coreml(precision: Any) -> Any:
    return CoreMLPartitioner(compile_specs=CoreMLBackend.generate_compile_specs(compute_precision=precision))


SUBJECTS: dict[str, Callable[[], Subject]] = {
    "resnet18": programs.resnet18,
    "mobilenetv2": programs.mobilenet_v2,
    "minilm": minilm,
    "unet": unet,
}
PARTITIONERS: dict[str, Callable[[], Any]] = {
    "coreml": lambda: coreml(coremltools.precision.FLOAT16),
    "coreml_fp32": lambda: coreml(coremltools.precision.FLOAT32),
    "vulkan": VulkanPartitioner,
    "tosa": lambda: TOSAPartitioner(TosaCompileSpec("TOSA-1.0+FP")),
}


def lower(subject: Subject, flavour: str) -> Any:
    return to_edge_transform_and_lower(
        subject.export(),
        partitioner=[PARTITIONERS[flavour]()],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    ).to_executorch()


def error_in_fp16(subject: Subject) -> float:
    """As a share of an output's largest magnitude."""
    narrow = Subject(copy.deepcopy(subject.module).half(), [])
    errors = []
    for request in subject.requests:
        halves = {key: x.half() if x.is_floating_point() else x for key, x in request.items()}
        pairs = zip(
            programs.answer(narrow, halves).values(), programs.answer(subject, request).values(), strict=True
        )
        errors += [float((rounded - exact).abs().max() / exact.abs().max()) for rounded, exact in pairs]
    return max(errors)


def main(name: str, folder: Path) -> None:
    logging.disable(logging.WARNING)
    torch.manual_seed(0)
    subject = SUBJECTS[name]()
    programs.write_references(subject, folder)
    (folder / "fp16_error.txt").write_text(str(error_in_fp16(subject)))
    for flavour in PARTITIONERS:
        (folder / f"{flavour}.pte").write_bytes(lower(subject, flavour).buffer)


if __name__ == "__main__":
    with torch.no_grad():
        main(sys.argv[1], Path(sys.argv[2]))
