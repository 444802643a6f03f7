"""Real models as ExecuTorch programs, both portable and lowered to XNNPACK."""

import pytest

from models.programs import FLAVOURS, NETWORKS, eager_runs, folder
from support import assert_outputs_close


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("network", NETWORKS)
def test_the_answer_is_eager_pytorchs(serve, network, flavour):
    infer = serve(folder(network) / f"{flavour}.pte")

    for run in eager_runs(folder(network)):
        assert_outputs_close(infer(run.inputs), run.outputs)
