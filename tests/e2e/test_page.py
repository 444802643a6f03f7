"""The status page's files and its own routes. tests/deploy/test_ui.py opens it in a browser."""

import re
from urllib.parse import urljoin

import pytest

from e2e import zoo
from e2e.helpers import ADMIN, admin_settings, assert_refused, config, reload
from support import ROOT, Server, build_model, node, parse_model, random_inputs, save_model

FILES = sorted((ROOT / "daemon/ui/page").iterdir())
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_each_file_is_built_in(server, file):
    reply = server.get(f"/ui/{file.name}")
    assert reply.body == file.read_bytes()
    assert reply.headers.get_content_type() == TYPES[file.suffix]
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)", file.read_text())


@pytest.mark.parametrize("path", ["/ui", "/ui/", "/ui/index.html"])
def test_links_are_relative_and_the_policy_is_strict(server, path):
    reply = server.get(path)
    links = re.findall(r'(?:src|href)="([^"#]+)"', reply.body.decode())
    assert {urljoin(f"/behind{path}", link) for link in links} == {
        f"/behind/ui/{name}" for name in ("icon.svg", "style.css", "main.js")
    }
    policy = dict(each.split(None, 1) for each in reply.headers["Content-Security-Policy"].split(";"))
    assert policy.pop("require-trusted-types-for") == "'script'"
    assert set(policy.values()) == {"'none'", "'self'"}
    assert policy["default-src"] == policy["frame-ancestors"] == policy["form-action"] == "'none'"


@pytest.mark.parametrize(
    "path",
    ["/ui/absent.js", "/ui/main", "/ui/..%2Flocal.mk", "/ui/models/absent", "/ui/models/pair/variants/0"],
)
def test_what_is_not_there(server, path):
    assert_refused(server.get(path), 404)


def test_the_data_takes_a_key_and_the_monitor_has_no_page(dense_file, tmp_path):
    (tmp_path / "keys").write_text("client-key\n")
    settings = admin_settings(tmp_path, keys_file="keys", monitor_listen="127.0.0.1:0")
    with Server(dense_file, *settings) as server:
        monitor = server.at(server.wait_for_log(r"listening on (\S+) for health")[1])
        for path in ["/ui", "/ui/main.js"]:
            assert server.get(path).status == 200
            assert_refused(monitor.get(path), 404, "only health and metrics")
        for path, status in [("status", 200), ("models/dense", 200), ("models/dense/variants/0", 404)]:
            assert_refused(server.get(f"/ui/{path}"), 401)
            assert_refused(monitor.get(f"/ui/{path}"), 404, "only health and metrics")
            for key in (ADMIN, {"Authorization": "Bearer client-key"}):
                assert server.request("GET", f"/ui/{path}", headers=key).status == status


def test_the_states_are_those_of_the_metrics(tmp_path):
    for name in ("ready", "stale", "unloaded"):
        save_model(zoo.dense(), tmp_path / "models" / f"{name}.onnx")
    with Server(tmp_path / "models", *admin_settings(tmp_path)) as server:
        for name in ("stale", "failed"):
            (tmp_path / "models" / f"{name}.onnx").write_bytes(b"\xff")
        reload(server)
        server.post("/v2/repository/models/unloaded/unload", {}, ADMIN)
        models = server.get("/ui/status").json()["models"]
        assert len(models) == server.metric("hotshape_model_state") == 4
        for model in models:
            assert model["state"] == model["name"]
            assert ("not an ONNX model" in model.get("reason", "")) == (model["name"] in ("stale", "failed"))
            assert server.metric("hotshape_model_state", model=model["name"], state=model["name"]) == 1


def test_the_counters(tmp_path):
    save_model(zoo.dense(), tmp_path / "models/dense.onnx", {"dims": {"batch": [1]}})
    (tmp_path / "models/broken.onnx").write_bytes(b"\xff")
    with Server(tmp_path / "models", *config(tmp_path, max_body_bytes=12345)) as server:
        for model, rows in [*[("dense", 1)] * 3, ("dense", 2), ("broken", 1), ("ghost", 1), ("ghost", 1)]:
            server.post_tensors(model, random_inputs(x=[rows, 4]))
        status = server.get("/ui/status").json()
        models = {each["name"]: each for each in status["models"]}
        dense = models["dense"]["traffic"]
        for traffic, counts in [
            (dense, [4, 1, 0, 3]),
            (models["broken"]["traffic"], [1, 0, 1, 0]),
            (status["strays"], [2, 2, 0, 0]),
        ]:
            assert [traffic[key] for key in ("requests", "refused", "failed", "ran")] == counts
        for stage in ("request", "compute"):
            seconds = server.metric(f"hotshape_{stage}_seconds_sum", model="dense")
            assert dense[f"{stage}_us"] == pytest.approx(seconds * 1e6, abs=1.01)
        for i, bound in enumerate(status["bounds_us"]):
            held = server.metric("hotshape_request_seconds_bucket", model="dense", le=f"{bound / 1e6:g}")
            assert sum(dense["buckets"][: i + 1]) == held
    assert (models["dense"]["unmatched"], status["ready"], status["max_body_bytes"]) == (1, False, 12345)


def test_a_variant_is_outlined_and_then_fetched_by_its_id(tmp_path):
    long = "x" * 300
    model = build_model([node("Neg", long, "y")], {long: (zoo.F32, ["n"])}, {"y": (zoo.F32, ["n"])})
    with Server(save_model(model, tmp_path / "m.onnx", {"dims": {"n": [1, 2, 3]}})) as server:
        outline = server.get("/ui/models/m").json()
        fetched = [server.get(f"/ui/models/m/variants/{each['id']}").json() for each in outline["variants"]]
        assert fetched == server.get("/v2/models/m/variants").json()["variants"]
    assert [each["shapes"] for each in outline["variants"]] == [[[1]], [[2]], [[3]]]
    assert all(each["placement"] == {"engine": 1} and "nodes" not in each for each in outline["variants"])


@pytest.mark.parametrize(
    ("graph", "example"),
    [
        ("(float[n, m] x, float[n] z) => (float[] y) { y = Neg(x) }", [[1, 16], [1]]),
        ("(float[a, b] x) => (float[] y) { y = MatMul(x, x) }", [[1, 1]]),
        ("(float[?, 1, ?] x) => (float[] y) { y = MaxPool<kernel_shape = [40]>(x) }", [[1, 1, 64]]),
        ("(float[] x) => (float[] y) { y = Neg(x) }", [[1, 16]]),
        ("(float[n] x) => (float[] y) <int64[1] s = {77}> { y = Reshape(x, s) }", [[16]]),  # none suits
    ],
)
def test_a_model_with_no_variant_has_example_shapes(tmp_path, graph, example):
    with Server(save_model(parse_model(f"g {graph}"), tmp_path / "m.onnx")) as server:
        outline = server.get("/ui/models/m").json()
        assert (outline["example"], outline["variants"]) == (example, [])
        assert server.metric("hotshape_compiles_total") == 0
