"""`./dev bench`: Hotshape beside ONNX Runtime and ExecuTorch, as Markdown for docs/performance.md."""
