"""Networks of the usual kinds with seeded weights, for when no trained ones can be downloaded."""

from itertools import pairwise
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torchvision.models import detection, segmentation

FRAME_SIZE = 128
DENSE_FEATURES, TABLES, TABLE_ROWS, EMBEDDING_SIZE = 13, 26, 20_000, 64


def with_statistics(module: nn.Module, size: int, head: nn.Module | None = None) -> nn.Module:
    """Gives batch norm real statistics, or the signal would die out on the way."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.uniform_(layer.bias, 0, 2)
    with torch.no_grad():
        (head or module)(torch.randn(4, 3, size, size))
    return module.eval()


def classifier(name: str) -> nn.Module:
    options = {"layer_scale": 0.3} if name.startswith("convnext") else {}
    return with_statistics(torchvision.models.get_model(name, **options), 224)


class Detections(nn.Module):
    """One of torchvision's detectors, on one image."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        # The images are noise that is normalised already.
        model.transform.image_mean, model.transform.image_std = [0.0] * 3, [1.0] * 3
        self.model = model

    def forward(self, image: Tensor) -> Any:
        (found,) = self.model([image[0]])
        return found["boxes"], found["scores"], found["labels"]


class Features(nn.Module):
    def __init__(self, backbone: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, images: Tensor) -> Any:
        return self.head(list(self.backbone(images).values()))


def ssdlite() -> nn.Module:
    model = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=21)
    return Detections(with_statistics(model, 320, Features(model.backbone, model.head)))


def faster_rcnn() -> nn.Module:
    model = detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None, num_classes=21)
    return Detections(with_statistics(model, 320, model.backbone))


class DeepLab(nn.Module):
    """Gives the class of each pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.model = with_statistics(segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None), 256)

    def forward(self, image: Tensor) -> Any:
        return self.model(image)["out"].argmax(1)


def two_convolutions(inputs: int, outputs: int) -> nn.Module:
    layers = [nn.Conv2d(size, outputs, 3, padding=1) for size in (inputs, outputs)]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU())


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256]
        self.down = nn.ModuleList(two_convolutions(*sizes) for sizes in pairwise([3, *widths]))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(*sizes, 2, 2) for sizes in pairwise(widths[::-1]))
        self.up = nn.ModuleList(two_convolutions(*sizes) for sizes in pairwise(widths[::-1]))
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Any:
        skipped: list[Tensor] = []
        for layers in self.down:
            x = layers(nn.functional.max_pool2d(x, 2, 2) if skipped else x)
            skipped.append(x)
        for widen, layers, skip in zip(self.widen, self.up, skipped[-2::-1], strict=True):
            x = layers(torch.cat([skip, widen(x)], 1))
        return self.head(x)


class Recurrent(nn.Module):
    """Scores each frame of a sequence."""

    def __init__(self, layer: type[nn.RNNBase], **options: Any) -> None:
        super().__init__()
        self.layers = layer(input_size=FRAME_SIZE, batch_first=True, **options)
        self.head = nn.Linear(self.layers.hidden_size * (1 + self.layers.bidirectional), 32)

    def forward(self, frames: Tensor) -> Any:
        return self.head(self.layers(frames)[0])


def perceptron(*sizes: int) -> nn.Module:
    return nn.Sequential(*(each for pair in pairwise(sizes) for each in (nn.Linear(*pair), nn.ReLU())))


class Recommender(nn.Module):
    """In the style of DLRM: a bag of ids for each table, and the dot product of every two features."""

    def __init__(self) -> None:
        super().__init__()
        self.bottom = perceptron(DENSE_FEATURES, 512, 256, EMBEDDING_SIZE)
        self.tables = nn.ModuleList(nn.Embedding(TABLE_ROWS, EMBEDDING_SIZE) for _ in range(TABLES))
        self.first, self.second = torch.tril_indices(TABLES + 1, TABLES + 1, -1)
        self.top = nn.Sequential(perceptron(EMBEDDING_SIZE + len(self.first), 512, 256), nn.Linear(256, 1))

    def forward(self, dense: Tensor, ids: Tensor) -> Any:
        x = self.bottom(dense)
        features = torch.stack([x, *(table(ids[:, i]).mean(1) for i, table in enumerate(self.tables))], 1)
        pairs = (features @ features.transpose(1, 2))[:, self.first, self.second]
        return self.top(torch.cat([x, pairs], 1)).sigmoid()
