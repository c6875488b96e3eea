"""`tilelang.jit` and `tilelang.compile`. Factories run in Python; programs go to tlc with their free variables."""

import ast
import builtins
import concurrent.futures
import dataclasses
import functools
import inspect
import json
import operator
import os
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import compiler
from ..arrays import describe, is_array
from ..errors import CompileError, Unsupported
from ..kernel import Kernel
from .closure import Encoder, Staged, free_variables
from .deferred import Deferred, Name
from .language import MODULE, PrimFunc, dtype
from .profiler import Profiler, TensorSupplyType
from .source import annotations_of, defines_program, source_of
from .target import name_of


@dataclasses.dataclass
class EagerProgram:
    """An eager function with its compile-time arguments, and the shapes of the tensors that give its consts."""

    staged: Staged
    arguments: dict[str, Any]
    shapes: dict[str, Any]
    drops_unused = False

    @property
    def function(self) -> types.FunctionType:
        return self.staged.function

    def encoded(self) -> tuple[Encoder, dict[str, Any]]:
        encoder = Encoder()
        return encoder, {
            "entry": encoder.encode(self.staged),
            "args": encoder.encode_all(self.arguments),
            "shapes": self.shapes,
        }


class JITKernel:
    """A compiled program."""

    config: dict[str, Any] | None = None
    latency: float | None = None
    ref_latency: float | None = None

    def __init__(self, func: "PrimFunc | EagerProgram", out_idx: Any = None, **options: Any) -> None:
        if not isinstance(func, PrimFunc | EagerProgram):
            raise Unsupported(f"tlc compiles a function under @T.prim_func, not {func!r}")
        encoder, head = func.encoded()
        options["out_idx"] = out_idx
        given = {
            name: options[name]
            for name in ("out_idx", "pass_configs", "compile_flags")
            if options.get(name) is not None
        }
        closure = {**head, **encoder.encode_all(given), "objects": encoder.objects}
        flags = [source_of(func.function).path, "-t", name_of(options.get("target"))]
        self._job = (*flags, *encoder.flags()), json.dumps(closure)
        self.kernel = _build(*self._job)
        annotations = annotations_of(source_of(func.function))
        self.kernel.take_addresses([name for name, node in annotations.items() if ast.unparse(node).endswith(".ptr")])
        self._omitted = [i for i, param in enumerate(self.kernel.inputs) if func.drops_unused and not param.used]
        self.adapter = self.torch_function = self.kernel
        self.params = self.kernel.params

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._omitted and len(args) + len(self._omitted) == len(self.kernel.inputs):
            for position in self._omitted:
                args = (*args[:position], None, *args[position:])
        results = self.kernel(*args, **kwargs)
        return list(results) if type(results) is tuple else results

    def get_profiler(self, tensor_supply_type: TensorSupplyType = TensorSupplyType.Auto) -> Profiler:
        return Profiler(self.kernel, tensor_supply_type)

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        return self.get_profiler().run_once(func)

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        return compiler.emit({"sm_": "cu", "gfx": "hip", "cpu": "ll"}[self._job[0][2][:3]], *self._job)

    def get_host_source(self) -> str:
        return compiler.emit("header", *self._job)

    def show_source(self, which: str = "kernel") -> None:
        print(self.get_host_source() if which == "host" else self.get_kernel_source())

    def get_tuner_result(self) -> dict[str, Any]:
        return {"latency": self.latency, "config": self.config, "ref_latency": self.ref_latency}

    kernel_source = property(get_kernel_source)


@functools.cache
def _build(flags: tuple[str, ...], closure: str) -> Kernel:
    return compiler.build(flags, closure)


def compile(func: PrimFunc, out_idx: Any = None, **options: Any) -> JITKernel:
    return JITKernel(func, out_idx, **options)


def in_parallel(jobs: Iterable[Callable[[], JITKernel]], workers: int | None, ignore_error: bool) -> list[Any]:
    def attempt(job: Callable[[], JITKernel]) -> JITKernel | None:
        try:
            return job()
        except (CompileError, AssertionError):
            if ignore_error:
                return None
            raise

    with concurrent.futures.ThreadPoolExecutor(workers or os.cpu_count()) as pool:
        return list(pool.map(attempt, jobs))


def par_compile(
    funcs: Iterable[PrimFunc],
    out_idx: Any = None,
    *,
    num_workers: int | None = None,
    ignore_error: bool = False,
    **options: Any,
) -> list[JITKernel]:
    return in_parallel(
        [functools.partial(compile, func, out_idx, **options) for func in funcs], num_workers, ignore_error
    )


def freeze(value: Any) -> Any:
    """A key for a compile-time argument. It holds the type, since 1, 1.0 and True are different programs."""
    kind = type(value)
    if kind is int or kind is str:
        return value
    if isinstance(value, list | tuple):
        return kind, *map(freeze, value)
    if isinstance(value, dict):
        return kind, *map(freeze, value.items())
    if isinstance(value, Deferred):
        return kind, freeze(value._form)
    if kind.__hash__ is None:
        return kind, freeze(vars(value)) if hasattr(value, "__dict__") else repr(value)
    return kind, value


