"""The Debian packages under a booted systemd, used as docs/deploying.md says."""

import base64
import http.client
import json
import re
import shutil
import time
from contextlib import closing

import numpy as np
import pytest

from deploy import WHEEL_LIBRARY
from deploy.machine import booted
from deploy.roots import run, throwaway_root
from e2e import photo_models, table_models, zoo
from e2e.repositories import contents
from e2e.text_cases import CASES, recorded
from support import (
    BINARY,
    Reply,
    assert_outputs_close,
    binary_request,
    build_model,
    node,
    random_inputs,
    reference,
    save_model,
)
from support.http2 import Http2, framed
from support.hub import REPOSITORY, Hub
from support.oip import Ask
from support.photos import kinds, scene, seen
from support.process import PATIENCE_SECONDS
from support.questions import assert_agrees
from support.tls import issue
from support.traffic import GrpcTraffic, Traffic

ADDRESS = "127.0.0.1:8000"
MODELS = "/var/lib/hotshape/models"
SETTINGS = "/etc/hotshape/hotshape.json"
SHAPE = [1, 16, 14, 14]
INPUTS = random_inputs(x=SHAPE)
CONVOLUTION = build_model(
    [node("Conv", "x w", "y", pads=[1, 1, 1, 1])],
    {"x": (np.float32, SHAPE)},
    {"y": (np.float32, SHAPE)},
    random_inputs(1, w=[16, 16, 3, 3]),
)


@pytest.fixture(scope="module")
def system(debs):
    """It has systemd and all that the packages depend on, since a booted machine has no network."""
    with throwaway_root() as root:
        root.install("systemd-sysv", "dbus", "mesa-vulkan-drivers")
        root.run("groupadd", "--system", "render")  # as udev does on a machine that has devices
        for deb in debs.values():
            shutil.copy(deb, root / "/srv")
        plan = root.run("sh", "-c", "apt-get install --simulate --no-install-recommends /srv/*.deb")
        root.install(*re.findall(r"^Inst (?!hotshape)(\S+)", plan, re.MULTILINE))
        yield root


@pytest.fixture
def machine(system):
    with throwaway_root(system.path) as root, booted(root) as running, running.network():
        yield running
        print(journal(running))


def install(machine, *names):
    machine.run(f"cd /srv && apt install --yes {' '.join(f'./{name}_*.deb' for name in names)}")


@pytest.fixture
def serving(machine):
    install(machine, "hotshape", "hotshape-dnnl")
    publish(machine, "conv", CONVOLUTION)
    return machine


def publish(machine, name, model, settings=None):
    save_model(model, machine.root / f"{MODELS}/{name}.onnx", settings)
    machine.run("systemctl reload hotshape")


def drop_in(machine, text, unit="hotshape.service"):
    folder = machine.root / f"/etc/systemd/system/{unit}.d"
    folder.mkdir(exist_ok=True)
    (folder / "override.conf").write_text(text)
    machine.run("systemctl daemon-reload")


def change_settings(machine, **changes):
    path = machine.root / SETTINGS
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def show(machine, name, unit="hotshape.service"):
    return machine.run(f"systemctl show --value --property={name} {unit}")


def journal(machine, options=""):
    return machine.run(f"journalctl --sync; journalctl --unit=hotshape.service --output=cat {options}")


def infer(model="conv", connection=None, headers=None):
    connection = connection or http.client.HTTPConnection(ADDRESS, timeout=PATIENCE_SECONDS)
    body, own_headers = binary_request(INPUTS)
    try:
        connection.request("POST", f"/v2/models/{model}/infer", body, {**own_headers, **(headers or {})})
        return Reply.read(connection.getresponse())
    finally:
        connection.close()


def assert_right(reply):
    assert_outputs_close(dict(reply.outputs), reference(CONVOLUTION, INPUTS))


def exposure(machine):
    rating = re.search(r"exposure level.*: (\S+)", machine.run("systemd-analyze security hotshape"))
    print(rating[0])
    return float(rating[1])


