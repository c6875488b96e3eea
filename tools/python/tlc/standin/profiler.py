"""Random inputs for a kernel, comparison with a reference, and timing. The first two need PyTorch."""

import enum
import functools
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..arrays import allocator
from ..compiler import default_target
from ..formulas import evaluate
from ..kernel import Kernel, Parameter

# Larger than any GPU's last cache, so that writing it evicts the operands.
FLUSH_BYTES = 256 << 20


class TensorSupplyType(enum.Enum):
    Integer, Uniform, Normal, Randn, Zero, One, Auto = range(1, 8)


def _fill(empty: Any, supply: TensorSupplyType) -> Any:
    """The distributions are TileLang's, since its tests' tolerances were chosen for them."""
    import torch

    def integers(low: int, high: int) -> Any:
        return torch.randint(low, high, empty.shape, device=empty.device).to(torch.float32)

    kinds, name = TensorSupplyType, str(empty.dtype)
    reals = torch.empty(empty.shape, dtype=torch.float32, device=empty.device)
    if supply is kinds.Auto and name in ("torch.float16", "torch.bfloat16", "torch.float32"):
        values = reals.uniform_(-1, 1)
    elif supply in (kinds.Auto, kinds.Integer):
        ranges = {"uint": (0, 3), "float8": (-128, 128), "bool": (0, 2)}
        values = integers(*next((limits for word, limits in ranges.items() if word in name), (-2, 3)))
    elif supply is kinds.One or (name == "torch.int8" and supply in (kinds.Uniform, kinds.Normal)):
        values = reals.fill_(1)
    elif supply in (kinds.Normal, kinds.Randn):
        values = reals.normal_(-1 if supply is kinds.Normal else 0, 1)
    else:
        values = reals.uniform_(-1, 1) if supply is kinds.Uniform else reals.zero_()
    return values.to(empty.dtype)


def get_tensor_supply(supply_type: TensorSupplyType = TensorSupplyType.Integer) -> Callable[[Parameter], Any]:
    def supply(param: Parameter) -> Any:
        shape, device = (
            [evaluate(extent, {}) for extent in param.shape or []],
            "cpu" if default_target() == "cpu" else "cuda",
        )
        return _fill(allocator(shape, None, param.dtype or "", device)(), supply_type)

    return supply


def torch_assert_close(
    tensor_a: Any,
    tensor_b: Any,
    rtol: float = 1e-2,
    atol: float = 1e-3,
    max_mismatched_ratio: float = 1e-3,
    verbose: bool = False,
    equal_nan: bool = True,
    check_device: bool = True,
    check_dtype: bool = True,
    base_name: str = "LHS",
    ref_name: str = "RHS",
    **_: Any,
) -> bool:
    """Passes if at most that share of the elements differ."""
    import torch

    for attribute, checked in (("shape", True), ("device", check_device), ("dtype", check_dtype)):
        ours, theirs = getattr(tensor_a, attribute), getattr(tensor_b, attribute)
        if checked and ours != theirs:
            raise AssertionError(f"{base_name} has {attribute} {ours}, but {ref_name} has {theirs}")
    common = torch.promote_types(tensor_a.dtype, tensor_b.dtype)
    got, want = tensor_a.to(common), tensor_b.to(tensor_a.device, common)
    wrong = ~torch.isclose(got, want, rtol=rtol, atol=atol, equal_nan=equal_nan)
    count, allowed = int(wrong.sum()), int(got.numel() * max_mismatched_ratio)
    summary = f"{count} of {got.numel()} elements are mismatched, and {allowed} may be"
    if count > allowed:
        first = tuple(wrong.nonzero()[0].tolist())
        raise AssertionError(
            f"{summary}; at {first} {base_name} has {got[first].item()} and {ref_name} {want[first].item()}"
        )
    if verbose:
        print(summary)
    return True


def _time_on_host(function: Callable[[], Any], runs: int) -> list[float]:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        function()
        times.append((time.perf_counter() - start) * 1e3)
    return times


