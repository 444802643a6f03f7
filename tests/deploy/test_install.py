"""Each way of installing, away from the checkout: the packages, the release archive, and a clone."""

import json
import os
import re
import shutil
import signal

import pytest

from deploy import WHEEL_LIBRARY
from deploy.digits import assert_serves_digits, copy_digits
from deploy.roots import run, throwaway_root
from e2e.repositories import contents
from support import ROOT, Server, hotshape
from support.hub import REPOSITORY, Hub

DELEGATES = ["dnnl", "vulkan", "onnxruntime"]
HEADER_PREFIX = ROOT / "build/onnxruntime"
MODELS = "/var/lib/hotshape/models"
SETTINGS = "/etc/hotshape/hotshape.json"
NOBODY = 65534


def assert_finds(delegate, program, model, env=None):
    """The delegate is given work, and the answer is right."""
    report = hotshape("inspect", model, "--json", "--delegates", delegate, program=program, env=env).stdout
    assert delegate in {node["delegate"] for node in json.loads(report)["variants"][0]["nodes"]}
    with Server(model, "--delegates", delegate, program=program, env=env) as server:
        assert_serves_digits(server)
        assert server.metric("hotshape_fallbacks_total", kind="failed_run") == 0


def installed(root):
    return set(root.run("dpkg-query", "--show", "--showformat", "${Package}\n").split())


def test_the_release_is_whole(release, debs):
    assert set(debs) == {"hotshape", "hotshape-dev", *(f"hotshape-{name}" for name in DELEGATES)}
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=release)
    assert checked.count(": OK") == len(debs) + 1
    assert debs["hotshape"].stat().st_size < 3_000_000


def test_lintian_has_no_error_or_warning(release, debs):
    # That warning is for a first upload to Debian itself.
    options = ["--fail-on", "error,warning", "--suppress-tags", "initial-upload-closes-no-bugs"]
    run("lintian", *options, *debs.values(), *release.glob("source/*.dsc"))


def test_the_daemons_package_serves_a_model_that_is_copied_in(debs):
    with throwaway_root() as root:
        root.install(debs["hotshape"], recommended=True)
        assert not [name for name in installed(root) if re.search("vulkan|opencl|mesa|drm|cuda|dnnl", name)]
        program = root.launcher("hotshape", user=NOBODY, group=NOBODY)
        with Server("--config", SETTINGS, program=program) as server:
            copy_digits(root / f"{MODELS}/digits")
            server.process.send_signal(signal.SIGHUP)
            server.wait_until(lambda: server.get("/v2/models/digits/ready").status == 200)
            assert_serves_digits(server)
        assert (
            "vulkan" in hotshape("check", MODELS, "--delegates", "vulkan", status=1, program=program).stderr
        )
        for file in ("man/man1/hotshape.1.gz", "man/man5/hotshape.json.5.gz", "bash-completion/*/hotshape"):
            assert any((root / "/usr/share").glob(file))


def test_models_and_edited_settings_outlast_the_package(debs):
    with throwaway_root() as root:
        root.install(debs["hotshape"])
        model = copy_digits(root / f"{MODELS}/digits") / "model.onnx"
        before, edited = model.read_bytes(), json.dumps({"paths": [MODELS], "workers": 3})
        (root / SETTINGS).write_text(edited)
        (root / "/var/cache/hotshape").mkdir()

        root.run("dpkg", "--install", f"/var/tmp/{debs['hotshape'].name}")
        assert (root / SETTINGS).read_text() == edited

        root.run("apt-get", "remove", "--yes", "hotshape")
        assert not (root / "/usr/bin/hotshape").exists()
        assert (root / SETTINGS).read_text() == edited

        root.run("apt-get", "purge", "--yes", "hotshape")
        left = {path for path in root.path.rglob("hotshape*") if path.suffix != ".deb"}
        assert left == {root / "/var/lib/hotshape"}
        assert model.read_bytes() == before


@pytest.fixture(scope="module")
def full_root(debs):
    with throwaway_root() as root:
        root.install(*debs.values(), "mesa-vulkan-drivers", "gcc", "libc6-dev", "pkg-config")
        shutil.copy(WHEEL_LIBRARY, root / "/usr/lib/libonnxruntime.so.1")
        copy_digits(root / f"{MODELS}/digits")
        yield root


@pytest.mark.parametrize("delegate", DELEGATES)
def test_a_packaged_delegate_is_found(full_root, delegate):
    program = full_root.launcher("hotshape", user=NOBODY, group=NOBODY)
    assert_finds(delegate, program, f"{MODELS}/digits")


def test_a_delegate_builds_against_the_packaged_headers(full_root):
    full_root.run(
        *("sh", "-ec"),
        "cc -shared -fPIC $(pkg-config --cflags hotshape-delegate) /usr/share/doc/hotshape/examples/example.c"
        " -o $(pkg-config --variable=delegatedir hotshape-delegate)/example.so",
    )
    full_root.run("hotshape", "check", MODELS, "--delegates", "example")


@pytest.fixture(scope="module")
def build_env():
    """Both builds from source compile the same files, as does `make distcheck`, so they share a cache."""
    return os.environ | {"CC": "ccache gcc", "CFLAGS": "-O0", "CCACHE_DIR": str(ROOT / "build/cache/ccache")}


def assert_installs(source, folder, env):
    prefix, objects = folder / "prefix", source / "_build" / "sub"  # as in `make distcheck`
    objects.mkdir(parents=True)
    run("../../configure", f"--prefix={prefix}", f"--with-onnxruntime={HEADER_PREFIX}", cwd=objects, env=env)
    run("make", f"--jobs={len(os.sched_getaffinity(0))}", "install", cwd=objects, env=env)
    shutil.rmtree(source)

    program, model = prefix / "bin/hotshape", copy_digits(folder / "digits")
    (folder / "libonnxruntime.so.1").symlink_to(WHEEL_LIBRARY)
    env = {"LD_LIBRARY_PATH": str(folder), "CACHE_DIRECTORY": str(folder / "cache")}
    with Server(model, "--config", prefix / "etc/hotshape/hotshape.json", program=program, env=env) as server:
        assert_serves_digits(server)
    for delegate in DELEGATES:
        assert_finds(delegate, program, model, env)
    with Hub(folder) as hub:
        hub.commit(contents(model))
        hotshape("pull", REPOSITORY, folder / "pulled", program=program, env=hub.environment())
    assert (folder / "pulled/model.onnx").read_bytes() == (model / "model.onnx").read_bytes()
    assert (prefix / "share/man/man1/hotshape.1").exists()


def test_the_release_archive_installs(release, tmp_path, build_env):
    (archive,) = release.glob("*.tar.gz")
    run("tar", "--extract", "--file", archive, "--directory", tmp_path)
    # Its users need none of the Autotools.
    absent = dict.fromkeys(["ACLOCAL", "AUTOCONF", "AUTOHEADER", "AUTOMAKE"], "false")
    assert_installs(tmp_path / archive.name.removesuffix(".tar.gz"), tmp_path, build_env | absent)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a Git checkout")
def test_a_clone_installs(tmp_path, build_env):
    """It holds the last commit, so it also shows that no needed file is ignored or untracked."""
    run("git", "-c", "safe.directory=*", "clone", "--quiet", "--depth=1", ROOT.as_uri(), tmp_path / "clone")
    run("autoreconf", "--install", cwd=tmp_path / "clone")
    assert_installs(tmp_path / "clone", tmp_path, build_env)
