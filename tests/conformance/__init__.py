"""Is the answer right? ONNX's own node tests, and generated graphs held to ONNX Runtime."""
