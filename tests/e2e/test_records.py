"""Records and strings, in both protocols. models/test_tables.py has the real exports."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from e2e import table_models
from e2e.table_models import CITIES, COLUMNS, RECORD, payments_inputs
from support import Server, hotshape, reference, save_model
from support.wire import HEADER_LENGTH, binary_request, json_request

ROW = dict(zip(COLUMNS, [1, 0.75, 50], strict=True))
CLASSES = ["ok", "<b>fraud</b>"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    batching = {"batching": {"dim": "rows", "max_size": 4, "max_delay_us": 200_000}}
    save_model(table_models.payments(), folder / "payments.onnx")
    save_model(table_models.payments(), folder / "batched.onnx", batching)
    save_model(
        table_models.payments(), folder / "lenient.onnx", {"defaults": {"city": "elsewhere", "tier": 4}}
    )
    save_model(table_models.trees(), folder / "trees.onnx", {"columns": COLUMNS})
    save_model(table_models.trees(), folder / "unnamed.onnx")
    save_model(table_models.words(), folder / "words.onnx")
    with Server(folder) as running:
        yield running


def predict(server, model, instances):
    return server.post(f"/v1/models/{model}:predict", {"instances": instances})


def assert_predicts(reply, records):
    assert reply.status == 200, reply.body
    expected = reference(table_models.payments(), payments_inputs(records))
    for row, label, scores in zip(reply.json()["predictions"], *expected.values(), strict=True):
        assert list(row["scores"]) == CLASSES
        assert row == {"label": label, "scores": pytest.approx(scores, abs=1e-6)}


def test_records_for_an_input_to_each_column(server):
    records = [
        RECORD | {"city": city, "age": age} for city in [*CITIES, "Atlantis", ""] for age in (None, 19)
    ]
    assert_predicts(predict(server, "payments", records), records)
    assert_predicts(predict(server, "payments", [dict(reversed(each.items())) for each in records]), records)
    unescaped = b"\xef\xbb\xbf" + json.dumps({"instances": records}, ensure_ascii=False, indent=2).encode()
    assert_predicts(server.post("/v1/models/payments:predict", unescaped), records)


def test_a_scalar_stands_for_a_row_of_one(server):
    wrapped = {name: [value] for name, value in RECORD.items()}
    assert_predicts(predict(server, "payments", [wrapped, RECORD, wrapped]), [RECORD] * 3)
    assert_predicts(predict(server, "payments", [RECORD, wrapped]), [RECORD] * 2)
    row = predict(server, "payments", [RECORD]).json()["predictions"][0]
    for inputs in (RECORD, wrapped, {name: [value] for name, value in wrapped.items()}):
        outputs = server.post("/v1/models/payments:predict", {"inputs": inputs}).json()["outputs"]
        assert outputs == {name: [value] for name, value in row.items()}


def test_a_column_may_have_a_default_that_the_model_does_not_know(server):
    reply = predict(server, "lenient", [{"amount": 3, "age": 30}])
    assert_predicts(reply, [{"amount": 3, "age": 30, "city": "elsewhere", "tier": 4}])


def test_records_for_a_lone_input(server):
    rows = [[1, 0.75, 50], [3, None, 0], [2, 1, 30], [True, False, 1e3]]
    records = [dict(sorted(zip(COLUMNS, row, strict=True), reverse=True)) for row in rows]
    expected = reference(table_models.trees(), {"x": np.array(rows, np.float32)})
    predictions = [
        {"label": label, "scores": {str(key): value for key, value in scores.items()}}
        for label, scores in zip(*expected.values(), strict=True)
    ]
    for instances in (
        records,
        [rows[0], records[1], {"x": rows[2]}, records[3]],
        [*records[:2], rows[2], records[3]],
    ):
        assert predict(server, "trees", instances).json() == {"predictions": predictions}


def without(record, key):
    return {name: value for name, value in record.items() if name != key}


@pytest.mark.parametrize(
    ("model", "record", "message"),
    [
        ("payments", without(RECORD, "city"), 'input "city" is missing'),
        ("payments", RECORD | {"ctiy": "Oslo"}, 'unknown input "ctiy"; did you mean "city"?'),
        ("payments", RECORD | {"amount": "12.5"}, 'input "amount": expected a number'),
        ("payments", RECORD | {"city": 7}, 'input "city": expected a string'),
        ("payments", RECORD | {"city": None}, 'input "city": expected a string, but found \'null'),
        ("payments", RECORD | {"city": ["a", "b"]}, "input \"city\": expected ']'"),
        ("payments", RECORD | {"city": "\ud800"}, "half of a surrogate pair"),
        ("payments", RECORD | {"tier": None}, 'input "tier": expected an integer'),
        ("payments", RECORD | {"tier": 2.5}, 'input "tier": expected an integer'),
        ("payments", RECORD | {"age\0": 1}, "a key holds \\u0000"),
        ("trees", without(ROW, "âge"), 'column "âge" is missing; write null'),
        ("trees", {}, 'column "amount" is missing'),
        ("trees", ROW | {"unit_price": 1}, 'unknown column "unit_price"; did you mean "unit price"?'),
        ("trees", ROW | {"amount": "1"}, 'column "amount": expected a JSON number'),
        ("trees", ROW | {"amount": [1]}, 'column "amount": expected one value'),
        ("trees", ROW | {"x": [1, 2, 3]}, 'input "x": it is given twice'),
        ("trees", {"x": [1, 2, 3]} | ROW, 'column "amount": it is given twice'),
    ],
)
def test_a_mistake_names_the_row_and_the_column(server, model, record, message):
    good = RECORD if model == "payments" else ROW
    reply = predict(server, model, [good, good, record, good])
    assert reply.status == 400 and "instances[2]: " in reply.error and message in reply.error


def test_a_key_that_is_given_twice_is_refused(server):
    body = json.dumps({"instances": [ROW]}).replace('{"amount', '{"amount": 5, "amount')
    assert "given twice" in server.post("/v1/models/trees:predict", body.encode()).error


def test_rows_that_are_too_short_for_their_table_still_name_the_column(server):
    assert 'instances[1]: column "amount" is missing' in predict(server, "trees", [ROW] + [{}] * 1000).error
    assert "did not have one value for each column" in predict(server, "trees", [[1], ROW]).error


def test_records_without_the_setting_say_what_to_set(server):
    assert '"columns" setting' in predict(server, "unnamed", [ROW]).error


@pytest.mark.parametrize(
    ("model", "columns", "message"),
    [
        (table_models.trees, ["a", "b"], 'it has 2 names, but input "x" has shape [-1,3]'),
        (table_models.trees, ["a", "b", "a"], '"a" is in the list twice'),
        (table_models.trees, "a,b,c", "expected a list"),
        (table_models.payments, ["a"], "the model has 4"),
    ],
)
def test_wrong_columns_fail_the_load(tmp_path, model, columns, message):
    error = hotshape("check", save_model(model(), tmp_path / "m.onnx", {"columns": columns}), status=1).stderr
    assert '"columns"' in error and message in error


def test_one_callers_mistake_is_no_other_callers_in_a_batch(server):
    requests = [[RECORD | {"city": "first"}], [RECORD, RECORD | {"tier": 5}], [RECORD | {"amount": None}]]
    with ThreadPoolExecutor(len(requests)) as pool:
        good, unknown, missing = pool.map(lambda records: predict(server, "batched", records), requests)
    assert_predicts(good, requests[0])
    assert unknown.status == 400 and "of tier" in unknown.error and "row 1 has a category" in unknown.error
    assert missing.status == 400 and "row 0 has no class" in missing.error


def test_the_metadata_names_strings_columns_and_classes(server):
    payments, trees = (server.get(f"/v2/models/{name}").json() for name in ("payments", "trees"))
    assert payments["inputs"][1] == {"name": "city", "datatype": "BYTES", "shape": [-1, 1]}
    assert payments["outputs"] == [
        {"name": "label", "datatype": "BYTES", "shape": [-1]},
        {"name": "scores", "datatype": "FP32", "shape": [-1, 2], "classes": CLASSES},
    ]
    assert (trees["inputs"][0]["columns"], trees["outputs"][1]["classes"]) == (COLUMNS, [-1, 10, 20])
    assert server.get("/v2/models/payments/config").json()["input"][1]["data_type"] == "TYPE_STRING"
    assert b"DT_STRING" in server.get("/v1/models/payments/metadata").body


def test_v2_takes_a_column_as_a_vector_and_ranks_the_classes(server):
    inputs = {name: values.ravel() for name, values in payments_inputs([RECORD, RECORD]).items()}
    ranked = {"name": "scores", "parameters": {"classification": 1}}
    reply = server.post("/v2/models/payments/infer", json_request(inputs, outputs=[ranked]))
    assert [text.split(":", 1)[1] for text in reply.json()["outputs"][0]["data"]] == ["0:ok"] * 2
    reply = server.post(
        "/v2/models/payments/infer", json_request(inputs, outputs=[ranked | {"name": "label"}])
    )
    assert reply.status == 400 and "holds strings" in reply.error


def test_any_string_comes_back_as_it_went(server):
    x = np.array([["", "a\0b", '[,"]\\'], ["😀", "x" * 100_000, "a\0c"]], object)
    assert server.infer("words", {"x": x})["y"].tolist() == x.tolist()
    request = json_request({"x": x})
    for data in (x.ravel().tolist(), x.tolist()):
        request["inputs"][0]["data"] = data
        assert server.post("/v2/models/words/infer", request).outputs[0][1].tolist() == x.tolist()
    assert predict(server, "words", x.tolist()).json() == {"predictions": x.tolist()}
    many = np.array([[f"word {i % 30_000}" for i in range(50_000)]], object)
    assert server.infer("words", {"x": many})["y"].tolist() == many.tolist()


def test_bytes_that_are_not_text_travel_only_in_binary(server):
    x = np.array([["\udcff\udcfe"]], object)
    assert server.infer("words", {"x": x})["y"].tolist() == x.tolist()
    reply = server.post_tensors("words", {"x": x}, parameters={})
    assert reply.status == 400 and "ask for the output in binary" in reply.error


@pytest.mark.parametrize(
    ("tensor", "binary", "message"),
    [
        ({"data": ["a"]}, b"", "found 1 elements, but shape [2] needs 2"),
        ({"data": ["a", "b", "c"]}, b"", "needs 2 elements"),
        ({"data": ["a", 1]}, b"", "element 1: expected a string"),
        ({"data": ["a", "b"], "datatype": "INT64"}, b"", "the model takes BYTES"),
        ({"data": ["a"], "shape": [1, 2**40]}, b"", "has fewer"),
        ({"shape": [1, 2**40]}, b"\0" * 8, "too few for shape"),
        ({}, b"\1\0\0\0a\2\0\0\0b", "element 1: it runs past the end"),
        ({}, b"\0" * 9, "1 bytes are left after the 2 elements"),
    ],
)
def test_bad_strings_in_v2(server, tensor, binary, message):
    size = {"parameters": {"binary_data_size": len(binary)}} if binary else {}
    header = json.dumps(
        {"inputs": [{"name": "x", "datatype": "BYTES", "shape": [1, 2]} | tensor | size]}
    ).encode()
    reply = server.post("/v2/models/words/infer", header + binary, {HEADER_LENGTH: str(len(header))})
    assert reply.status == 400 and message in reply.error


def test_unknown_strings_are_counted(server):
    before = server.metric("hotshape_unknown_strings_total", model="payments")
    records = [RECORD | {"city": city} for city in ("Oslo", "Mu", "Lemuria", "Mu")]
    assert server.post("/v2/models/payments/infer", *binary_request(payments_inputs(records))).status == 200
    assert server.metric("hotshape_unknown_strings_total", model="payments") == before + 2
    assert b'unknown_strings_total{model="trees"' not in server.get("/metrics").body


def test_the_commands_take_and_give_strings(tmp_path):
    model = save_model(table_models.words(), tmp_path / "m.onnx")
    x = np.array([["Oslo", "東京"], ["", "\x1b[31m😀"]])
    for saved in (x, np.asfortranarray(x.astype(">U9"))):
        np.save(tmp_path / "x.npy", saved)
        printed = hotshape("run", model, "--input", tmp_path / "x.npy", "--save", tmp_path).stdout
        assert printed.startswith('y BYTES [2,2]\n["Oslo","東京","",') and "\x1b" not in printed
        assert np.load(tmp_path / "y.npy").tolist() == x.tolist()
    for wrong, message in ((x.astype(object), "astype(str)"), (np.zeros((1, 1), int), "takes strings")):
        np.save(tmp_path / "x.npy", wrong)
        assert message in hotshape("run", model, "--input", tmp_path / "x.npy", status=1).stderr

    # Made-up inputs use the categories, since this model refuses others.
    strict = save_model(table_models.payments(), tmp_path / "strict.onnx")
    assert "BYTES" in hotshape("inspect", strict).stdout
    assert "median" in hotshape("bench", strict, "--seconds", 0.01).stdout
