"""The host time of a warm call through the Python package: `python -m tlc call_overhead.py`."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import tilelang
import tilelang.language as T
import torch

SIZE, CALLS, ROUNDS = 1024, 100, 500


def add(A: T.Tensor((SIZE,), T.float32), B: T.Tensor((SIZE,), T.float32)) -> Any:  # type: ignore[valid-type]
    C = T.empty((SIZE,), T.float32)
    with T.Kernel(1):
        for i in T.Parallel(SIZE):
            C[i] = A[i] + B[i]
    return C


def microseconds(function: Callable[[], Any]) -> float:
    """Of a short batch, which never fills the GPU's queue."""
    start = time.perf_counter()
    for _ in range(CALLS):
        function()
    elapsed = time.perf_counter() - start
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return elapsed / CALLS * 1e6


x, eager = torch.randn(SIZE, device="cuda" if torch.cuda.is_available() else "cpu"), tilelang.jit(add)
torch.testing.assert_close(eager(x, x), x + x)
callees = {"compiled kernel": eager.compile().kernel, "@tilelang.jit": eager, "torch.add": torch.add}
# They take turns, so that a busy spell on the host costs them alike.
rounds = [[microseconds(functools.partial(callee, x, x)) for callee in callees.values()] for _ in range(ROUNDS)]
for name, times in zip(callees, zip(*rounds, strict=True), strict=True):
    print(f"{name:16}{min(times):6.1f} us at best, median {statistics.median(times):.1f}, on {x.device}")
