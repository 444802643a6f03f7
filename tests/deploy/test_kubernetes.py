"""The image, and the manifests that run it. No cluster is involved."""

import json
import os
import shutil
import signal
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

from deploy.containers import build_image
from deploy.digits import assert_serves_digits, copy_digits
from deploy.roots import run
from support import ROOT, hotshape
from support.apart import call_apart
from support.http2 import Http2, framed
from support.recording import recording

FOLDER = ROOT / "packaging/kubernetes"
OLDEST, NEWEST = "1.25", "1.37"


def manifests():
    """Fresh copies, by kind."""
    found = [each for path in FOLDER.glob("*.yaml") for each in yaml.safe_load_all(path.read_text())]
    by_kind = {each["kind"]: each for each in found}
    assert len(by_kind) == len(found)
    return by_kind


def validate(resource, version=NEWEST):
    if "kserve" in resource["apiVersion"]:
        call_apart("deploy.kserve_schema:validate", resource)
        if resource["kind"] != "ServingRuntime":
            return
        resource = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": resource["spec"]["containers"]}}
    kubernetes_validate.validate(resource, version, strict=True)


def pod():
    return manifests()["Deployment"]["spec"]["template"]


def runtime_container():
    return manifests()["ServingRuntime"]["spec"]["containers"][0]


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
@pytest.mark.parametrize("kind", sorted(manifests()))
def test_manifests_fit_their_schemas(kind, version):
    validate(manifests()[kind], version)


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        ("Deployment", "spec.template.spec.containers.0.readynessProbe", {}),
        ("Deployment", "spec.template.spec.terminationGracePeriodSeconds", "75s"),
        ("Deployment", "spec.selector", None),
        ("Service", "spec.ports.0.port", "http"),
        ("HorizontalPodAutoscaler", "spec.maxReplicas", None),
        ("ServingRuntime", "spec.supportedModelFormats.0.version", 1),
        ("ServingRuntime", "spec.modelFormats", []),
        ("ServingRuntime", "spec.containers", None),
        ("ServingRuntime", "spec.containers.0.livenessProbe.httpGet.port", [8080]),
        ("InferenceService", "spec.predictor.model.storageUrl", "pvc://x"),
    ],
)
def test_a_broken_manifest_is_rejected(kind, path, value):
    """None removes the key."""
    parent = resource = manifests()[kind]
    *steps, key = path.split(".")
    for step in steps:
        parent = parent[int(step) if step.isdigit() else step]
    if value is None:
        del parent[key]
    else:
        parent[key] = value
    with pytest.raises((jsonschema.ValidationError, ValueError)) as refusal:
        validate(resource)
    assert key in f"{refusal.value.args} {getattr(refusal.value, 'path', '')}"