def _time_on_gpu(function: Callable[[], Any], runs: int) -> list[float]:
    import torch

    scrub = torch.empty(FLUSH_BYTES, dtype=torch.int8, device="cuda")
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(runs)]
    for start, end in events:
        scrub.zero_()
        start.record()
        function()
        end.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) for start, end in events]


def do_bench(
    fn: Callable[[], Any],
    warmup: float = 25,
    rep: float = 100,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    **_: Any,
) -> Any:
    """Milliseconds a call, after `warmup` ms and over about `rep` ms. Every `backend` is timed with events."""
    measure = _time_on_gpu if "torch" in sys.modules and sys.modules["torch"].cuda.is_available() else _time_on_host
    measure(fn, 1)
    start = time.perf_counter()
    measure(fn, 3)
    each = (time.perf_counter() - start) * 1e3 / 3
    measure(fn, _n_warmup or max(1, int(warmup / each)))
    times = sorted(measure(fn, _n_repeat or max(1, int(rep / each))))
    if quantiles:
        chosen = [times[round(share * (len(times) - 1))] for share in quantiles]
        return chosen[0] if len(chosen) == 1 else chosen
    summaries: dict[str, Any] = {"min": min, "max": max, "mean": statistics.fmean, "median": statistics.median}
    return summaries[return_mode](times)


def _as_list(results: Any) -> list[Any]:
    return [] if results is None else list(results) if isinstance(results, list | tuple) else [results]


class Profiler:
    def __init__(self, kernel: Kernel, supply_type: TensorSupplyType = TensorSupplyType.Auto) -> None:
        self.func = self.adapter = kernel
        self.supply_type = supply_type

    def __call__(self, *args: Any) -> Any:
        return self.func(*args)

    def _get_inputs(
        self, with_output: bool = False, dynamic_symbolic_constraints: Mapping[str, int] | None = None
    ) -> list[Any]:
        blanks = self.func.blank_tensors(dynamic_symbolic_constraints or {}, with_output)
        return [_fill(blank, self.supply_type) for blank in blanks]

    def _both(self, reference: Callable[..., Any], inputs: Sequence[Any] | None) -> tuple[list[Any], list[Any]]:
        inputs = self._get_inputs() if inputs is None else inputs
        wanted = _as_list(reference(*inputs))
        got = _as_list(self.func(*inputs))
        if len(got) != len(wanted):
            raise AssertionError(f"the kernel gives {len(got)} results, and the reference {len(wanted)}")
        return got, wanted

    def assert_allclose(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        atol: float = 1e-2,
        rtol: float = 1e-2,
        max_mismatched_ratio: float = 1e-2,
    ) -> None:
        for pair in zip(*self._both(reference_program, input_tensors), strict=False):
            if pair[1] is not None:
                got, want = (tensor.float() if "float8" in str(tensor.dtype) else tensor for tensor in pair)
                torch_assert_close(
                    got, want, rtol, atol, max_mismatched_ratio, base_name="the kernel", ref_name="the reference"
                )

    def manual_assert_close(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        manual_check_prog: Any = None,
    ) -> None:
        manual_check_prog(*self._both(reference_program, input_tensors))

    def assert_consistent(self, repeat: int = 10) -> None:
        inputs = self._get_inputs()
        first = _as_list(self.func(*inputs))
        for _ in range(repeat):
            for got, want in zip(_as_list(self.func(*inputs)), first, strict=False):
                torch_assert_close(got, want, 1e-5, 1e-8, 0, base_name="a later run", ref_name="the first")

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        return (func or self.func)(*self._get_inputs())

    def do_bench(
        self,
        func: Callable[..., Any] | None = None,
        warmup: float = 25,
        rep: float = 100,
        n_warmup: int = 0,
        n_repeat: int = 0,
        input_tensors: Sequence[Any] | None = None,
        dynamic_symbolic_constraints: Mapping[str, int] | None = None,
        **options: Any,
    ) -> Any:
        inputs = self._get_inputs(False, dynamic_symbolic_constraints) if input_tensors is None else input_tensors
        return do_bench(functools.partial(func or self.func, *inputs), warmup, rep, n_warmup, n_repeat, **options)
