"""Tests that need heavy tools or root. `./dev test --deploy` runs them."""

from pathlib import Path

import onnxruntime

WHEEL_LIBRARY = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
