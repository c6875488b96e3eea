#!/usr/bin/env python3
"""Compiles sources of several kinds at one size and at ten times that, and compares the CPU time and peak memory.

It stops at the device source: the assembler's time is not tlc's. It fails if a ratio passes --most.
"""

import argparse
import dataclasses
import pathlib
import re
import sys
import tempfile
import textwrap

from usage import usage_of

HEAD = """\
import tilelang
import tilelang.language as T

@T.prim_func
def main(A: T.Tensor((65536, 64), T.float16), B: T.Tensor((65536, 64), T.float16),
         X: T.Tensor((65536, 128), T.float32), Y: T.Tensor((65536, 128), T.float32), n: T.int32):
"""
KERNEL = "with T.Kernel(1, threads=128) as b:\n    t = T.get_thread_binding()\n"
FRAGMENT = "f = T.alloc_fragment((8, 128), T.float32)\n"
SHARED = "s = T.alloc_shared((8, 128), T.float32)\n"
OPERANDS = """\
p = T.alloc_shared((64, 64), T.float16)
q = T.alloc_shared((64, 64), T.float16)
c = T.alloc_fragment((64, 64), T.float32)
T.clear(c)
"""


@dataclasses.dataclass(frozen=True)
class Kind:
    """`unit` is repeated, with {i} its number and {j} the next. `count` repeats take some tens of milliseconds."""

    count: int
    unit: str
    first: str = ""
    last: str = ""
    launches: bool = False
    entries: bool = False
    """Each repeat is a function of its own, and a variants file builds them all."""

    def source(self, count: int) -> str:
        if self.entries:
            imports, _, function = Kind(1, self.unit, self.first, self.last).source(1).partition("\n\n")
            return "\n".join([imports, *(function.replace("def main", f"def main{i}") for i in range(count))])
        units = "".join(self.unit.format(i=i, j=i + 1) + "\n" for i in range(count))
        body = self.first + units + self.last.format(i=count)
        return HEAD + textwrap.indent(body if self.launches else KERNEL + textwrap.indent(body, "    "), "    ")


KINDS = {
    "scalars": Kind(1000, "x{j} = x{i} * x{i} + {i}.5", "x0 = X[0, t]\n", "Y[0, t] = x{i}\n"),
    "rebindings": Kind(1000, "x = x * x + {i}.5", "x = X[0, t]\n", "Y[0, t] = x\n"),
    "indices": Kind(300, "k{j} = (k{i} * 3 + {i}) % 128", "k0 = t\n", "Y[0, t] = X[0, k{i}]\n"),
    "updates": Kind(500, "v = v * 0.5 + X[{i}, t]", "v = T.alloc_var(T.float32)\n", "Y[0, t] = v\n"),
    "stores": Kind(300, "Y[{i}, t] = X[{i}, t] + 1"),
    "branches": Kind(200, "if X[{i}, t] > 0:\n    Y[{i}, t] = 1"),
    "loops": Kind(100, "for k in range(n):\n    Y[{i}, t] += X[k, t]"),
    "parallel": Kind(100, "for u, w in T.Parallel(8, 128):\n    f[u, w] = f[u, w] * 0.5 + {i}",
                     FRAGMENT + "T.copy(X[0, 0], f)\n", "T.copy(f, Y[0, 0])\n"),
    "copies": Kind(50, "T.copy(X[{i} * 8, 0], s)\nT.copy(s, f)\nT.copy(f, Y[{i} * 8, 0])", SHARED + FRAGMENT),
    "reductions": Kind(30, "T.reduce_max(f, r, dim=1)\nfor u, w in T.Parallel(8, 128):\n    f[u, w] -= r[u]",
                       FRAGMENT + "r = T.alloc_fragment((8,), T.float32)\nT.copy(X[0, 0], f)\n",
                       "T.copy(f, Y[0, 0])\n"),
    "fragments": Kind(100, "f{j} = T.alloc_fragment((8, 128), T.float32)\nT.copy(f{i}, f{j})",
                      "f0 = T.alloc_fragment((8, 128), T.float32)\nT.copy(X[0, 0], f0)\n", "T.copy(f{i}, Y[0, 0])\n"),
    "shared": Kind(50, SHARED + "T.copy(X[{i} * 8, 0], s)\nY[{i}, t] = s[t % 8, 127 - t]"),
    "products": Kind(20, "T.copy(A[{i} * 64, 0], p)\nT.copy(B[{i} * 64, 0], q)\nT.gemm(p, q, c)", OPERANDS,
                     "T.copy(c, Y[0, 0])\n"),
    "pipelines": Kind(10, "for k in T.Pipelined(8, num_stages=2):\n    T.copy(A[({i} + k) * 64, 0], p)\n"
                      "    T.copy(B[k * 64, 0], q)\n    T.gemm(p, q, c)", OPERANDS, "T.copy(c, Y[0, 0])\n"),
    "rings": Kind(10, OPERANDS.partition("c = ")[0] + "for k in T.Pipelined(8, num_stages=2):\n"
                  "    T.copy(A[({i} + k) * 64, 0], p)\n    T.copy(B[k * 64, 0], q)\n    T.gemm(p, q, c)",
                  OPERANDS, "T.copy(c, Y[0, 0])\n"),
    "kernels": Kind(50, KERNEL + "    " + FRAGMENT + "    T.copy(X[{i} * 8, 0], f)\n    T.copy(f, Y[{i} * 8, 0])",
                    launches=True),
    "entries": Kind(30, "T.copy(X[0, 0], f)\nT.copy(f, Y[0, 0])", FRAGMENT, entries=True),
}  # fmt: skip


