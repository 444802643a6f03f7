"""Real models through Triton's own client, against ONNX Runtime. They are downloaded on first use."""

import pytest
import tritonclient.http as triton

from models.catalog import SOURCES, image_inputs, obtain, token_inputs
from support import Server, assert_close, datatype_of, reference
from support.matrix import selected

REQUESTS = {
    **{
        f"{name}-{batch}": (name, image_inputs(batch))
        for name in SOURCES.keys() - {"minilm"}
        for batch in (1, 3)
    },
    **{f"minilm-{b}x{t}": ("minilm", token_inputs(b, t)) for b, t in [(1, 1), (1, 16), (1, 128), (3, 37)]},
}


@pytest.fixture(scope="module", params=["none", "auto", "dnnl"])
def client(request):
    models = sorted({REQUESTS[name][0] for name in selected(request, "name", request.param)})
    with (
        Server(*map(obtain, models), "--delegates", request.param, "--threads", 2) as server,
        triton.InferenceServerClient(server.address) as client,
    ):
        yield client


@pytest.mark.spread("client")
@pytest.mark.parametrize("binary", [True, False], ids=["binary", "json"])
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.small) if model == "resnet18" else name
        for name, (model, _) in sorted(REQUESTS.items())
    ],
)
def test_the_answer_is_onnx_runtimes(client, name, binary):
    model, inputs = REQUESTS[name]
    expected = reference(obtain(model), inputs)

    result = client.infer(
        model,
        [
            triton.InferInput(port, list(values.shape), datatype_of(values)).set_data_from_numpy(
                values, binary
            )
            for port, values in inputs.items()
        ],
        outputs=[triton.InferRequestedOutput(port, binary) for port in expected],
    )

    for port, values in expected.items():
        assert_close(result.as_numpy(port), values)