def test_install_copy_reload_and_it_serves(machine):
    save_model(CONVOLUTION, machine.root / "/root/conv.onnx")
    machine.run("cd /srv && apt install --yes ./hotshape*.deb")
    assert show(machine, "StatusText") == "0 of 0 models ready"
    machine.run(f"cp /root/conv.onnx {MODELS} && systemctl reload hotshape")
    assert_right(infer())
    assert show(machine, "StatusText") == "1 of 1 models ready"
    assert f"listening on {ADDRESS} (from systemd)" in journal(machine)
    assert journal(machine, "--priority=warning") == ""
    assert machine.run("systemd-analyze verify --man=no hotshape.service hotshape.socket 2>&1") == ""

    machine.run("apt purge --yes 'hotshape*'")
    assert (machine.root / f"{MODELS}/conv.onnx").exists()
    with pytest.raises(ConnectionRefusedError):
        infer()


def test_a_text_model_that_root_pulls_answers_under_the_unit(machine, tmp_path):
    save, (question, *_) = CASES["plain"]
    install(machine, "hotshape")
    with Hub(tmp_path) as hub:
        hub.commit(contents(save(tmp_path / "published")))
        pull = f"umask 077; HF_ENDPOINT={hub.url} hotshape pull {REPOSITORY}"
        assert f"such as {MODELS}/name" in machine.run(f"{pull} {MODELS} 2>&1 || test $? = 1")
        machine.run(f"{pull} {MODELS}/embedder && systemctl reload hotshape")
    assert show(machine, "StatusText") == "1 of 1 models ready"

    with closing(http.client.HTTPConnection(ADDRESS, timeout=PATIENCE_SECONDS)) as connection:
        body = json.dumps({"model": "embedder", "input": question.texts})
        connection.request("POST", "/v1/embeddings", body)
        vectors = [each["embedding"] for each in Reply.read(connection.getresponse()).json()["data"]]
    assert_agrees(vectors, recorded()["plain"][0])
    assert journal(machine, "--priority=warning") == ""
    assert "libcurl" not in machine.run(f"cat /proc/{show(machine, 'MainPID')}/maps")


def test_records_and_photos_are_answered_under_the_unit(machine):
    install(machine, "hotshape")
    image = {"image": {"resize": [64, 64], "mean": 0.5, "std": 0.5}}
    for name, content in {
        "payments.onnx": table_models.payments().SerializeToString(),
        "photos.onnx": photo_models.classifier("Softmax").SerializeToString(),
        "photos.json": json.dumps(image).encode(),
    }.items():
        machine.run(f"echo {base64.b64encode(content).decode()} | base64 -d >{MODELS}/{name}")
    machine.run("systemctl reload hotshape")

    with closing(http.client.HTTPConnection(ADDRESS, timeout=PATIENCE_SECONDS)) as connection:
        connection.request(
            "POST", "/v1/models/payments:predict", json.dumps({"instances": [table_models.RECORD]})
        )
        (row,) = Reply.read(connection.getresponse()).json()["predictions"]
        for file in kinds(scene(90, 70)).values():
            connection.request("POST", "/models/photos", file)
            scores = reference(photo_models.classifier("Softmax"), photo_models.as_vit_sees(seen(file)))[
                "logits"
            ]
            assert Reply.read(connection.getresponse()).json()[0]["score"] == pytest.approx(
                scores.max(), abs=1e-5
            )
    expected = reference(table_models.payments(), table_models.payments_inputs([table_models.RECORD]))
    assert row == {"label": expected["label"][0], "scores": pytest.approx(expected["scores"][0])}


def test_the_readmes_steps_serve_model_alone_and_beside_others(machine):
    def assert_serves(*names):
        assert show(machine, "StatusText") == f"{len(names)} of {len(names)} models ready"
        for name in names:
            assert_right(infer(name))
        assert infer("models").status == 404

    def copy_and_reload():
        machine.run(f"cd /root && cp model.onnx {MODELS}/ && systemctl reload hotshape")

    save_model(CONVOLUTION, machine.root / "/root/model.onnx")
    install(machine, "hotshape")
    copy_and_reload()
    assert_serves("model")
    machine.run("systemctl restart hotshape")
    assert_serves("model")

    machine.run(f"mv {MODELS}/model.onnx {MODELS}/conv.onnx && systemctl restart hotshape")
    copy_and_reload()
    assert_serves("conv", "model")
    machine.run("systemctl restart hotshape")
    assert_serves("conv", "model")
    assert journal(machine, "--priority=warning") == ""


