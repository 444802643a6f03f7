"""The status page, in headless Chromium. With HOTSHAPE_SCREENSHOTS=FOLDER, pictures of it are left there."""

import itertools
import json
import os
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from selenium.webdriver.common.keys import Keys

from delegates.drivers import FaultyDriver
from deploy.browser import chromium
from e2e import photo_models, table_models, text_models, zoo
from e2e.helpers import ADMIN, admin_settings, config, reload
from support import (
    Server,
    assert_close,
    build_model,
    hotshape,
    node,
    parse_model,
    random_inputs,
    save_model,
)
from support.photos import saved, scene
from support.process import PATIENCE_SECONDS
from support.recording import recording

SMALL = ["--workers", 1, "--threads", 1]
PATTERN = np.array([0.5, 0.1, 0.9, 0.3, 0.7, 0.2, 0.6], np.float32)


@pytest.fixture(scope="module")
def started():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(started):
    """Whatever the test does, no script may fail and the policy may have nothing to block."""
    started.emulate()
    yield started
    complaints = started.console()
    started.run("if (origin !== 'null') sessionStorage.clear()")
    started.open("about:blank")
    assert complaints == []


@pytest.fixture
def dense_file(tmp_path):
    return save_model(zoo.dense(), tmp_path / "dense.onnx")


def visit(page, server, model=None):
    page.open(f"http://{server.address}/ui" + (f"#{quote(model, safe='')}/1" if model else ""))


def states(page):
    return {row[0].split("\n")[0]: row[1] for row in page.rows("#models")}


def send(page):
    page.click("#request .primary")
    page.wait(lambda: re.match(r"\d\d\d ", page.text("#outcome")))
    return page.text("#outcome")


def run_curl(page, folder, shell="sh", **env):
    done = subprocess.run(
        [shell, "-c", page.text("#request pre")],
        cwd=folder,
        env=os.environ | {"no_proxy": "*"} | env,
        capture_output=True,
        timeout=PATIENCE_SECONDS,
        check=True,
    )
    return json.loads(done.stdout)


def polls(page):
    return sum(url.endswith("/ui/status") for url in page.requests())


def wait_for_polls(page, count):
    before = polls(page)
    page.wait(lambda: polls(page) >= before + count)


def picture(page, name):
    if folder := os.environ.get("HOTSHAPE_SCREENSHOTS"):
        page.driver.save_screenshot(Path(folder, f"{name}.png"))


def fits_the_screen(page):
    return page.run("return document.documentElement.scrollWidth <= innerWidth")


