"""Models of sound and images, from both of PyTorch's exporters."""

import numpy as np
import pytest

from models.catalog import EXPORTERS, exported
from support import assert_outputs_close, random_inputs, reference

YOLO_IMAGE = (1, 3, 160, 192)


def padded_images(batch, height, width):
    """Every image after the first is smaller than the frame."""
    mask = np.ones((batch, height, width), np.int64)
    mask[1:, height * 2 // 3 :] = mask[1:, :, width // 2 :] = 0
    return random_inputs(pixel_values=[batch, 3, height, width]) | {"pixel_mask": mask}


REQUESTS = {
    "whisper_encoder": [random_inputs(input_features=[batch, 80, 3000]) for batch in (1, 2)],
    "vit": [random_inputs(pixel_values=[batch, 3, 224, 224]) for batch in (1, 3)],
    "detr": [padded_images(1, 480, 640), padded_images(2, 213, 301)],
}


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("network", REQUESTS)
def test_the_answer_is_onnx_runtimes(serve, network, exporter):
    path = exported(network, exporter)
    infer = serve(path)

    for inputs in REQUESTS[network]:
        assert_outputs_close(infer(inputs), reference(path, inputs))


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_a_detector_gives_as_many_boxes_as_each_image_has(serve, exporter):
    path = exported("yolo", exporter)
    infer = serve(path)
    counts = []

    # With more contrast some scores all but tie, and rounding would decide which box is kept.
    for contrast in [1.3, 0, 1.15, 1, 1.25]:
        inputs = {"image": random_inputs(image=YOLO_IMAGE)["image"] * contrast}
        expected = reference(path, inputs)
        assert_outputs_close(infer(inputs), expected)
        counts.append(len(expected["boxes"]))

    assert 0 in counts
    assert len(set(counts)) > 2
