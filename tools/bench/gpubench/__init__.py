"""The parts of the GPU benchmarks. Only the modules that the worker process runs import PyTorch."""
