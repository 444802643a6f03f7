"""A small detector in the style of YOLO, with random weights and non-maximum suppression in the graph."""

from typing import Any

import torch
import torchvision
from torch import Tensor, nn

CLASSES = 8
BINS = 8  # a box's side is the mean of a distribution over this many distances
LEAST_SCORE = 0.25
MOST_OVERLAP = 0.45


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.SiLU())


class CrossStage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.enter, self.leave = conv(inputs, outputs), conv(3 * half, outputs)
        self.residual = nn.Sequential(conv(half, half, 3), conv(half, half, 3))

    def forward(self, x: Tensor) -> Any:
        kept, passed = self.enter(x).chunk(2, 1)
        return self.leave(torch.cat([kept, passed, passed + self.residual(passed)], 1))


class PoolPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter, self.leave = conv(channels, channels // 2), conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Any:
        levels = [self.enter(x)]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.leave(torch.cat(levels, 1))


class Head(nn.Module):
    """Gives a row of four corners and the classes' scores for each cell."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.layers = nn.Sequential(conv(channels, 64, 3), nn.Conv2d(64, 4 * BINS + CLASSES, 1))
        nn.init.kaiming_normal_(self.layers[1].weight)
        # So that a black image has no detection.
        nn.init.constant_(self.layers[1].bias, -2.5)

    def forward(self, x: Tensor) -> Any:
        rows, columns = torch.meshgrid(torch.arange(x.shape[2]), torch.arange(x.shape[3]), indexing="ij")
        centres = torch.stack([columns, rows], -1).reshape(-1, 2) + 0.5
        sides, scores = self.layers(x)[0].flatten(1).T.split([4 * BINS, CLASSES], 1)
        before, after = (sides.reshape(-1, 4, BINS).softmax(-1) @ torch.arange(float(BINS))).chunk(2, 1)
        return torch.cat(
            [(centres - before) * self.stride, (centres + after) * self.stride, scores.sigmoid()], 1
        )


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            conv(3, 16, 3, 2), conv(16, 32, 3, 2), CrossStage(32, 32), conv(32, 64, 3, 2), CrossStage(64, 64)
        )
        self.coarse = nn.Sequential(conv(64, 128, 3, 2), CrossStage(128, 128), PoolPyramid(128))
        self.merge = CrossStage(192, 64)
        self.fine_head, self.coarse_head = Head(64, 8), Head(128, 16)

    def forward(self, image: Tensor) -> Any:
        fine = self.fine(image)
        coarse = self.coarse(fine)
        fine = self.merge(torch.cat([fine, nn.functional.interpolate(coarse, scale_factor=2.0)], 1))
        cells = torch.cat([self.fine_head(fine), self.coarse_head(coarse)])
        scores, classes = cells[:, 4:].max(1)
        likely = scores > LEAST_SCORE
        boxes, scores, classes = cells[:, :4][likely], scores[likely], classes[likely]
        # Moving each class far from the others keeps them from suppressing each other.
        kept = torchvision.ops.nms(boxes + classes[:, None] * 4096.0, scores, MOST_OVERLAP)
        return boxes[kept], scores[kept], classes[kept]