def measure(command: list[str], args: argparse.Namespace) -> tuple[float, float]:
    """The least CPU seconds and peak megabytes of some runs; infinite if it is stopped for its time."""
    runs = []
    for _ in range(args.runs):
        runs.append(run := usage_of(command, args.seconds))
        if run.status != 0 and run.seconds > args.seconds - 0.5:
            return float("inf"), run.megabytes
        if run.status != 0:
            sys.exit(f"failed: {' '.join(command)}\n{run.errors}")
    return min(run.seconds for run in runs), min(run.megabytes for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tlc", default=str(pathlib.Path(__file__).resolve().parents[2] / "build/bin/tlc"))
    parser.add_argument("-k", default="", metavar="REGEX", help="only the kinds whose name matches")
    parser.add_argument("-t", default="sm_90", metavar="TARGET", help="a GPU")
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=60, help="the most CPU time for one compilation")
    parser.add_argument("--most", type=float, default=12)
    parser.add_argument("--keep", type=pathlib.Path, metavar="DIR", help="leave the sources here")
    args = parser.parse_args()

    stage = "hip" if args.t.startswith("gfx") else "cu"
    worst = 0.0
    print(f"{'kind':12}{'repeats':>8}{'ms':>8}{'MB':>6}   ten times:{'ms':>7}{'MB':>6}   ratios")
    with tempfile.TemporaryDirectory() as scratch:
        for name, kind in KINDS.items():
            if not re.search(args.k, name):
                continue
            count, costs = max(round(kind.count * args.scale), 1), []
            for repeats in (count, 10 * count):
                path = (args.keep or pathlib.Path(scratch)) / f"{name}{repeats}.tl"
                path.write_text(kind.source(repeats))
                source = str(path)
                if kind.entries:
                    rows = "".join(f"  - {{file: {path.name}, entry: main{i}}}\n" for i in range(repeats))
                    path.with_suffix(".yaml").write_text("format: 1\nkernels:\n" + rows)
                    source = f"--config={path.with_suffix('.yaml')}"
                costs.append(measure([args.tlc, source, "-t", args.t, "-o", f"{scratch}/out.{stage}"], args))
            (time, memory), (large_time, large_memory) = costs
            worst = max(worst, large_time / time, large_memory / memory)
            print(
                f"{name:12}{count:8}{time * 1000:8.0f}{memory:6.0f}{large_time * 1000:20.0f}{large_memory:6.0f}"
                f"{large_time / time:7.1f}{large_memory / memory:5.1f}",
                flush=True,
            )
    return 0 if worst <= args.most else 1


if __name__ == "__main__":
    sys.exit(main())
