from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e import text_models, zoo
from support import Server, build_model, node, save_model
from support.hub import Hub
from support.oip import GRPC, GrpcClient, HttpClient


@pytest.fixture(scope="session")
def models(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A repository for the tests that change nothing."""
    folder = tmp_path_factory.mktemp("models")
    scale = build_model(
        [node("Mul", "x factor", "y"), node("Neg", "factor", "negated")],
        {"x": (zoo.F32, ["n"]), "factor": (zoo.F32, [])},
        {"y": (zoo.F32, ["n"]), "negated": (zoo.F32, [])},
    )
    save_model(zoo.dense(), folder / "dense.onnx")
    save_model(zoo.dense(), folder / 'odd "name"+é' / "3" / "model.onnx")
    save_model(zoo.pair(), folder / "pair.onnx", {"shapes": zoo.PAIR_ROWS})
    save_model(zoo.echo(), folder / "echo.onnx")
    save_model(zoo.echo(["FP32"]), folder / "echo32.onnx")
    save_model(zoo.lookup(), folder / "lookup.onnx")
    save_model(scale, folder / "scale.onnx")
    return folder


@pytest.fixture(scope="session")
def server(models: Path) -> Iterator[Server]:
    with Server(models, *GRPC, "--workers", 2, "--threads", 1) as running:
        yield running


@pytest.fixture(scope="session")
def texts(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """Serves a model for each text task."""
    with Server(
        text_models.save_all(tmp_path_factory.mktemp("texts")), *GRPC, "--workers", 2, "--threads", 1
    ) as running:
        yield running


@pytest.fixture(params=[HttpClient, GrpcClient], ids=["http", "grpc"])
def transport(request: pytest.FixtureRequest) -> object:
    return request.param


@pytest.fixture
def dense_file(tmp_path: Path) -> Path:
    return save_model(zoo.dense(), tmp_path / "dense.onnx")


@pytest.fixture
def never_ready(tmp_path: Path) -> Path:
    """Its warm-up takes minutes."""
    return save_model(zoo.slow(batch=4096), tmp_path / "m.onnx")


@pytest.fixture
def hub(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Hub]:
    with Hub(tmp_path_factory.mktemp("huggingface")) as started:
        yield started
