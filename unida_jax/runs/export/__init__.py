"""A run as one ONNX file. It needs the extra `export`."""
