"""Usage: python -m models.pytorch NETWORK EXPORTER FILE"""

import sys
from typing import Any

import torch

from models.pytorch.networks import NETWORKS, Network


def options(network: Network, exporter: str) -> dict[str, Any]:
    axes = {name: axes for name, (_, axes) in network.inputs.items()}
    if exporter == "torchscript":
        return {"dynamo": False, "opset_version": 17, "dynamic_axes": axes}
    # From opset 23 the exporter keeps attention as one node.
    opset = {"dynamo": 20, "dynamo23": 23}[exporter]
    # Every `forward` takes *inputs, which is one argument to torch.export.
    return {"dynamo": True, "opset_version": opset, "dynamic_shapes": (tuple(axes.values()),)}


def main(name: str, exporter: str, path: str) -> None:
    torch.manual_seed(0)
    network = NETWORKS[name]().eval()
    with torch.no_grad():
        torch.onnx.export(
            network,
            tuple(sample for sample, _ in network.inputs.values()),
            path,
            input_names=list(network.inputs),
            output_names=network.outputs,
            verbose=False,
            **options(network, exporter),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