def test_it_comes_back_after_a_boot(system):
    with throwaway_root(system.path) as root:
        with booted(root) as first:
            install(first, "hotshape")
            publish(first, "conv", CONVOLUTION)
        with booted(root) as second, second.network():
            assert show(second, "ActiveState") == "active"
            assert_right(infer())


def test_the_sandbox_is_in_force(serving):
    pid = show(serving, "MainPID")
    status = dict(re.findall(r"(\w+):\s+(\S+)", serving.run(f"cat /proc/{pid}/status")))
    assert status["Uid"] == serving.run("id -u hotshape") != "0"
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert serving.succeeds(f"nsenter --target={pid} --mount touch /var/cache/hotshape/file")
    for folder in [MODELS, "/etc/hotshape", "/usr/lib/hotshape"]:
        assert not serving.succeeds(f"nsenter --target={pid} --mount touch {folder}/file")
    assert exposure(serving) <= 2.0


def test_generated_code_runs_in_the_sandbox(serving):
    drop_in(serving, "[Service]\nEnvironment=DNNL_VERBOSE=1\n")
    serving.run("systemctl restart hotshape")
    publish(serving, "generated", CONVOLUTION, {"delegates": ["dnnl"]})

    def generated_runs():
        return len(re.findall(r",exec,cpu,convolution,(jit|brg)", journal(serving)))

    serving.wait_until(generated_runs)
    warm_ups = generated_runs()
    assert_right(infer("generated"))
    serving.wait_until(lambda: generated_runs() > warm_ups)
    assert journal(serving, "--priority=warning") == ""


def test_onnx_runtime_runs_in_the_sandbox(machine):
    shutil.copy(WHEEL_LIBRARY, machine.root / "/usr/lib/libonnxruntime.so.1")
    install(machine, "hotshape", "hotshape-onnxruntime")
    publish(machine, "conv", CONVOLUTION, {"delegates": ["onnxruntime"], "strict_placement": True})
    assert_right(infer())
    assert journal(machine, "--priority=warning") == ""


def sees_gpu(machine):
    """There is none here, so a file stands in for its node."""
    machine.run("mkdir -p /dev/dri && touch /dev/dri/stand-in")
    return machine.succeeds(f"test -e /proc/{show(machine, 'MainPID')}/root/dev/dri/stand-in")


def test_the_gpu_drop_in(machine):
    """Mesa's software driver runs the model."""
    install(machine, "hotshape", "hotshape-vulkan")
    assert not sees_gpu(machine)
    machine.run("""
        mkdir -p /etc/systemd/system/hotshape.service.d
        ln -s /usr/share/hotshape/systemd/gpu.conf /etc/systemd/system/hotshape.service.d/
        systemctl daemon-reload && systemctl restart hotshape""")
    assert sees_gpu(machine)
    groups = machine.run(f"grep Groups /proc/{show(machine, 'MainPID')}/status").split()
    assert machine.run("getent group render").split(":")[2] in groups
    publish(machine, "conv", CONVOLUTION, {"delegates": ["vulkan"], "strict_placement": True})
    assert_right(infer())
    assert "llvmpipe" in journal(machine)
    assert exposure(machine) <= 2.0


def make(machine, target):
    run("make", "--directory", BINARY.parent, target, f"DESTDIR={machine.root.path}")
    machine.run("systemctl daemon-reload")


def test_an_install_from_source(machine):
    make(machine, "install")
    machine.run("""
        systemd-sysusers && systemd-tmpfiles --create hotshape.conf
        systemctl enable --now hotshape.socket hotshape.service""")
    # A server whose program has been replaced must still find its delegates.
    make(machine, "install")
    publish(machine, "conv", CONVOLUTION, {"delegates": ["dnnl"]})
    assert_right(infer())
    machine.run("systemctl restart hotshape")
    assert not sees_gpu(machine)

    machine.run("systemctl disable --now hotshape.socket hotshape.service")
    make(machine, "uninstall")
    assert machine.run("find /usr/local -type f") == ""


