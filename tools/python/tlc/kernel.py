"""Calls the launchers of a library through ctypes, as its manifest describes them."""

import ctypes
import dataclasses
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import arrays, formulas
from .arrays import ACCESS
from .errors import LaunchError
from .plans import WORKSPACE_ALIGNMENT, Argument, Plan, aligned, launcher

MANIFEST_FORMAT = 1
# Past this many different shapes of arguments, the checked ones are forgotten.
MOST_PLANS = 1024

# Takes the inputs, and gives the results.
Launch = Callable[[Sequence[Any]], Any]


@dataclasses.dataclass(eq=False)
class Parameter:
    """One row of the manifest. The type and shape are None where variants disagree on them."""

    name: str
    kind: str
    c_type: str
    dtype: str | None = None
    shape: list[formulas.Formula] | None = None
    strides: list[formulas.Formula] | None = None
    used: bool = True
    written: bool = False
    result_index: int | None = None

    @property
    def ctype(self) -> Any:
        return ctypes.c_void_p if self.c_type.endswith("*") else getattr(ctypes, "c_" + self.c_type.removesuffix("_t"))


def parameters_of(manifest: Mapping[str, Any]) -> list[Parameter]:
    fields = {field.name for field in dataclasses.fields(Parameter)}
    return [Parameter(**{key: row[key] for key in fields & row.keys()}) for row in manifest["parameters"]]


