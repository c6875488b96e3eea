"""The little that the package needs of PyTorch and NumPy. Neither is imported until one of its arrays is."""

import functools
import importlib
import math
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

# How the frameworks hold the types that they have no name for. Two 4-bit elements share a byte.
STORED_AS = {"tfloat32": "float32", "float8_e4m3": "float8_e4m3fn", "int4": "int8", "uint4": "uint8"}
STORED_AS |= {"float4_e2m1fn": "float4_e2m1fn_x2", "float4_e2m1fnx2": "float4_e2m1fn_x2"}


class Access(NamedTuple):
    """For one class of array. Arrays with equal keys pass the same checks."""

    key: Callable[[Any], Any]
    address: Callable[[Any], Any]


def is_torch(value: Any) -> bool:
    return hasattr(type(value), "data_ptr")


def is_array(value: Any) -> bool:
    return is_torch(value) or (hasattr(type(value), "ctypes") and hasattr(type(value), "strides"))


class _AccessByClass(dict[type, Access]):
    def __missing__(self, kind: Any) -> Access:
        if hasattr(kind, "data_ptr"):
            access = Access(lambda t: (t.shape, t.stride(), t.dtype, t.device), kind.data_ptr)
        elif hasattr(kind, "ctypes"):
            access = Access(lambda a: (a.shape, a.strides, a.dtype, a.flags.writeable), lambda a: a.ctypes.data)
        else:
            access = Access(type, lambda value: value)
        return self.setdefault(kind, access)


ACCESS = _AccessByClass()


def dtype_name(value: Any) -> str | None:
    """The name of a PyTorch or NumPy type; None for any other value."""
    kind = value if isinstance(value, type) else type(value)
    if kind.__module__ == "torch" and kind.__name__ == "dtype" and kind is not value:
        return str(value).removeprefix("torch.")
    numpy = sys.modules.get("numpy")
    if numpy and (isinstance(value, numpy.dtype) or (kind is value and issubclass(kind, numpy.generic))):
        return str(numpy.dtype(value))
    return None


def describe(array: Any) -> dict[str, Any]:
    """Strides count elements; they are fractions where they are no whole number of them."""
    strides = (
        list(array.stride())
        if is_torch(array)
        else [s // array.itemsize if s % array.itemsize == 0 else s / array.itemsize for s in array.strides]
    )
    return {"shape": list(array.shape), "strides": strides, "dtype": dtype_name(array.dtype)}


def dense_strides(shape: list[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def device_of(array: Any) -> str:
    return str(array.device) if is_torch(array) else "cpu"


def is_packed(dtype: str) -> bool:
    return re.match(r"(u?int|float)4(?!\d)", dtype) is not None


def holds(stored: str, dtype: str) -> bool:
    """Whether an array of type `stored` may be passed for a tensor of `dtype`."""
    return stored == STORED_AS.get(dtype, dtype) or (
        stored in ("int8", "uint8") and (is_packed(dtype) or dtype == "bool")
    )


def torch_dtype(dtype: str) -> Any:
    import torch

    name = STORED_AS.get(dtype, str(dtype))
    return getattr(torch, name, torch.int8) if is_packed(dtype) else getattr(torch, name)


def address_on(device: str | None) -> Callable[[Any], int]:
    """For the arrays that `allocator` makes there."""
    kind = importlib.import_module("numpy").ndarray if device is None else importlib.import_module("torch").Tensor
    return ACCESS[kind].address


def allocator(shape: list[int], strides: list[int] | None, dtype: str, device: str | None) -> Callable[[], Any]:
    """Makes uninitialised tensors on the device, or NumPy arrays if there is none."""
    if device is not None:
        import torch

        # Of PyTorch's ways to allocate, this has the quickest call.
        apart = tuple(dense_strides([max(extent, 1) for extent in shape]) if strides is None else strides)
        model = torch.empty(0, dtype=torch_dtype(dtype), device=device)
        return functools.partial(model.new_empty_strided, tuple(shape), apart)
    import numpy

    name = "uint8" if dtype.startswith("float4") else STORED_AS.get(dtype, dtype)
    kind = numpy.dtype(getattr(numpy, name, None) or getattr(importlib.import_module("ml_dtypes"), name))
    if strides is None:
        return functools.partial(numpy.empty, shape, kind)
    span, steps = (
        1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=False)),
        [step * kind.itemsize for step in strides],
    )
    return lambda: numpy.lib.stride_tricks.as_strided(numpy.empty(max(span, 0), kind), shape, steps)