def test_a_reload_that_fails_says_why(serving):
    path = save_model(CONVOLUTION, serving.root / f"{MODELS}/private.onnx")
    path.chmod(0o640)
    assert not serving.succeeds("systemctl reload hotshape")
    assert show(serving, "StatusText") == '1 of 2 models ready; failed to load: "private"'
    assert "Permission denied" in journal(serving, "--priority=err")
    assert "reloading" not in journal(serving, "--priority=err")
    assert_right(infer())

    serving.run(f"chgrp hotshape {MODELS}/private.onnx && systemctl reload hotshape")
    assert_right(infer("private"))


def next_release(deb, folder):
    run("dpkg-deb", "--raw-extract", deb, folder / "tree")
    control = folder / "tree/DEBIAN/control"
    version = run("dpkg-deb", "--field", deb, "Version").strip()
    control.write_text(control.read_text().replace(version, f"{version}+next"))
    run("dpkg-deb", "-Znone", "--build", folder / "tree", folder / deb.name)
    shutil.rmtree(folder / "tree")


def test_a_restart_and_an_upgrade_under_load_fail_no_request(serving, debs):
    for name in ["hotshape", "hotshape-dnnl"]:
        next_release(debs[name], serving.root / "/root")
    change_settings(serving, delegates="dnnl")
    settings = (serving.root / SETTINGS).read_text()
    assert show(serving, "ActiveState", "hotshape-grpc.socket") == "inactive"
    # The threads of gRPC's library are outside the machine's network, but they can reach a path in it.
    drop_in(serving, "[Socket]\nListenStream=/run/grpc\n", "hotshape-grpc.socket")
    serving.run(
        "systemctl enable hotshape-grpc.socket && systemctl stop hotshape && systemctl start hotshape"
    )
    with Http2("127.0.0.1:8001") as wire:
        assert_outputs_close(
            wire.call(framed(Ask("conv", INPUTS))).answer.outputs, reference(CONVOLUTION, INPUTS)
        )
    with (
        Traffic(ADDRESS, "conv", INPUTS, reference(CONVOLUTION, INPUTS)) as traffic,
        GrpcTraffic(
            f"unix:{serving.inside('/run/grpc')}", "conv", INPUTS, reference(CONVOLUTION, INPUTS)
        ) as calls,
    ):
        for command in ["systemctl restart hotshape"] * 3 + ["cd /root && apt install --yes ./hotshape*.deb"]:
            traffic.wait_for_answers()
            calls.wait_for_answers()
            before = show(serving, "MainPID")
            serving.run(command)
            assert show(serving, "MainPID") != before
        traffic.wait_for_answers()
        calls.wait_for_answers()
    print(traffic.answered, "requests and", calls.answered, "calls")
    assert serving.run("dpkg-query --show hotshape").endswith("+next")
    code = serving.run(f"grep hotshape /proc/{show(serving, 'MainPID')}/maps")
    assert "dnnl" in code and "(deleted)" not in code
    assert (serving.root / SETTINGS).read_text() == settings


def test_keys_and_a_certificate_as_credentials(serving):
    secrets = serving.root / "/etc/hotshape/secrets"
    secrets.mkdir(mode=0o700)
    context = issue(secrets)
    (secrets / "keys").write_text("first\n")
    files = {"keys_file": "keys", "tls_certificate": "cert.pem", "tls_key": "key.pem"}
    lines = [f"LoadCredential={name}:/etc/hotshape/secrets/{file}\n" for name, file in files.items()]
    drop_in(serving, "[Service]\n" + "".join(lines))
    drop_in(serving, "[Socket]\nListenStream=\nListenStream=127.0.0.1:443\n", "hotshape.socket")
    serving.run("systemctl restart hotshape.socket hotshape.service && systemctl reload hotshape")

    def infer_with(key):
        connection = http.client.HTTPSConnection("127.0.0.1", context=context, timeout=PATIENCE_SECONDS)
        return infer(connection=connection, headers={"Authorization": f"Bearer {key}"})

    assert_right(infer_with("first"))
    assert infer_with("second").status == 401
    (secrets / "keys").write_text("second\n")
    serving.run("systemctl restart hotshape")
    assert_right(infer_with("second"))
    assert infer_with("first").status == 401
    with pytest.raises(ConnectionRefusedError):
        infer()