@contextmanager
def proxy(prefix, *servers):
    """Serves only under the prefix, from each server in turn. Gives its URL."""
    turns = itertools.cycle(servers)

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server = next(turns) if self.path.endswith("/status") else servers[0]
            reply = server.request(self.command, self.path.removeprefix(prefix), body, self.headers)
            self.send_response(reply.status)
            for header in reply.headers.items():
                self.send_header(*header)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(reply.body)

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        threading.Thread(target=front.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{front.server_port}{prefix}"
        finally:
            front.shutdown()


# What it shows


def test_each_state_and_its_reason(page, tmp_path):
    folder = tmp_path / "models"
    for name in ("a", "b", "c"):
        save_model(zoo.dense(), folder / f"{name}.onnx")
    (folder / "d.onnx").write_bytes(b"\xff")
    with Server(folder, *SMALL, *admin_settings(tmp_path)) as server:
        (folder / "b.onnx").write_bytes(b"\xff")
        reload(server)
        server.post("/v2/repository/models/c/unload", {}, ADMIN)
        save_model(zoo.dense(), folder / "e.onnx")
        visit(page, server)
        expected = [("d", "failed"), ("b", "stale"), ("e", "not loaded"), ("a", "ready"), ("c", "unloaded")]
        page.wait(lambda: list(states(page).items()) == expected)
        assert all("not an ONNX model" in row[0] for row in page.rows("#models")[:2])
        assert page.text("#health") == "server not ready"
        picture(page, "states")

        page.click("#models a")
        page.see("#reason", "failed to load", "not an ONNX model")
        assert not page.shown("#request")
        save_model(zoo.dense(), folder / "d.onnx")
        reload(server)
        page.see("#signature", "logits")
        assert (page.text("#state"), page.text("#reason")) == ("ready", "")
        (folder / "d.onnx").unlink()
        reload(server)
        page.see("#reason", "no such model")


def test_the_signature_variants_and_nodes_are_as_inspect_has_them(page, tmp_path):
    settings = {"dims": {"batch": [1, 2]}, "delegates": ["dnnl"], "delegate_small_regions": True}
    path = save_model(zoo.dense(), tmp_path / "m.onnx", settings)
    nodes = json.loads(hotshape("inspect", path, "--json").stdout)["variants"][1]["nodes"]
    assert [each["delegate"] for each in nodes] == ["dnnl", "engine"]
    with Server(path, *SMALL) as server:
        for _ in range(3):
            server.infer("m", random_inputs(x=[2, 4]))
        visit(page, server, "m")
        page.see("#nodes h2", "x=1x4")
        assert page.rows("#signature") == [
            ["x", "FP32", "[batch, 4]"],
            ["logits", "FP32", "[batch, 3]"],
            ["probabilities", "FP32", "[batch, 3]"],
        ]
        assert [(row[0], row[-1]) for row in page.rows("#variants")] == [("x=1x4", "0"), ("x=2x4", "3")]
        page.click("#variants tr:nth-child(2) button")
        page.see("#nodes h2", "x=2x4")
        page.click("#nodes summary")
        rows = page.rows("#nodes details")
        assert [(row[1].split()[0], row[3], row[4].split()[0]) for row in rows] == [
            (each["op"], "FP32 2\u00d73", each["delegate"]) for each in nodes
        ]
        assert rows[1][5] == f"Declined. {nodes[1]['reason']}"


def test_runs_that_a_delegate_failed_are_told(page, tmp_path):
    model = parse_model("g (int64[2] x) => (int64[2] y) { y = Add(x, x) }")
    path = save_model(model, tmp_path / "m.onnx", {"delegates": ["vulkan"], "delegate_small_regions": True})
    with Server(path, *SMALL, env={"CACHE_DIRECTORY": str(tmp_path)}) as server:
        server.infer("m", {"x": np.array([1, 2**40])})
        visit(page, server, "m")
        page.see("#view", "A delegate has failed in 1 run,")


def test_a_device_is_shown_with_its_memory_and_its_loss(page, tmp_path):
    driver = FaultyDriver(tmp_path)
    model = parse_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    with Server(save_model(model, tmp_path / "m.onnx"), "--delegates", "vulkan", env=driver.env) as server:
        visit(page, server)
        page.see("#view", "vulkan 128 B of")
        driver.behave("gone")
        server.infer("m", random_inputs(x=[2]))
        page.see("#view", "vulkan down, losses 1", "The engine is doing the work of a lost device: vulkan")


def test_a_withheld_setting_is_shown_with_its_reason(page, tmp_path):
    model = parse_model("g (float[n, 4] x) => (float[] y) { y = Softmax<axis = 0>(x) }")
    with Server(save_model(model, tmp_path / "m.onnx", {"batching": {"dim": "n"}}), *SMALL) as server:
        visit(page, server, "m")
        page.see("#view", '"batching" could change the answers', "(Softmax)")


def test_the_suggested_setting_can_be_pasted(page, tmp_path):
    path = save_model(zoo.pair(), tmp_path / "m.onnx", {"shapes": zoo.PAIR_ROWS})
    missed = random_inputs(x=[2, 2, 10], y=[7, 11])
    with Server(path, *SMALL) as server:
        visit(page, server, "m")
        page.see("#unmatched", "No request has missed")
        assert [server.post_tensors("m", missed).status for _ in range(2)] == [400, 400]
        page.wait(lambda: page.rows("#unmatched") == [["x=2x2x10,y=7x11", "2"]])
        page.click("#unmatched .snippet button")
        page.see("#unmatched .snippet button", "Copied")
        setting = page.text("#unmatched pre")
        assert json.loads(setting) == server.get("/v2/models/m/variants").json()["suggestion"]
        (tmp_path / "m.json").write_text(setting)
        reload(server)
        page.see("#variants", "4 listed", "x=2x2x10,y=7x11")
        assert server.post_tensors("m", missed).status == 200


def test_the_plots_follow_traffic(page, dense_file):
    def figures(chart):
        return [each.text for each in page.shown(f"#{chart} dd")]

    def is_busy():
        for width in (4, 4, 5):
            server.post_tensors("dense", random_inputs(x=[1, width]))
        return len(page.shown("#latency path:not(.shade)")) >= 3

    with Server(dense_file, *SMALL) as server:
        visit(page, server)
        page.wait(lambda: figures("rate") == ["0", "0", "0"])
        page.wait(is_busy)
        everything, refused, failed = map(float, figures("rate"))
        assert everything > refused > failed == 0
        assert all(re.fullmatch(r"[\d.]+ [µm]?s", each) for each in figures("latency"))
        assert page.find("#models .spark")
        page.click("#models a")
        assert page.find("#rate .amber path")


HISTORY = """
const { History, ALL } = await import("./ui/history.js");
const history = new History();
const traffic = (n) => ({ requests: 100 * n, refused: 10 * n, failed: 4 * n, ran: 80 * n,
                          request_us: 300000 * n, compute_us: 40000 * n, buckets: [50 * n, 48 * n, 2 * n] });

for (const [instance, now, n] of arguments[0]) {
  const models = [{ name: "m", version: "1", traffic: traffic(n) }];

  history.add({ instance, now, models, strays: traffic(0), bounds_us: [1000, 5000, 10000] }, now * 1000);
}
return [history.points("m/1"), history.recent(ALL), history.hasSeenReplicas];
"""


def test_rates_and_latencies_are_worked_out_rightly(page, dense_file):
    with Server(dense_file, *SMALL) as server:
        visit(page, server)
        # The server restarts between the third poll and the fourth, with counters that happen to be higher.
        points, recent, is_shared = page.run(
            HISTORY, [("a", 0, 5), ("a", 2, 6), ("a", 6, 7), ("b", 8, 50), ("b", 10, 53)]
        )
        assert [(each["time"], each["requests"]) for each in points] == [(2000, 50), (6000, 25), (10000, 150)]
        assert [recent[key] for key in ("requests", "refused", "failed")] == [62.5, 6.25, 2.5]
        assert [recent[key] for key in ("mean", "compute", "p99")] == [3000, 500, 7500]
        assert not is_shared
        points, _, is_shared = page.run(HISTORY, [("a", 0, 1), ("b", 2, 90), ("a", 4, 2), ("b", 6, 92)])
        assert ([each["requests"] for each in points], is_shared) == ([25, 50], True)
        points, _, _ = page.run(HISTORY, [("a", second, second) for second in range(0, 1000, 2)])
        assert len(points) == 151


def test_watching_changes_no_count_and_asks_for_little(page, tmp_path):
    def counts():
        return re.findall(r"^hotshape_\w+\{.*", server.get("/metrics").body.decode(), re.MULTILINE)

    def set_hidden(is_hidden):
        page.run(
            "Object.defineProperty(document, 'hidden', { value: arguments[0], configurable: true });"
            "document.dispatchEvent(new Event('visibilitychange'))",
            is_hidden,
        )

    with Server(save_model(zoo.dense(1), tmp_path / "m.onnx"), *SMALL) as server:
        before = counts()
        visit(page, server, "m")
        page.see("#nodes", "Softmax")
        wait_for_polls(page, 3)
        assert counts() == before
        others = [url for url in page.requests() if "/models/" in url or "/v2/" in url]
        assert len(others) == len(set(others)) == 3

        set_hidden(True)
        before = polls(page)
        time.sleep(5)
        assert polls(page) <= before + 1  # one may have been under way
        set_hidden(False)
        wait_for_polls(page, 2)


# The form


@pytest.fixture(scope="module")
def assorted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assorted")
    defaults = {"dims": {"batch": [0, 2, 4], "sequence": [3]}, "defaults": {"mask": 1}}
    for name, model, settings in [
        ("rows", zoo.pair(), {"shapes": zoo.PAIR_ROWS}),
        ("types", zoo.echo(), None),
        ("defaults", zoo.lookup(), defaults),
        ("all_default", zoo.dense(), {"dims": {"batch": [2]}, "defaults": {"x": [[1, 2, 3, 4]]}}),
        ("scalar", zoo.endless(), None),
        ("no_inputs", parse_model("g () => (float[] y) <float[1] c = {1}> { y = Neg(c) }"), None),
        (
            "pooled",
            parse_model("g (float[n, 1, t] x) => (float[] y) { y = MaxPool<kernel_shape = [40]>(x) }"),
            None,
        ),
        (
            "one_row",
            parse_model(
                "g (int64[n] type_ids) => (float[] y) <float[1] t = {7}> { y = Gather(t, type_ids) }"
            ),
            None,
        ),
    ]:
        save_model(model, folder / f"{name}.onnx", settings)
    for program in [("_trees", "keywords"), ("_trees", "nested"), ("sizes", "view")]:
        recording(*program).install(folder)
    with Server(folder, *SMALL) as server:
        yield server


def test_the_ready_made_request_runs_on_every_kind_of_model(page, assorted, tmp_path):
    variants = {}
    for model in assorted.get("/v2/models").json()["models"]:
        visit(page, assorted, model)
        page.wait(lambda model=model: page.text("h1") == model)
        outcome = send(page)
        assert outcome.startswith("200 "), (model, outcome)
        answer = run_curl(page, tmp_path)
        assert [row[0] for row in page.rows("#outcome")] == [each["name"] for each in answer["outputs"]]
        variants[model] = answer["parameters"]["variant"]
    assert len(variants) == 11
    assert (variants["rows"], variants["defaults"]) == ("x=1x1x10,y=1x11", "ids=2x3,mask=2x3")


def test_values_are_exact_and_mistakes_are_explained(page, assorted):
    def field(kind, name):
        return f'[aria-label="{kind} of {name}"]'

    visit(page, assorted, "types")
    for name, values in [("INT64", "[9223372036854775807, -1]"), ("FP32", "NaN -Infinity")]:
        page.type(field("Shape", name), "3")
        page.type(field("Values", name), values)
    send(page)
    shown = {row[0]: row[2] for row in page.rows("#outcome")}
    assert shown["out_INT64"] == "9223372036854775807, -1, 9223372036854775807"
    assert shown["out_FP32"] == "NaN, -Infinity, NaN"

    page.type(field("Values", "INT8"), "300")
    assert re.match(r"400 .*INT8.*300", send(page))
    for kind, wrong, told, right in [
        ("Values", "1'; x", "is not a number", "1"),
        ("Shape", "-1", "whole numbers", "1"),
        ("Shape", "99999x99999x99999", "at most", "0"),
    ]:
        page.type(field(kind, "INT8"), wrong)
        page.see("#request form .fault", told)
        assert not page.find("#request .primary").is_enabled()
        assert not page.shown("#request pre")
        page.type(field(kind, "INT8"), right)
    assert send(page).startswith("200 ")


def send_text(page, *typed):
    for i, text in enumerate(typed):
        page.type(f"#text label:nth-of-type({i + 1}) textarea", text)
    page.click("#text .primary")
    page.wait(lambda: re.match(r"\d\d\d ", page.text("#text-outcome")))
    return page.text("#text-outcome")


def test_text_can_be_tried_on_every_task_and_stays_text(page, tmp_path):
    text_models.save_embedder(text_models.save_all(tmp_path / "models") / "bare", is_pooled=False)
    with Server(tmp_path / "models", *SMALL) as server:
        visit(page, server, "embedder")
        page.see(".title", "feature-extraction", "5 dimensions", "mean pooling", "up to 12 tokens")
        assert "5 dimensions" in send_text(page, "the sea's 字")
        expected = text_models.embedding("the sea unknown unknown 字")
        shown = [float(each) for each in page.text("#text-outcome code").split(",")]
        np.testing.assert_allclose(shown, expected, rtol=1e-3)
        command = subprocess.run(["sh", "-c", page.text("#text pre")], capture_output=True, check=True)
        np.testing.assert_allclose(json.loads(command.stdout), expected, rtol=1e-5)

        visit(page, server, "ranker")
        page.see(".title", "text-ranking")
        passages = ["<b> sea", "rivers run", "ada"]
        send_text(page, "the sea", "\n\n".join(passages))
        passages.sort(key=lambda each: -text_models.logits(text_models.RANK_LOGITS, "the sea", each)[0])
        assert [row[0] for row in page.rows("#text-outcome")] == passages
        assert page.shown("#text-outcome b") == []
        picture(page, "text")
        assert send_text(page, "the sea", " ").startswith("400 texts: the list is empty")

        visit(page, server, "classifier")
        page.see(".title", "text-classification")
        send_text(page)
        assert sorted(row[0] for row in page.rows("#text-outcome")) == sorted(text_models.LABELS)

        visit(page, server, "tagger")
        page.see(".title", "token-classification")
        send_text(page, "Ada in New York")
        assert [row[:3] for row in page.rows("#text-outcome")] == [
            ["ada", "PER", "0\u20133"],
            ["new york", "LOC", "7\u201315"],
        ]

        visit(page, server, "bare")
        page.see("#no-text", "It takes no text", "pooling")


def send_record(page):
    page.click("#record .primary")
    page.wait(lambda: re.match(r"\d\d\d ", page.text("#record-outcome")))
    return page.text("#record-outcome")


def test_a_model_of_tables_is_tried_with_a_record(page, tmp_path):
    save_model(table_models.payments(), tmp_path / "payments.onnx")
    save_model(table_models.trees(), tmp_path / "trees.onnx", {"columns": table_models.COLUMNS})
    save_model(table_models.words(), tmp_path / "words.onnx")
    record = {"amount": 0.5, "city": "Oslo", "age": 0.5, "tier": 2}
    with Server(tmp_path, *SMALL) as server:
        visit(page, server, "payments")
        page.see("#classes", "ok, <b>fraud</b>")
        assert send_record(page).startswith("200 ")
        expected = server.post("/v1/models/payments:predict", {"instances": [record]}).json()
        assert json.loads(page.text("#record-outcome code")) == expected
        assert page.shown("#record-outcome b") == []
        picture(page, "record")
        assert send(page).startswith("200 ")

        page.type(
            "#record textarea", json.dumps(record | {"city": "São Paulo's"}, ensure_ascii=False, indent=1)
        )
        assert send_record(page).startswith("200 ")
        command = subprocess.run(["sh", "-c", page.text("#record pre")], capture_output=True, check=True)
        assert json.loads(command.stdout) == json.loads(page.text("#record-outcome code")) != expected
        page.type("#record textarea", '{"amount": 1}')
        assert 'input "city" is missing' in send_record(page)

        visit(page, server, "trees")
        page.see("#record pre", "unit price")
        assert send_record(page).startswith("200 ")

        visit(page, server, "words")
        page.see("#request", "BYTES")
        page.type("[aria-label='Shape of x']", "1x2")
        page.type("[aria-label='Values of x']", '"a], \\"data\\":[", "é"')
        assert send(page).startswith("200 ")
        assert page.rows("#outcome")[0][2] == '"a], \\"data\\":[", "é"'


def drop(page, file):
    page.run(
        """const bytes = Uint8Array.from(atob(arguments[1]), (each) => each.charCodeAt(0));
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([bytes], "<b>.jpg"));
        arguments[0].dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));""",
        page.find("#photo .drop"),
        photo_models.b64(file),
    )


def test_a_photo_is_dropped_and_its_labels_or_boxes_are_seen(page, tmp_path):
    models, file = tmp_path / "models", saved(scene(400, 300), "JPEG", orientation=6)
    vit = {
        "preprocessor_config": photo_models.VIT,
        "config": {"id2label": dict(enumerate(["cat", "<b>dog</b>", "owl"]))},
    }
    photo_models.save_folder(models / "vit", photo_models.classifier(), **vit)
    photo_models.save_folder(models / "encoder", photo_models.encoder(True), **vit)
    photo_models.save_folder(models / "yolo", photo_models.yolo())
    photo_models.save_folder(models / "masks", photo_models.yolo(task="segment"))
    (tmp_path / "photo.jpg").write_bytes(file)
    with Server(models, *SMALL) as server:
        visit(page, server, "vit")
        page.find("#photo input").send_keys(str(tmp_path / "photo.jpg"))
        page.see("#photo-outcome", "200 ")
        command = subprocess.run(
            ["sh", "-c", page.text("#photo pre")], capture_output=True, check=True, cwd=tmp_path
        )
        assert [(row[0], float(row[1])) for row in page.rows("#photo-outcome")] == [
            (each["label"], pytest.approx(each["score"], abs=1e-4)) for each in json.loads(command.stdout)
        ]
        assert page.shown("#photo-outcome b") == []
        drop(page, file[:999])
        page.see("#photo-outcome", "cut short")

        visit(page, server, "yolo")
        page.see("main", "object-detection")
        drop(page, file)
        page.see("#photo-outcome", "200 ")
        objects = server.post("/models/yolo", file).json()
        assert page.rows("#photo-outcome")[0][2] == ", ".join(map(str, objects[0]["box"].values()))
        # The last box is drawn over the others.
        box, canvas = objects[-1]["box"], page.find("#photo canvas")
        assert [canvas.get_attribute(side) for side in ("width", "height")] == ["400", "300"]
        row = "return [...arguments[0].getContext('2d').getImageData(0, arguments[1], 400, 1).data]"
        pixels = np.reshape(page.run(row, canvas, (box["ymin"] + box["ymax"]) // 2), (400, 4))
        sides = [pixels[min(box[side], 399)].tolist() for side in ("xmin", "xmax")]
        assert sides[0] == sides[1] in ([232, 89, 12, 255], [25, 113, 194, 255], [43, 138, 62, 255])
        picture(page, "photo")

        visit(page, server, "encoder")
        page.see("main", "image-feature-extraction")
        drop(page, file)
        page.see("#photo-outcome", "5 dimensions")
        visit(page, server, "masks")
        page.see("#no-photo", "It takes no photos", "segment")


def test_a_large_input_has_a_short_command(page, tmp_path):
    model = parse_model(
        "g (float[1, 3, 500, 500] x) => (float[] y, float[] z) { y = GlobalAveragePool(x) z = Neg(x) }"
    )
    x = np.resize(PATTERN, [1, 3, 500, 500])
    with Server(save_model(model, tmp_path / "m.onnx"), *SMALL) as server:
        visit(page, server, "m")
        assert send(page).startswith("200 ")
        means, negated = (row[2].split(", ") for row in page.rows("#outcome"))
        assert_close(np.array(means, np.float32), x.mean((0, 2, 3), np.float64).astype(np.float32))
        assert (negated[:2], negated[16:]) == (["-0.5", "-0.1"], ["…"])
        assert len(page.text("#request pre")) < 500
        assert np.array_equal(
            np.array(run_curl(page, tmp_path)["outputs"][1]["data"], np.float32), -x.ravel()
        )


# Names and errors stay text

MARKUP = "<img src=x onerror=window.bitten=1><b>"
SHELL = "'\"`touch bitten`$(touch bitten);\\ %s !! {a,b} [1-2] #?&%41"


def test_names_and_errors_stay_text(page, tmp_path):
    name = MARKUP + SHELL
    x, y, dim = f"x{name}\n\x1b[2J\u202eé😀", f'</td></script>"data":[1]{name}', f"d{name}"
    model = build_model(
        [node("Add", "a b", "c")],
        {x: (zoo.F32, [dim]), "__proto__": (zoo.F32, [1])},
        {y: (zoo.F32, [dim])},
    )
    model.graph.node[0].input[:], model.graph.node[0].output[:] = [x, "__proto__"], [y]
    model.graph.node[0].name = f"n{name}"
    folder = tmp_path / "models"
    save_model(model, folder / f"{name}.onnx", {"dims": {dim: [2, 900]}})
    save_model(
        build_model([node(name, "x", "y")], {"x": (zoo.F32, [1])}, {"y": (zoo.F32, [1])}), folder / "bad.onnx"
    )
    shown_x = f"x{name}\\u000a\\u001b[2J\\u202eé😀"

    def assert_harmless():
        assert page.run("return [window.bitten, document.querySelectorAll('main img, main b').length]") == [
            None,
            0,
        ]
        for width in (360, 1200):
            page.emulate(width)
            page.wait(lambda: fits_the_screen(page))

    with Server(folder, *SMALL) as server:
        visit(page, server)
        page.wait(lambda: states(page) == {"bad": "failed", name: "ready"})
        assert MARKUP in page.rows("#models")[0][0]
        assert_harmless()

        page.click("#models tr:nth-child(2) a")
        page.see("#signature", shown_x, y, f"[{dim}]")
        assert (page.text("h1"), page.driver.title) == (name, f"{name} · Hotshape")
        page.click("#nodes summary")
        page.see("#nodes details", f"n{name}")
        assert f"{shown_x}=2" in send(page)
        assert page.rows("#outcome") == [[y, "FP32 2", "1.0, 0.6"]]
        for size in (2, 900):  # as an argument, and through a pipe
            page.type("#request td input", str(size))
            assert re.fullmatch(r"[ -~\n]+", page.text("#request pre"))
            for shell in ("sh", "bash"):
                (output,) = run_curl(page, tmp_path, shell)["outputs"]
                assert (output["name"], output["shape"]) == (y, [size])
        assert not (tmp_path / "bitten").exists()

        page.type("#request td input", "3")
        assert re.match(f"400 .*{re.escape(MARKUP)}", send(page))
        page.see("#unmatched", f"{shown_x}=3,__proto__=1")
        assert json.loads(page.text("#unmatched pre")) == {"dims": {dim: [2, 3, 900]}}
        assert_harmless()
        picture(page, "names")

        page.run("location.hash = arguments[0]", f"{quote(MARKUP)}/7")
        page.see("h1", MARKUP)
        assert_harmless()
        page.run("location.hash = '%E0%A4%A/1'")
        page.find("#models")


def test_the_browser_enforces_the_policy(page, dense_file):
    with Server(dense_file, *SMALL) as server:
        visit(page, server)
        page.find("#models")
        refusal = page.run("try { document.body.innerHTML = '<b>' } catch (error) { return error.message }")
        assert "TrustedHTML" in refusal
        assert page.console()


# Keys, proxies and absences


def test_keys(page, dense_file, tmp_path):
    def give(key):
        page.type("#key", key + Keys.ENTER)

    client = "c'$\"<k>-secret"
    (tmp_path / "keys").write_text(f"{client}\n")
    with Server(dense_file, *SMALL, *admin_settings(tmp_path, keys_file="keys", access_log=True)) as server:
        visit(page, server, "dense")
        page.see("#gate", "needs a key")
        assert (page.text("#refusal"), page.text("#view")) == ("", "")
        for wrong, told in [("wrong-secret", "does not know"), ("é", "ASCII")]:
            give(wrong)
            page.see("#refusal", told)
        picture(page, "key")

        give(client)
        assert send(page).startswith("200 ")
        assert "outputs" in run_curl(page, tmp_path, HOTSHAPE_KEY=client)
        assert "error" in run_curl(page, tmp_path)
        exposed = [server.log, page.driver.page_source, page.driver.current_url, *page.requests()]
        assert not any("secret" in each for each in exposed)
        assert page.run("return [localStorage.length, document.cookie]") == [0, ""]
        page.driver.refresh()
        page.see("#signature", "logits")

        (tmp_path / "keys").write_text("another\n")
        reload(server)
        page.see("#refusal", "does not know")
        assert "logits" not in page.driver.page_source
        give("admin-key")
        page.see("#signature", "logits")
        page.click("#forget")
        page.find("#gate")
        assert page.run("return sessionStorage.length") == 0


@pytest.mark.parametrize("path", ["/ui", "/ui/"])
def test_behind_a_proxy_that_adds_a_prefix(page, dense_file, tmp_path, path):
    with Server(dense_file, *SMALL) as server, proxy("/team's/[ml]/ui", server) as root:
        page.open(root + path)
        page.click("#models a")
        assert send(page).startswith("200 ")
        page.see("#nodes", "Softmax")
        assert "outputs" in run_curl(page, tmp_path)
        assert all(url.startswith(f"{root}/") for url in page.requests())
        assert not page.shown("#replicas")


def test_a_load_balancer_is_noticed(page, dense_file):
    with (
        Server(dense_file, *SMALL) as one,
        Server(dense_file, *SMALL) as other,
        proxy("", one, other) as root,
    ):
        for _ in range(50):
            other.infer("dense", random_inputs(x=[1, 4]))
        page.open(f"{root}/ui")
        page.find("#replicas")
        wait_for_polls(page, 1)
        assert page.text("#rate dd") == "0"


def test_the_daemon_goes_away_and_comes_back(page, tmp_path):
    path = save_model(zoo.dense(1), tmp_path / "m.onnx")
    with Server(path, *SMALL) as server:
        visit(page, server, "m")
        assert send(page).startswith("200 ")
    page.see("#trouble", "does not answer", "What is shown is from")
    assert page.text("#health") == "server unreachable"
    page.click("#request .primary")
    page.see("#outcome", "does not answer")
    picture(page, "away")

    save_model(zoo.lookup(), path)
    with Server(path, *SMALL, listen=server.address):
        page.see("#signature", "embedded")
        assert not page.shown("#trouble, #replicas")
        assert send(page).startswith("200 ")


# Size, screens and the keyboard


def test_hundreds_of_models_and_thousands_of_nodes(page, tmp_path):
    folder = tmp_path / "models"
    for i in range(500):
        save_model(zoo.dense(), folder / f"m{i}.onnx")
    deep = zoo.slow(steps=1500)
    deep.graph.node[1234].name = "needle"
    save_model(deep, folder / "deep.onnx", {"dims": {"batch": list(range(1, 13))}})
    with Server(folder, *SMALL, *config(tmp_path, delegates="none")) as server:
        assert len(server.get("/ui/status").body) < 501 * 270
        assert len(server.get("/ui/models/deep").body) < 5000
        server.infer("m432", random_inputs(x=[1, 4]))
        visit(page, server)
        page.see("#models", "501 ready", "100 of 501")
        assert list(states(page))[:4] == ["deep", "m0", "m1", "m2"]
        page.click("#models th:nth-child(9) button")
        assert next(iter(states(page))) == "m432"
        page.click("#models .foot button")
        assert len(states(page)) == 400
        page.type("#models input", "DEE")
        assert list(states(page)) == ["deep"]

        page.click("#models a")
        page.see("#variants", "8 of 12")
        page.see("#nodes", "No delegate was asked")
        page.click("#nodes summary")
        page.see("#nodes details", "50 of 1,50")
        page.type("#nodes input", "needle")
        assert [row[0] for row in page.rows("#nodes details")] == ["1235"]


def test_the_keyboard_is_enough_and_polls_leave_it_alone(page, assorted):
    def tab_to(selector):
        for _ in range(30):
            if page.run("return arguments[0].matches(arguments[1])", page.press(Keys.TAB), selector):
                return
        pytest.fail(f"the Tab key never reached {selector}")

    visit(page, assorted)
    page.find("#models a")
    tab_to("#models input")
    page.press("rows")
    tab_to("#models a")
    wait_for_polls(page, 2)
    page.press(Keys.ENTER)
    page.see("#nodes h2", "x=1x1x10")
    tab_to("#shortcut")
    assert page.press(Keys.ENTER).text == "Send"
    page.run("document.querySelector('h1').focus()")
    tab_to("#variants button")
    page.press(Keys.SPACE)
    page.see("#nodes h2", "x=3x5x10")
    tab_to("#request select")
    page.press(Keys.ARROW_UP)
    tab_to("#request pre")
    page.find('[aria-label="Values of y"]').send_keys(Keys.ENTER)
    page.see("#outcome", "200 ", "x=4x6x10,y=5x11")
    page.wait(lambda: page.rows("#variants")[1][-1] == "1")
    assert page.press().get_attribute("aria-label") == "Values of y"
    page.driver.back()
    page.wait(lambda: list(states(page)) == ["rows"])


CONTRASTS = """
const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const luminance = (colour) => {
  paint.fillStyle = colour;
  paint.fillRect(0, 0, 1, 1);
  const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const ground = (element) => {
  const colour = getComputedStyle(element).backgroundColor;
  return colour === "rgba(0, 0, 0, 0)" ? ground(element.parentElement) : colour;
};
const ratios = [...document.querySelectorAll("body *")]
  .filter((each) => each.checkVisibility() && each.innerText)
  .map((each) => luminance(getComputedStyle(each).color) / luminance(ground(each)));

return [luminance(ground(document.body)), Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)))];
"""


@pytest.mark.parametrize(
    ("width", "scheme"), [(1200, "light"), (1200, "dark"), (360, "light"), (700, "dark")]
)
def test_it_is_legible_on_every_screen(page, assorted, width, scheme):
    page.emulate(width, 2000, scheme)
    for model, part in [(None, "#models a"), ("defaults", "#nodes summary")]:
        visit(page, assorted, model)
        page.find(part)
        if model:
            send(page)
        brightness, contrast = page.run(CONTRASTS)
        assert (brightness > 0.5) == (scheme == "light")
        assert contrast >= 4.5  # WCAG's level AA
        assert fits_the_screen(page)
        picture(page, f"{model or 'list'}-{width}-{scheme}")
