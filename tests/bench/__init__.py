"""`./dev bench`: Hotshape beside ONNX Runtime, as Markdown for docs/performance.md."""
