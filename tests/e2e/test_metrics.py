"""/metrics, as Prometheus's own parser reads it."""

from prometheus_client.parser import text_string_to_metric_families

from e2e import zoo
from support import Server, random_inputs, save_model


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