def _picker(positions: list[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """An `itemgetter` gives a sequence only for two positions or more."""
    return operator.itemgetter(*positions) if len(positions) > 1 else lambda values: [values[i] for i in positions]


class JITFunction(Staged):
    """A lazy one gives a kernel for its arguments. An eager one compiles for them and runs."""

    def __init__(self, function: types.FunctionType, options: dict[str, Any]) -> None:
        self._factory, function = function, inspect.unwrap(function)
        super().__init__(function, "jit")
        self.out_idx, self.pass_configs = options.get("out_idx"), options.get("pass_configs")
        self.options, self.signature = options, inspect.signature(function)
        source = source_of(function)
        self.run_time = [] if defines_program(source) else self._run_time_parameters()
        launches = any(isinstance(part, ast.With) for part in ast.walk(source.node))
        self.is_eager = bool(self.run_time) or (launches and not defines_program(source))
        self._kernels: dict[Any, list[JITKernel]] = {}
        self._forms: dict[Any, tuple[Callable[[Sequence[Any]], Sequence[Any]], list[int]]] = {}
        self._names = list(self.signature.parameters)
        self._defaults = [parameter.default for parameter in self.signature.parameters.values()]

    def _run_time_parameters(self) -> list[str]:
        """Those annotated with a tensor type, `T.ptr` or a dtype."""
        scope = free_variables(self.function, self.outer_locals)

        def is_run_time(node: ast.expr) -> bool:
            while isinstance(node, ast.Call | ast.Subscript):
                node = node.func if isinstance(node, ast.Call) else node.value
            root, *path = ast.unparse(node).split(".")
            if root not in scope:
                return root.isidentifier() and not hasattr(builtins, root)
            value = functools.reduce(lambda owner, name: getattr(owner, name, None), path, scope[root])
            return isinstance(value, dtype) or any(
                word in repr(value) for word in ("Tensor", "Buffer", ".ptr", ".handle")
            )

        annotations = annotations_of(source_of(self.function))
        return [name for name in self.signature.parameters if name in annotations and is_run_time(annotations[name])]

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name. Keywords that are no parameter's may name a `T.const`."""
        known = {name: value for name, value in kwargs.items() if name in self.signature.parameters}
        return dict(self.signature.bind_partial(*args, **known).arguments) | kwargs

    def get_tir(self, *args: Any, **kwargs: Any) -> Any:
        """What `tilelang.compile` takes. There is no TIR to look at in it."""
        if not self.is_eager:
            return self._factory(*args, **kwargs)
        bound, shapes = self.bind(args, kwargs), {}
        for name in self.run_time:
            if is_array(value := bound.pop(name, None)):
                shapes[name] = describe(value)
            elif isinstance(value, Deferred) and value._form.get("call") == Name(MODULE, "Tensor"):
                shapes[name] = {"shape": list(value._form["args"][0]), "strides": []}
        return EagerProgram(self, bound, shapes)

    def compile(self, *args: Any, **kwargs: Any) -> JITKernel:
        return JITKernel(self.get_tir(*args, **kwargs), **self.options)

    def par_compile(
        self, configs: Iterable[Any], num_workers: int | None = None, ignore_error: bool = False
    ) -> list[JITKernel]:
        calls: list[Any] = [(config, {}) if isinstance(config, tuple) else ((), config) for config in configs]
        return in_parallel([functools.partial(self.compile, *a, **k) for a, k in calls], num_workers, ignore_error)

    def get_kernel_source(self, *args: Any, **kwargs: Any) -> str:
        return self.compile(*args, **kwargs).get_kernel_source()

    def inputs(self, bound: dict[str, Any]) -> list[Any]:
        for name in self.run_time:
            if name not in bound and self.signature.parameters[name].default is inspect.Parameter.empty:
                raise TypeError(f"{self.function.__name__}() lacks the argument '{name}'")
        return [bound.get(name, self.signature.parameters[name].default) for name in self.run_time]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self.is_eager:
            key = freeze(args), freeze(kwargs)
            if key not in self._kernels:
                self._kernels[key] = [self.compile(*args, **kwargs)]
            return self._kernels[key][0]
        inputs, key = self._split(args, kwargs)
        kernels = self._kernels.get(key) or self._kernels.setdefault(key, [])
        # These differ in the consts that their tensors gave. The last one used comes first.
        for position, kernel in enumerate(kernels):
            if launch := kernel.kernel.find_launch(inputs):
                if position:
                    kernels.insert(0, kernels.pop(position))
                results = launch(inputs)
                return list(results) if type(results) is tuple else results
        kernel = self.compile(*args, **kwargs)
        results = kernel(*inputs)
        kernels.insert(0, kernel)
        return results

    def _split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Sequence[Any], Any]:
        """The run-time arguments in order, and a key for the others. Each form of call is bound once."""
        form = (len(args), *kwargs)
        if form not in self._forms:
            places = self.bind(
                tuple(range(len(args))), dict(zip(kwargs, range(len(args), len(args) + len(kwargs)), strict=False))
            )
            self.inputs(places)
            positions = [places.get(name, self._names.index(name) - len(self._names)) for name in self.run_time]
            static = [i for i in range(len(args) + len(kwargs)) if i not in positions]
            self._forms[form] = _picker(positions), static
        dynamic, static = self._forms[form]
        values = (*args, *kwargs.values(), *self._defaults)
        key: tuple[Any, ...] = (form,)
        for position in static:
            key += (freeze(values[position]),)
        return dynamic(values), key


def jit(func: types.FunctionType | None = None, **options: Any) -> Any:
    if func is None:
        return lambda function: jit(function, **options)
    if isinstance(func, PrimFunc):
        return JITKernel(func, **options)
    return JITFunction(func, options)
