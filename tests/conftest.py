"""Runs before any test is imported."""

import os

import pytest

# ONNX Runtime's wheel would otherwise report to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# So that failed assertions in the shared helpers are as informative as those in tests.
pytest.register_assert_rewrite("support")

pytest_plugins = ["support.matrix"]
