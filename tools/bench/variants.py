#!/usr/bin/env python3
"""Times the build of many small variants into one library, cold and then warm, on 2 threads."""

import argparse
import os
import pathlib
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=400)
    parser.add_argument("tlc", nargs="?", type=pathlib.Path, default=ROOT / "build/bin/tlc")
    args = parser.parse_args()
    sizes = [1000 + 37 * number for number in range(args.count)]
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        (folder / "axpy.tl").write_text((ROOT / "samples/axpy.tl").read_text())
        kernel = f"{{file: axpy.tl, select: [N], bindings: {{N: {sizes}}}}}"
        (folder / "kernels.yaml").write_text(f"format: 1\ntargets: [sm_90]\nkernels:\n  - {kernel}\n")
        command = [args.tlc.resolve(), "--config", "kernels.yaml", "--cache-dir", "cache", "-j2", "-o", "libkernels.so"]
        for state in ("cold", "warm"):
            start = time.monotonic()
            with open(folder / "log", "w") as log:
                _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stderr=log).pid, 0)
            if status != 0:
                sys.exit((folder / "log").read_text())
            print(
                f"{args.count} variants, {state}: {time.monotonic() - start:.1f} s, with "
                f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU time and {usage.ru_maxrss // 1024} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
