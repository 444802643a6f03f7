if HAVE_CHECK
include tests/unit/engine/local.mk
include tests/unit/vulkan/local.mk
if WITH_DAEMON
include tests/unit/api/local.mk
include tests/unit/daemon/local.mk
include tests/stress/local.mk
endif
endif
include tests/tokenizer/local.mk
if WITH_DAEMON
include tests/triton_configs/local.mk
endif
if WITH_FUZZER
include tests/fuzz/local.mk
endif

EXTRA_DIST += dev .ci/run .clang-format .clang-tidy .mypy.ini .ruff.toml \
	tests/conftest.py tests/pytest.ini \
	tests/bench tests/conformance tests/delegates tests/deploy tests/e2e tests/fixtures tests/gpu_kit \
	tests/layout tests/models tests/requirements tests/support
# By name, since a folder that is built in would bring its objects with it.
EXTRA_DIST += tests/fuzz/__init__.py tests/fuzz/__main__.py tests/fuzz/grpc_seeds.py tests/fuzz/tokenizing.py tests/fuzz/seeds.py tests/stress/__init__.py tests/stress/test_sequence_storm.py \
	tests/stress/storm.py tests/stress/test_allocations.py tests/stress/test_storm.py \
	tests/stress/test_surroundings.py

# Folders are copied whole, with whatever Python has cached in them.
dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
