"""The OpenAPI document and the settings' schemas, held to what the program does."""

import json
import os
import re

import jsonschema
import pytest
import yaml
from openapi_spec_validator import validate
from referencing import Registry, Resource

from e2e import zoo
from e2e.helpers import ADMIN, admin_settings, config
from support import ROOT, Server, hotshape, json_request, random_inputs, save_model

DOCUMENT = yaml.safe_load((ROOT / "api" / "openapi.yaml").read_text())
TEXT_PATHS = r"/v./(embeddings|rerank)|/models/.*|/(embed|rerank|predict|tokenize|info|health)"
OPERATIONS = [
    (m.upper(), path) for path, item in DOCUMENT["paths"].items() for m in item if m != "parameters"
]
TEXT_OPERATIONS = [each for each in OPERATIONS if re.fullmatch(TEXT_PATHS, each[1])]
SCHEMAS = {
    name: json.loads((ROOT / "conf" / name).read_text())
    for name in ("hotshape.schema.json", "model.schema.json")
}
REGISTRY = Registry().with_resources((name, Resource.from_contents(each)) for name, each in SCHEMAS.items())


def test_the_served_document_is_the_yaml_one(server):
    if os.environ.get("HOTSHAPE_RENEW"):
        (ROOT / "api" / "openapi.json").write_text(json.dumps(DOCUMENT, separators=(",", ":")) + "\n")
    validate(DOCUMENT)
    assert server.get("/openapi.json").json() == DOCUMENT, "run this with HOTSHAPE_RENEW=1, and build again"
    assert DOCUMENT["info"]["version"] == server.get("/v2").json()["version"]


def test_the_document_has_every_route_and_no_other():
    table = (ROOT / "daemon/handlers/routes.c").read_text()
    model = re.search(r'#define MODEL "(.*)"', table)[1]
    table = table.replace(", MODEL", ', "" MODEL').replace(",  MODEL", ', "" MODEL')
    table = re.sub(r'" MODEL( ")?', lambda found: model + ("" if found[1] else '"'), table)
    rows = re.findall(r'\{"(GET|POST)", +"(/[^"]*)", +(HS_\w+),', table)
    roles = {
        (method, re.sub(r"\[(.*)\]", part, pattern)): role
        for method, pattern, role in rows
        for part in ("", r"\1")
    }
    assert sorted(roles) == sorted(OPERATIONS)
    for (method, path), role in roles.items():
        security = DOCUMENT["paths"][path][method.lower()].get("security")
        assert security == {"HS_ANYONE": [], "HS_ADMIN": [{"admin_key": []}]}.get(role)


def assert_fits(value, part):
    if "$ref" in part:
        _, _, kind, name = part["$ref"].split("/")
        part = DOCUMENT["components"][kind][name]
    jsonschema.validate(
        value, part["content"]["application/json"]["schema"] | {"components": DOCUMENT["components"]}
    )


def test_every_operation_answers_as_described(dense_file, tmp_path):
    bodies = {"infer": json_request(random_inputs(x=[1, 4])), "predict": {"instances": [[1, 2, 3, 4]]}}
    with Server(dense_file, *admin_settings(tmp_path)) as server:
        server.infer("dense", random_inputs(x=[1, 4]))
        names = {"version": 1, "file": "style.css", "region": "r"}
        names["id"] = server.get("/ui/models/dense").json()["variants"][0]["id"]
        others = set(OPERATIONS) - set(TEXT_OPERATIONS)
        for method, path in sorted(
            sorted(others), key=lambda each: (each[1].endswith("load"), each[0] == "GET")
        ):
            operation = DOCUMENT["paths"][path][method.lower()]
            body = bodies.get(re.split("[/:]", path)[-1], {})
            if "requestBody" in operation:
                assert_fits(body, operation["requestBody"])
            usual = 200 if "200" in operation["responses"] else 400
            for model, status in [("dense", usual), *([("absent", 404)] if "{model}" in path else [])]:
                sent = json.dumps(body).encode() if method == "POST" else None
                reply = server.request(method, path.format(model=model, **names), sent, ADMIN)
                assert reply.status == status, path
                if reply.headers["Content-Type"] == "application/json":
                    assert_fits(reply.json(), operation["responses"]["200" if status == 200 else "default"])


