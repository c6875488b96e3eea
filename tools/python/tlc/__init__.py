"""Calls kernels compiled by tlc on PyTorch tensors and NumPy arrays. See docs/python.md."""

from .compiler import compile, load
from .errors import CompileError, LaunchError, Unsupported
from .kernel import Kernel, Library

__all__ = ["CompileError", "Kernel", "LaunchError", "Library", "Unsupported", "compile", "load"]