class Kernel:
    """One function of a library. It takes the parameters that are not results, and returns those that are."""

    def __init__(self, handle: ctypes.CDLL, platform: str, manifest: Mapping[str, Any]) -> None:
        self.name, self.platform, self.manifest = manifest["name"], platform, manifest
        self.params = parameters_of(manifest)
        self.inputs = [p for p in self.params if p.kind != "size" and p.result_index is None]
        self.results = sorted((p for p in self.params if p.result_index is not None), key=lambda p: p.result_index or 0)
        self._scalars = [p for p in self.params if p.kind in ("scalar", "size")]
        self._launch = handle[self.name]
        self._launch.argtypes = [p.ctype for p in self.params] + [ctypes.c_void_p] * (1 + manifest["workspace"])
        self._describe = handle[f"{self.name}_error"]
        self._describe.restype = ctypes.c_char_p
        self._workspace_bytes = handle[f"{self.name}_workspace_bytes"] if manifest["workspace"] else None
        if self._workspace_bytes:
            self._workspace_bytes.argtypes = [p.ctype for p in self._scalars]
            self._workspace_bytes.restype = ctypes.c_size_t
        in_shapes = {
            name
            for p in self.params
            for formula in (p.shape or []) + (p.strides or [])
            for name in formulas.names_in(formula)
        }
        # The scalars on whose values a plan depends.
        self._sizing = [
            i
            for i, p in enumerate(self.inputs)
            if p.kind == "scalar" and (manifest["workspace"] or p.name in in_shapes)
        ]
        self._plans: dict[Any, Launch | None] = {}

    def __repr__(self) -> str:
        return f"<tlc kernel {self.name}({', '.join(p.name for p in self.inputs)}) for {self.platform}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Keywords may also name a result, to be written in place of a new tensor, or a size that no tensor gives."""
        if not kwargs and len(args) == len(self.inputs):
            return (self.find_launch(args) or self._prepare(args, ()))(args)
        missing = [p.name for p in self.inputs[len(args) :] if p.name not in kwargs]
        unknown = kwargs.keys() - {p.name for p in self.params if p not in self.inputs[: len(args)]}
        if missing or unknown or len(args) > len(self.inputs):
            problem = (
                f"lacks {missing}" if missing else f"cannot take {sorted(unknown)}" if unknown else f"got {len(args)}"
            )
            raise TypeError(f"{self.name} takes ({', '.join(p.name for p in self.inputs)}), and {problem}")
        inputs = [*args, *(kwargs.pop(p.name) for p in self.inputs[len(args) :])]
        keywords = tuple(kwargs)
        inputs += kwargs.values()
        return (self.find_launch(inputs, keywords) or self._prepare(inputs, keywords))(inputs)

    def take_addresses(self, names: Sequence[str]) -> None:
        """These inputs then take any tensor or address, unchecked, as a `T.ptr` does."""
        for param in self.inputs:
            if param.name in names:
                param.kind = "pointer"

    def find_launch(self, inputs: Sequence[Any], keywords: tuple[str, ...] = ()) -> Launch | None:
        """None if the arguments do not suit the kernel. The values of the keywords follow the kernel's own inputs."""
        key: tuple[Any, ...] = keywords
        if keywords:
            key += tuple(size for size in inputs[len(self.inputs) :] if isinstance(size, numbers.Number))
        for value in inputs:
            key += (ACCESS[type(value)].key(value),)
        for position in self._sizing:
            key += (inputs[position],)
        try:
            return self._plans[key]
        except KeyError:
            pass
        try:
            launch = self._prepare(inputs, keywords)
        except (TypeError, ValueError):
            launch = None
        if len(self._plans) >= MOST_PLANS:
            self._plans.clear()
        self._plans[key] = launch
        return launch

    def _prepare(self, inputs: Sequence[Any], keywords: Sequence[str]) -> Launch:
        return launcher(self._plan(inputs, keywords), self._launch, self._fail)

    def _fail(self, status: int) -> None:
        raise LaunchError(f"{self.name}: {self._describe(status).decode()} (status {status})")

    def blank_tensors(self, sizes: Mapping[str, int], with_results: bool = False) -> list[Any]:
        """An uninitialised PyTorch tensor for each input."""
        wanted = [p for p in self.params if p in self.inputs or (with_results and p in self.results)]
        return [self._allocator(p, sizes, "cpu" if self.platform == "cpu" else "cuda")() for p in wanted]

    def _allocator(self, param: Parameter, values: Mapping[str, Any], device: str | None) -> Callable[[], Any]:
        if param.shape is None or param.dtype is None:
            raise TypeError(
                f"{self.name}: the manifest gives no one shape and type for '{param.name}'; pass it as a keyword"
            )
        shape = [formulas.evaluate(extent, values) for extent in param.shape]
        strides = [formulas.evaluate(stride, values) for stride in param.strides] if param.strides else None
        if arrays.is_packed(param.dtype):
            shape[-1] = -(-shape[-1] // 2)
            strides = strides and [stride // 2 for stride in strides[:-1]] + strides[-1:]
        return arrays.allocator(shape, strides, param.dtype, device)

    def _check_kind(self, param: Parameter, value: Any) -> None:
        if param.kind == "tensor":
            fits, wanted = arrays.is_array(value) or (value is None and not param.used), "a tensor"
        elif param.kind == "pointer":
            fits, wanted = arrays.is_array(value) or value is None or isinstance(value, int), "a tensor or an address"
        elif "int" in param.c_type or param.c_type == "bool":
            fits, wanted = isinstance(value, numbers.Integral), "an integer"
        else:
            fits, wanted = isinstance(value, numbers.Real), "a number"
        if not fits:
            raise TypeError(f"{self.name}: '{param.name}' must be {wanted}, not {type(value).__name__}")

    def _layout(self, param: Parameter, array: Any) -> tuple[list[int], list[int]]:
        """The array's shape and strides, counted in the tensor's elements."""
        facts = arrays.describe(array)
        shape, strides = facts["shape"], facts["strides"]
        if param.dtype and not arrays.holds(facts["dtype"], param.dtype):
            raise TypeError(f"{self.name}: '{param.name}' must hold {param.dtype}, not {facts['dtype']}")
        if param.written and not arrays.is_torch(array) and not array.flags.writeable:
            raise ValueError(f"{self.name}: '{param.name}' is written, but the array is read-only")
        if param.dtype and arrays.is_packed(param.dtype) and shape:
            return [*shape[:-1], shape[-1] * 2], [stride * 2 for stride in strides[:-1]] + strides[-1:]
        return shape, strides

    def _check_layout(self, param: Parameter, shape: list[int], strides: list[int], values: Mapping[str, Any]) -> None:
        wanted = shape if param.shape is None else [formulas.evaluate(extent, values) for extent in param.shape]
        if shape != wanted:
            raise ValueError(f"{self.name}: '{param.name}' has shape {shape}, but must have {wanted}")
        steps = arrays.dense_strides(shape)
        if param.strides:
            steps = [formulas.evaluate(stride, values) for stride in param.strides]
        if 0 not in shape and any(
            got != step and extent > 1 for extent, got, step in zip(shape, strides, steps, strict=False)
        ):
            raise ValueError(f"{self.name}: '{param.name}' has strides {strides}, but must have {steps}")

    def _device(self, given: Mapping[str, Any]) -> str | None:
        """PyTorch's name for where the arguments lie; None for NumPy."""
        tensors = {name: value for name, value in given.items() if arrays.is_array(value)}
        device = "cpu"
        if self.platform != "cpu":
            if tensors and "torch" not in sys.modules:
                raise ValueError(f"{self.name} runs on a GPU, and takes PyTorch tensors; for NumPy use target='cpu'")
            import torch

            on_gpu = [name for name in map(arrays.device_of, tensors.values()) if name.startswith("cuda")]
            device = (
                on_gpu[0] if on_gpu else f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else "cuda"
            )
        for name, tensor in tensors.items():
            if arrays.device_of(tensor) != device:
                raise ValueError(f"{self.name}: '{name}' is on {arrays.device_of(tensor)}, but must be on {device}")
        if device == "cuda":
            raise LaunchError(f"{self.name}: PyTorch finds no GPU")
        return device if (any(map(arrays.is_torch, tensors.values())) if tensors else "torch" in sys.modules) else None

    def _plan(self, inputs: Sequence[Any], keywords: Sequence[str]) -> Plan:
        names = [*(param.name for param in self.inputs), *keywords]
        given = dict(zip(names, inputs, strict=True))
        layouts, equations = [], []
        for param in (p for p in self.params if p.name in given):
            self._check_kind(param, given[param.name])
            if param.kind == "tensor" and given[param.name] is not None:
                layouts.append((param, *(layout := self._layout(param, given[param.name]))))
                if param.shape is not None and len(param.shape) != len(layout[0]):
                    raise ValueError(f"{self.name}: '{param.name}' has shape {layout[0]}, but must have {param.shape}")
                equations += [
                    *zip(param.shape or [], layout[0], strict=False),
                    *zip(param.strides or [], layout[1], strict=False),
                ]
        values = {p.name: given[p.name] for p in self._scalars if p.name in given}
        formulas.solve(equations, values)
        for param, shape, strides in layouts:
            self._check_layout(param, shape, strides, values)
        for param in (p for p in self.inputs if p.kind == "tensor" and given[p.name] is None):
            values = {
                name: 0 for size in (param.shape or []) + (param.strides or []) for name in formulas.names_in(size)
            } | values

        device = self._device(given)

        def argument(param: Parameter) -> Argument:
            if param.kind == "size":
                return Argument(number=formulas.evaluate(param.name, values))
            if param.name not in given:
                return Argument(arrays.address_on(device), make=self._allocator(param, values, device))
            return Argument(ACCESS[type(given[param.name])].address, position=names.index(param.name))

        arguments = [argument(param) for param in self.params]
        if self._workspace_bytes:
            size = self._workspace_bytes(*(values[p.name] for p in self._scalars)) + WORKSPACE_ALIGNMENT
            # PyTorch reuses this memory only for later work on the same stream.
            make = arrays.allocator([size], None, "uint8", device)
            arguments.append(Argument(aligned(arrays.address_on(device)), make=make))
        gpu = int(device[5:]) if device and device.startswith("cuda:") else None
        return Plan(arguments, [self.params.index(param) for param in self.results], gpu)


class Library(Mapping[str, Kernel]):
    """The kernels of a shared library, by name or as attributes. If it has just one, calling it calls that one."""

    def __init__(self, path: str | os.PathLike[str], manifest: Mapping[str, Any]) -> None:
        if manifest.get("format") != MANIFEST_FORMAT:
            raise ValueError(f"the manifest of {path} has format {manifest.get('format')}, not {MANIFEST_FORMAT}")
        handle = ctypes.CDLL(os.path.abspath(path))
        self._kernels = {row["name"]: Kernel(handle, manifest["platform"], row) for row in manifest["functions"]}

    def __getitem__(self, name: str) -> Kernel:
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_") or name not in self._kernels:
            raise AttributeError(f"the library has no kernel '{name}'")
        return self._kernels[name]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if len(self) != 1:
            raise TypeError(f"name one of the library's kernels: {', '.join(self)}")
        return next(iter(self._kernels.values()))(*args, **kwargs)
