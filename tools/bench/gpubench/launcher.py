"""Calls a library that tlc built, on PyTorch's tensors and current stream."""

import ctypes
from typing import Any

import torch

from .build import Built

Operands = dict[str, Any]  # tensors and scalars, by the names of the parameters that take them
SCALARS = {"float": ctypes.c_float, "double": ctypes.c_double, "int32_t": ctypes.c_int32, "int64_t": ctypes.c_int64}


class LaunchError(Exception):
    """The call was refused before anything ran, so the device is still usable."""


def current_stream(device: torch.device) -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream if device.type == "cuda" else None)


class Launcher:
    def __init__(self, built: Built, device: torch.device) -> None:
        library, name = ctypes.CDLL(built.library), built.manifest["name"]
        self.parameters, self.device = built.manifest["parameters"], device
        self.function, self.describe = library[name], library[f"{name}_error"]
        self.describe.restype = ctypes.c_char_p
        self.workspace_bytes = library[f"{name}_workspace_bytes"] if built.manifest["workspace"] else None
        self.workspace: torch.Tensor | None = None

    def __call__(self, operands: Operands) -> None:
        values = {**operands, **self._dynamic_sizes(operands)}
        arguments: list[Any] = [
            ctypes.c_void_p(values[parameter["name"]].data_ptr())
            if parameter["kind"] in ("tensor", "pointer")
            else SCALARS[parameter["c_type"]](values[parameter["name"]])
            for parameter in self.parameters
        ]
        if self.workspace_bytes:
            if self.workspace is None:
                self.workspace_bytes.restype = ctypes.c_size_t
                size = self.workspace_bytes(*(each for each in arguments if not isinstance(each, ctypes.c_void_p)))
                self.workspace = torch.full((size + 256,), 255, dtype=torch.uint8, device=self.device)
            arguments.append(ctypes.c_void_p(-(-self.workspace.data_ptr() // 256) * 256))
        if status := self.function(*arguments, current_stream(self.device)):
            raise LaunchError(f"status {status}: {self.describe(status).decode()}")

    def _dynamic_sizes(self, operands: Operands) -> dict[str, int]:
        """Also holds each tensor to its declaration: a mismatch would read or write out of bounds."""
        sizes: dict[str, int] = {}
        for parameter in self.parameters:
            if parameter["kind"] != "tensor":
                continue
            tensor, shape = operands[parameter["name"]], parameter["shape"]
            fits = len(shape) == tensor.dim() and all(isinstance(a, str) or a == b for a, b in zip(shape, tensor.shape))
            if not (fits and tensor.is_contiguous() and str(tensor.dtype).startswith(f"torch.{parameter['dtype']}")):
                raise LaunchError(f"{parameter['name']} is {tensor.dtype} {tensor.shape}, not as in {parameter}")
            sizes |= {name: size for name, size in zip(shape, tensor.shape) if isinstance(name, str)}
        return sizes
