#!/usr/bin/env python3
"""Times the cpu target: matmul against NumPy's OpenBLAS, softmax and RMS norm against PyTorch. $TLC names tlc.

Each result is checked first. The two sides then take turns and the best time of each is kept, so that other load on the
machine weighs as little as it can. A ratio above 1 means that tlc is faster.
"""

import argparse
import functools
import os
import pathlib
import re
import sys
import time
from collections.abc import Callable
from typing import Any

HERE = pathlib.Path(__file__).resolve().parent
KERNELS = HERE / "cpu_kernels.tl"


def compare(
    clock: Callable[[], float],
    label: str,
    ours: Callable[[], Any],
    theirs: Callable[[], Any],
    seconds: float,
    flops: int = 0,
) -> None:
    best, end = [float("inf")] * 2, time.perf_counter() + seconds
    while time.perf_counter() < end:
        for side, function in enumerate((ours, theirs)):
            # A pool's threads spin for a while after their work, and would take the other side's cores.
            time.sleep(0.03)
            for _ in range(1 if flops else 5):
                start = clock()
                function()
                best[side] = min(best[side], clock() - start)
    cells = [f"{flops / each / 1e9:8.1f} GFLOP/s" if flops else f"{each * 1e3:8.3f} ms     " for each in best]
    print(f"{label:32}{cells[0]}{cells[1]}{best[1] / best[0]:8.2f}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=3, help="for each row")
    parser.add_argument("--processor-time", action="store_true", help="count no time that other processes take")
    args = parser.parse_args()

    os.environ.update(dict.fromkeys(["TLC_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], str(args.threads)))
    os.environ.update(OPENBLAS_THREAD_TIMEOUT="16", OPENBLAS_VERBOSE="2")  # The second names its kernels.
    # OpenBLAS takes a processor newer than itself for one with AVX2 alone.
    if "avx512bw" in pathlib.Path("/proc/cpuinfo").read_text():
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    sys.path.insert(0, str(HERE.parent / "python"))
    import numpy
    import tlc
    import torch

    blas = re.search(r"lib\w*openblas\S*", pathlib.Path("/proc/self/maps").read_text())
    if not blas:
        sys.exit("this NumPy does not use OpenBLAS")
    print(f"{args.threads} thread(s); PyTorch {torch.__version__}; {blas[0]}")
    clock = time.process_time if args.processor_time else time.perf_counter
    print(f"{'':32}{'tlc':>8}{'other':>16}{'ratio':>16}")
    for n in (1024, 2048):
        a, b, ours, theirs = (torch.randn(n, n) for _ in range(4))
        matmul = functools.partial(tlc.compile(KERNELS, "matmul", M=n, N=n, K=n, target="cpu"), a, b, C=ours)
        sgemm = functools.partial(numpy.matmul, a.numpy(), b.numpy(), out=theirs.numpy())
        matmul(), sgemm()
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-4)
        compare(clock, f"matmul float32 {n}^3", matmul, sgemm, args.seconds, 2 * n**3)
    for dtype in (torch.float32, torch.bfloat16):
        for m, n in ((1024, 1024), (1024, 4096)):
            x, gain = torch.randn(m, n).to(dtype), torch.randn(n).to(dtype)
            for name, inputs, reference in (
                ("softmax", [x], functools.partial(torch.softmax, x, 1)),
                ("rms_norm", [x, gain], functools.partial(torch.nn.functional.rms_norm, x, [n], gain, 1e-6)),
            ):
                kernel = functools.partial(tlc.compile(KERNELS, name, M=m, N=n, dtype=dtype, target="cpu"), *inputs)
                torch.testing.assert_close(kernel(), reference())
                compare(
                    clock, f"{name} {str(dtype).removeprefix('torch.')} {m}x{n}", kernel, reference, args.seconds / 3
                )
    return 0


if __name__ == "__main__":
    sys.exit(main())
