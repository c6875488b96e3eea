#!/usr/bin/env python3
"""Times the build of many small variants into one library, cold and then warm, on 2 threads.

It builds `count` variants ten times, and ten times as many once, midway, so that both meet the same noise.
"""

import argparse
import pathlib
import statistics
import sys
import tempfile

from usage import Usage, usage_of

ROOT = pathlib.Path(__file__).resolve().parents[2]
FACTOR = 10


def build(tlc: str, count: int) -> tuple[Usage, Usage]:
    """Cold, and then warm."""
    sizes = [1000 + 37 * number for number in range(count)]
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        kernel = f"{{file: axpy.tl, select: [N], bindings: {{N: {sizes}}}}}"
        (folder / "axpy.tl").write_text((ROOT / "samples/axpy.tl").read_text())
        (folder / "kernels.yaml").write_text(f"format: 1\ntargets: [sm_90]\nkernels:\n  - {kernel}\n")
        command = [tlc, "--config", f"{name}/kernels.yaml", "--cache-dir", f"{name}/cache", "-j2"]
        cold, warm = (usage_of([*command, "-o", f"{name}/libkernels.so"], count) for _ in range(2))
    if cold.status or warm.status:
        sys.exit(cold.errors if cold.status else warm.errors)
    return cold, warm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=400)
    parser.add_argument("--tlc", default=str(ROOT / "build/bin/tlc"))
    args = parser.parse_args()
    few = [build(args.tlc, args.count) for _ in range(FACTOR // 2)]
    many = build(args.tlc, FACTOR * args.count)
    few += [build(args.tlc, args.count) for _ in range(FACTOR - len(few))]
    for state, runs, large in zip(("cold", "warm"), zip(*few, strict=True), many, strict=True):
        times = [run.elapsed for run in runs]
        mean, megabytes = statistics.mean(times), max(run.megabytes for run in runs)
        print(
            f"{state}: {args.count} variants take {mean:.2f} s ({min(times):.2f} to {max(times):.2f}) and "
            f"{megabytes:.0f} MB; {FACTOR * args.count} take {large.elapsed:.1f} s and {large.megabytes:.0f} MB: "
            f"{large.elapsed / mean:.1f} times as long"
        )


if __name__ == "__main__":
    main()
