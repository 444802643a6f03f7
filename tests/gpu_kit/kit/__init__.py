"""The program in the GPU kit. It imports nothing but the standard library and PyTorch."""