TEXT_REQUESTS = {
    "embeddings": [("embedder", {"input": ["sea"], "encoding_format": form}) for form in ("float", "base64")],
    "cohere": [("ranker", {"query": "sea", "documents": ["the", {"text": "run"}], "return_documents": True})],
    "embed": [("embedder", {"inputs": "sea", "truncation_direction": "Left"})],
    "rerank": [("ranker", {"query": "sea", "texts": ["the"], "return_text": True})],
    "predict": [("classifier", {"inputs": inputs}) for inputs in ("sea", [["sea", "the"]])],
    "tokenize": [("tagger", {"inputs": "sea"})],
    "info": [(model, None) for model in ("embedder", "ranker", "classifier")],
    "health": [("embedder", None)],
    "task": [
        ("embedder", {"inputs": ["sea"]}),
        ("embedder", {"inputs": {"source_sentence": "sea", "sentences": ["the"]}}),
        ("ranker", {"query": "sea", "texts": ["the"]}),
        ("classifier", {"inputs": "sea", "parameters": {"top_k": 1}}),
        ("tagger", {"inputs": "ada"}),
        ("tagger", {"inputs": ["ada"], "parameters": {"aggregation_strategy": "none"}}),
    ],
}


@pytest.mark.parametrize(("method", "path"), TEXT_OPERATIONS)
def test_every_operation_on_text_answers_as_described(texts, method, path):
    operation = DOCUMENT["paths"][path][method.lower()]
    kind = (
        "cohere" if re.fullmatch("/v./rerank", path) else "task" if path[-1] == "}" else path.split("/")[-1]
    )

    for name, body in TEXT_REQUESTS[kind]:
        for model, key, status in [(name, "200", 200), ("absent", "default", 404)]:
            sent = body and body | ({} if "{model}" in path else {"model": model})
            reply = texts.request(
                method, path.format(model=model, version=1), sent and json.dumps(sent).encode()
            )
            if sent:
                assert_fits(sent, operation["requestBody"])
            # The server has several models, and a GET at the root cannot name one.
            answered = {"/info": ("default", 400), "/health": ("200", 200)}.get(path, (key, status))
            assert reply.status == answered[1]
            assert_fits(reply.json(), operation["responses"][answered[0]])


@pytest.mark.parametrize(
    ("schema", "source"),
    [("hotshape.schema.json", "config.c"), ("model.schema.json", "model_settings.c")],
)
def test_the_schemas_and_the_manual_have_every_key(schema, source):
    keys = set(re.findall(r"\{SETTING\((\w+),", (ROOT / "daemon" / "config" / source).read_text()))
    jsonschema.Draft202012Validator.check_schema(SCHEMAS[schema])
    assert set(SCHEMAS[schema]["properties"]) == keys | {"$schema"}
    assert keys <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "settings.md").read_text()))


def is_valid(settings):
    return jsonschema.Draft202012Validator(SCHEMAS["hotshape.schema.json"], registry=REGISTRY).is_valid(
        settings
    )


DIMS = {"dims": {"batch": [1, 2]}}
MODEL_SETTINGS = [
    DIMS | {"pad": {"dims": ["batch"], "values": {"x": 1.5}}, "probe": False},
    DIMS | {"batching": {"dim": "batch", "max_size": 2, "max_delay_us": 10}, "probe": {"tolerance": 0.1}},
    {"defaults": {"x": [[1, 2, 3, 4]]}, "version_policy": {"latest": 2}, "delegates": "none"},
    {"$schema": "model.schema.json", "version_policy": [1], "outputs": ["a", "b"]},
    DIMS | {"shapes": {"x": [[1, 4]]}},
    {"dims": {"batch": []}},
    {"batching": {}},
    {"file": "a/../../b"},
    {"version_policy": []},
    {"delegates": ["Bad"]},
]
SERVER_SETTINGS = [
    {
        "listen": ["[::1]:1", "unix:s"],
        "monitor_listen": "localhost:2",
        "access_log": "log",
        "poll_seconds": 0.5,
    },
    {"profiles": {"gpu": {"delegate": "vulkan", "options": {"device": 1}}}},
    {
        key: each["default"]
        for key, each in SCHEMAS["hotshape.schema.json"]["properties"].items()
        if "default" in each
    },
    {"listen": []},
    {"listen": "8000"},
    {"access_log": ""},
    {"max_rank": 9},
    {"max_memory_bytes": 1},
    {"tls_key": "k"},
    {"profiles": {"auto": {}}},
    {"unknown": 1},
]


@pytest.mark.parametrize(
    "settings", [*SERVER_SETTINGS, *({"models": {"dense": each}} for each in MODEL_SETTINGS)]
)
def test_the_schemas_agree_with_the_program(tmp_path, settings):
    path = save_model(zoo.dense(), tmp_path / "dense.onnx")
    hotshape("check", path, *config(tmp_path, **settings), status=0 if is_valid(settings) else 1)


def test_the_shipped_settings():
    assert is_valid(json.loads((ROOT / "conf" / "hotshape.json").read_text()))
    assert "digits: ok" in hotshape("check", "--config", ROOT / "conf" / "hotshape.json").stdout
