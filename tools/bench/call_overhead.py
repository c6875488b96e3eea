"""The host time of a warm call through the Python package: `python -m tlc call_overhead.py`."""

import functools
import time
from collections.abc import Callable
from typing import Any

import tilelang
import tilelang.language as T
import torch

SIZE, CALLS = 1024, 100


def add(A: T.Tensor((SIZE,), T.float32), B: T.Tensor((SIZE,), T.float32)) -> Any:  # type: ignore[valid-type]
    C = T.empty((SIZE,), T.float32)
    with T.Kernel(1):
        for i in T.Parallel(SIZE):
            C[i] = A[i] + B[i]
    return C


def microseconds(function: Callable[[], Any]) -> float:
    """The best of many short batches, which never fill the GPU's queue."""
    times = []
    for _ in range(100):
        start = time.perf_counter()
        for _ in range(CALLS):
            function()
        times.append(time.perf_counter() - start)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
    return min(times) / CALLS * 1e6


x, eager = torch.randn(SIZE, device="cuda" if torch.cuda.is_available() else "cpu"), tilelang.jit(add)
torch.testing.assert_close(eager(x, x), x + x)
for name, callee in (("compiled kernel", eager.compile().kernel), ("@tilelang.jit", eager), ("torch.add", torch.add)):
    print(f"{name:16}{microseconds(functools.partial(callee, x, x)):6.1f} us on {x.device}, allocating the result")