def test_the_manifests_refer_to_each_other():
    found, labels = manifests(), pod()["metadata"]["labels"]
    (container,) = pod()["spec"]["containers"]
    assert found["Deployment"]["spec"]["selector"]["matchLabels"] == labels
    assert found["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert found["Service"]["spec"]["selector"] == labels
    target = found["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    assert target["name"] == found[target["kind"]]["metadata"]["name"]
    assert "cpu" in container["resources"]["requests"], "the autoscaler measures against it"

    model, runtime = found["InferenceService"]["spec"]["predictor"]["model"], found["ServingRuntime"]
    formats = [each["name"] for each in runtime["spec"]["supportedModelFormats"]]
    assert formats == ["onnx", "executorch"]
    assert model["runtime"] == runtime["metadata"]["name"] and model["modelFormat"]["name"] in formats

    this_release = hotshape("--version").stdout.strip().replace(" ", ":")
    assert container["image"] == runtime_container()["image"] == this_release


def test_pods_are_given_the_time_to_drain():
    found = manifests()
    settings = json.loads(found["ConfigMap"]["data"]["hotshape.json"])
    needed = settings["drain_delay_seconds"] + settings["stop_timeout_seconds"]
    assert pod()["spec"]["terminationGracePeriodSeconds"] > needed

    args = runtime_container()["args"]
    keys = json.loads((ROOT / "conf/hotshape.schema.json").read_text())["properties"]
    needed = float(args[args.index("--drain-delay") + 1]) + keys["stop_timeout_seconds"]["default"]
    assert found["InferenceService"]["spec"]["predictor"]["terminationGracePeriodSeconds"] > needed


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    storage = tmp_path_factory.mktemp("images")
    yield build_image(storage)
    shutil.rmtree(storage)


def client(server, container, port):
    """For a port of the container, by its name or number."""
    numbers = {each.get("name"): each["containerPort"] for each in container["ports"]}
    return server.at(f"127.0.0.1:{numbers.get(port, port)}")


def probe(server, container, name):
    request = container[name]["httpGet"]
    return client(server, container, request["port"]).get(request["path"]).status


def assert_is_ready_by_grpc(address):
    with Http2(address) as wire:
        assert wire.call(framed(b""), "/grpc.health.v1.Health/Check").messages == [b"\x08\x01"]


def assert_drains(server, container, answer):
    """As when a pod is deleted: it fails readiness at once, and goes on answering."""
    assert probe(server, container, "livenessProbe") == probe(server, container, "readinessProbe") == 200
    answer()
    server.process.send_signal(signal.SIGTERM)
    server.wait_until(lambda: probe(server, container, "readinessProbe") == 503)
    assert probe(server, container, "livenessProbe") == 200
    answer()


def test_the_image_holds_one_program_and_the_records_of_its_libraries(image):
    files = [path for path in image.files.rglob("*") if path.is_file()]
    programs = [path.name for path in files if os.access(path, os.X_OK) and ".so" not in path.name]
    assert programs == ["hotshape"]
    # The program is built here without optimisation, which trebles it. Its size is held by the package's.
    assert sum(path.stat().st_size for path in files if path.name != "hotshape") < 14_500_000
    for package in ("libc6", "libjansson4"):
        assert "\nVersion: " in (image.files / "var/lib/dpkg/status.d" / package).read_text()
        assert (image.files / "usr/share/doc" / package / "copyright").stat().st_size


def test_the_image_serves_as_a_user_who_is_not_root(image):
    port, grpc_port = sorted(image.config["ExposedPorts"])
    with image.container() as root:
        copy_digits(root / "/models/digits")
        with image.serve(root) as server:
            assert_serves_digits(server.at(f"127.0.0.1:{port.removesuffix('/tcp')}"))
            assert_is_ready_by_grpc(f"127.0.0.1:{grpc_port.removesuffix('/tcp')}")
            assert Path(f"/proc/{server.process.pid}").stat().st_uid == 65532
            assert "CapEff:\t0000000000000000" in run("cat", f"/proc/{server.process.pid}/status")


def test_the_deployment_serves_and_drains(image):
    found, spec = manifests(), pod()["spec"]
    (container,) = spec["containers"]
    service_port, grpc_port = found["Service"]["spec"]["ports"]
    volumes = {each["name"]: each for each in spec["volumes"]}
    with image.container() as root:
        for mount in container["volumeMounts"]:
            folder, volume = root / mount["mountPath"], volumes[mount["name"]]
            folder.mkdir(exist_ok=True)
            if "configMap" in volume:
                assert volume["configMap"]["name"] == found["ConfigMap"]["metadata"]["name"]
                for name, text in found["ConfigMap"]["data"].items():
                    (folder / name).write_text(text)
            else:
                copy_digits(folder / "digits")
        with image.serve(root, container["args"]) as server:
            notes = pod()["metadata"]["annotations"]
            metrics = client(server, container, notes["prometheus.io/port"]).get(notes["prometheus.io/path"])
            assert b"hotshape_model_ready" in metrics.body
            assert_is_ready_by_grpc(client(server, container, grpc_port["targetPort"]).address)
            service = client(server, container, service_port["targetPort"])
            assert_drains(server, container, lambda: assert_serves_digits(service))


@pytest.mark.parametrize("model_format", ["onnx", "executorch"])
def test_the_serving_runtime_serves_and_drains(image, model_format):
    container, program = runtime_container(), recording("two_methods", "encode")
    notes = manifests()["ServingRuntime"]["spec"]["annotations"]
    with image.container() as root:
        if model_format == "onnx":
            name, answer = "digits", assert_serves_digits
            copy_digits(root / "/mnt/models")
        else:
            name, answer = program.name, program.replay
            program.install(root / "/mnt").rename(root / "/mnt/models")
        args = [each.replace("{{.Name}}", name) for each in container["args"]]
        with image.serve(root, args) as server:
            scraper = client(server, container, notes["prometheus.kserve.io/port"])
            assert f'model="{name}"'.encode() in scraper.get(notes["prometheus.kserve.io/path"]).body
            assert_is_ready_by_grpc("127.0.0.1:9000")
            service = client(server, container, container["ports"][0]["containerPort"])
            assert_drains(server, container, lambda: answer(service))
