"""/metrics, as Prometheus's own parser reads it."""

import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from e2e import zoo
from support import Server, build_model, node, random_inputs, save_model
from support.prometheus import PROMTOOL


def test_counts_and_histograms(tmp_path):
    name = 'a"b\\c'
    save_model(zoo.dense(), tmp_path / name / "7" / "model.onnx")
    with Server(tmp_path) as server:
        for width in (4, 4, 4, 5):
            server.post_tensors(name, random_inputs(x=[1, width]))
        for stray in ("ghost", "phantom"):
            server.post_tensors(stray, {})
        reply = server.get("/metrics")

    assert reply.headers["Content-Type"].startswith("text/plain")
    families = {family.name: family for family in text_string_to_metric_families(reply.body.decode())}
    labels = {"model": name, "version": "7"}
    assert [(sample.labels, sample.value) for sample in families["hotshape_requests"].samples] == [
        (labels | {"code": "200"}, 3),
        (labels | {"code": "400"}, 1),
        *((labels | {"code": code}, 0) for code in ("500", "503", "504")),
        ({"model": "", "version": "", "code": "404"}, 2),
    ]
    totals = {}
    for stage, requests in [("request", 4), ("queue", 3), ("compute", 3)]:
        family = families[f"hotshape_{stage}_seconds"]
        *buckets, total, count = family.samples
        counts = [bucket.value for bucket in buckets]
        assert (family.type, count.labels, count.value) == ("histogram", labels, requests)
        assert counts == sorted(counts)
        assert (buckets[-1].labels["le"], counts[-1]) == ("+Inf", requests)
        totals[stage] = total.value
    assert 0 < totals["queue"] + totals["compute"] < totals["request"]
    assert families["hotshape_compiles"].samples[0].value == 1
    assert families["hotshape_weight_bytes"].samples[0].value >= 4 * 3 * 4


def test_matches_and_padding(tmp_path):
    settings = {
        "dims": {"batch": [1], "sequence": [4, 8]},
        "pad": {"dims": ["sequence"]},
        "unlisted": "compile",
    }
    with Server(save_model(zoo.lookup(), tmp_path / "m.onnx", settings)) as server:
        for shape in [(1, 4), (1, 3), (1, 5), (1, 5), (2, 4), (4,)]:
            server.post_tensors("m", dict.fromkeys(["ids", "mask"], np.ones(shape, np.int64)))
        kinds = ["exact", "padded", "compiled", "rejected"]
        assert [server.metric("hotshape_shape_matches_total", match=kind) for kind in kinds] == [1, 3, 1, 1]
        assert server.metric("hotshape_input_elements_total") == 2 * (4 + 3 + 5 + 5 + 8)
        assert server.metric("hotshape_padding_elements_total") == 2 * (1 + 3 + 3)
        assert server.metric("hotshape_variant_requests_total", variant="ids=1x8,mask=1x8") == 2


def test_clients_cannot_make_series_without_end(dense_file):
    def series_after(sizes):
        for rows in sizes:
            server.infer("dense", random_inputs(x=[rows, 4]))
            server.post_tensors(f"ghost{rows}", {})
        return server.get("/metrics").body.count(b"\n")

    with Server(dense_file) as server:
        assert series_after(range(1, 30)) == series_after(range(30, 90))
        assert server.metric("hotshape_variant_requests_total") == 89
        assert server.metric("hotshape_variant_requests_total", variant="other") == 89 - 16


def test_the_process_is_measured(dense_file):
    with Server(dense_file) as server:
        own = Path(f"/proc/{server.process.pid}")
        assert server.metric("process_threads") == len(list((own / "task").iterdir()))
        assert 0 <= server.metric("process_open_fds") - len(list((own / "fd").iterdir())) <= 2
        resident = int((own / "statm").read_text().split()[1]) * resource.getpagesize()
        assert server.metric("process_resident_memory_bytes") == pytest.approx(resident, rel=0.2)


def test_promtool_finds_nothing(tmp_path):
    def check(text):
        return subprocess.run([PROMTOOL, "check", "metrics"], input=text, capture_output=True, check=False)

    model = build_model(
        [node("Neg", 'x"\\\x07', "y")], {'x"\\\x07': (zoo.F32, ["n"])}, {"y": (zoo.F32, ["n"])}
    )
    save_model(model, tmp_path / 'é"\\.onnx')
    (tmp_path / "broken.onnx").write_bytes(b"\xff")
    with Server(tmp_path) as server:
        server.infer('é"\\', {'x"\\\x07': np.ones(2, np.float32)})
        server.post_tensors("ghost", {})
        text = server.get("/metrics").body
    result = check(text)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert check(text.replace(b"hotshape_loads_total", b"hotshape_loads")).returncode != 0
