"""A ResNet of any depth, from weights named as timm and torchvision name them."""

from collections.abc import Mapping
from itertools import count

import onnx

from models.network import Floats, Network, fold_batch_norm


def resnet(weights: Mapping[str, Floats]) -> onnx.ModelProto:
    net = Network()

    def conv_norm(x: str, conv: str, norm: str, stride: int = 1) -> str:
        statistics = (weights[f"{norm}.{key}"] for key in ("weight", "bias", "running_mean", "running_var"))
        return net.conv(x, *fold_batch_norm(weights[f"{conv}.weight"], *statistics), stride)

    def block(x: str, name: str, stride: int) -> str:
        # The stride belongs to the block's first 3x3 convolution.
        strides = (1, stride, 1) if f"{name}.conv3.weight" in weights else (stride, 1)
        y = x
        for i, step in enumerate(strides, 1):
            y = conv_norm(y if i == 1 else net.add("Relu", y), f"{name}.conv{i}", f"{name}.bn{i}", step)
        if f"{name}.downsample.0.weight" in weights:
            x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return net.add("Relu", net.add("Add", y, x))

    x = net.max_pool(net.add("Relu", conv_norm(net.input, "conv1", "bn1", stride=2)), size=3, stride=2)
    for stage in range(1, 5):
        for index in count():
            name = f"layer{stage}.{index}"
            if f"{name}.conv1.weight" not in weights:
                break
            x = block(x, name, stride=2 if stage > 1 and index == 0 else 1)
    return net.classifier(x, weights["fc.weight"], weights["fc.bias"])