def test_a_misnamed_credential_does_not_leave_it_open(serving):
    assert infer(headers={"Origin": "https://evil.example"}).status == 403
    (serving.root / "/etc/hotshape/keys").write_text("first\n")
    drop_in(serving, "[Service]\nLoadCredential=keys:/etc/hotshape/keys\n")
    assert not serving.succeeds("systemctl restart hotshape")
    assert 'unknown credential "keys"' in journal(serving, "--priority=err")

    drop_in(serving, "[Service]\nLoadCredential=keys_file:/etc/hotshape/keys\n")
    serving.run("systemctl restart hotshape")
    assert infer().status == 401
    assert_right(infer(headers={"Authorization": "Bearer first"}))


def test_the_service_with_and_without_its_socket(serving):
    serving.run("systemctl stop hotshape")
    assert_right(infer())
    serving.run("systemctl stop hotshape.socket")
    serving.wait_until(lambda: show(serving, "ActiveState") == "inactive")
    serving.run("systemctl start hotshape")
    assert show(serving, "ActiveState", "hotshape.socket") == "active"

    change_settings(serving, listen="0.0.0.0:8000", access_log="/var/log/hotshape/access.log")
    assert not serving.succeeds("systemctl restart hotshape")
    assert "systemctl edit hotshape.socket" in journal(serving, "--priority=err")
    serving.run("systemctl disable --now hotshape.socket && systemctl restart hotshape")
    assert_right(infer())
    serving.wait_until(lambda: serving.succeeds("grep status=200 /var/log/hotshape/access.log"))


def test_clients_wait_while_the_settings_are_broken(serving):
    path = serving.root / SETTINGS
    settings = path.read_text()
    path.write_text("{")
    assert not serving.succeeds("systemctl restart hotshape")
    with Traffic(ADDRESS, "conv", INPUTS, reference(CONVOLUTION, INPUTS)) as traffic:
        serving.wait_until(lambda: journal(serving, "--priority=err").count(SETTINGS) >= 3)
        assert traffic.answered == 0
        path.write_text(settings)
        traffic.wait_for_answers()


def test_a_delegate_that_is_installed_later_needs_only_a_reload(machine):
    install(machine, "hotshape")
    save_model(CONVOLUTION, machine.root / f"{MODELS}/conv.onnx", {"delegates": ["dnnl"]})
    assert not machine.succeeds("systemctl reload hotshape")
    assert "dnnl" in journal(machine, "--priority=err")
    install(machine, "hotshape-dnnl")
    machine.run("systemctl reload hotshape")
    assert_right(infer())


def test_the_watchdog_replaces_a_server_that_hangs(serving):
    drop_in(serving, "[Service]\nWatchdogSec=6\nLimitCORE=0\n")
    serving.run("systemctl restart hotshape")
    pid, first_beat = show(serving, "MainPID"), int(show(serving, "WatchdogTimestampMonotonic"))
    serving.wait_until(lambda: int(show(serving, "WatchdogTimestampMonotonic")) > first_beat + 7e6)
    assert show(serving, "MainPID") == pid
    serving.run(f"kill -STOP {pid}")
    assert_right(infer())
    assert "Watchdog timeout" in journal(serving)


@pytest.mark.parametrize(("verb", "state"), [("reload", "reloading"), ("restart", "activating")])
def test_a_slow_load_is_given_time(serving, verb, state):
    drop_in(serving, "[Service]\nTimeoutStartSec=6\n")
    save_model(zoo.slow(batch=4096), serving.root / f"{MODELS}/slow.onnx")
    serving.run(f"systemctl {verb} --no-block hotshape")
    serving.wait_until(lambda: 'loading "slow"' in show(serving, "StatusText"))
    time.sleep(7)
    assert show(serving, "ActiveState") == state
    assert "timed out" not in journal(serving)
