"""Usage: python -m models.pytorch.quantized_program NETWORK FOLDER

Writes one network of programs.py as xnnpack.pte, quantised to INT8 by channel and calibrated on its requests.
"""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from executorch.exir import to_edge_transform_and_lower
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from models.pytorch.programs import SUBJECTS


def main(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    subject = SUBJECTS[name]()
    sample = subject.requests[0]
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True))
    module = prepare_pt2e(torch.export.export(subject.module.eval(), (), sample).module(), quantizer)
    for request in subject.requests:
        module(**request)
    exported = torch.export.export(convert_pt2e(module), (), sample)
    program = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()]).to_executorch()
    (folder / "xnnpack.pte").write_bytes(program.buffer)


if __name__ == "__main__":
    with torch.no_grad():
        main(sys.argv[1], Path(sys.argv[2]))
