"""Real models as ExecuTorch programs that were lowered to Core ML, Vulkan and TOSA."""

import pytest

from models.programs import BLOB_FLAVOURS, BLOB_NETWORKS, blob_folder, eager_runs
from support import assert_close
from support.reference import TOLERANCE


@pytest.mark.parametrize("flavour", BLOB_FLAVOURS)
@pytest.mark.parametrize("network", BLOB_NETWORKS)
def test_the_answer_is_eager_pytorchs(serve, network, flavour):
    """Core ML's usual weights are FP16, so they may stray half as far again as PyTorch does in FP16."""
    folder = blob_folder(network)
    tolerance = 1.5 * float((folder / "fp16_error.txt").read_text()) if flavour == "coreml" else TOLERANCE
    infer = serve(folder / f"{flavour}.pte")

    for run in eager_runs(folder):
        outputs = infer(run.inputs)

        assert list(outputs) == list(run.outputs)
        for name, expected in run.outputs.items():
            assert_close(outputs[name], expected, tolerance)
