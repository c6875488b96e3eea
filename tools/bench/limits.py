#!/usr/bin/env python3
"""Gives tlc inputs that pass its documented limits, and shows the CPU time and peak memory of each refusal.

It fails unless each is refused, by an error that speaks of a limit, within the time and 1 GB.
"""

import argparse
import pathlib
import re
import sys
import tempfile
import textwrap

from usage import usage_of


def kernel(body: str, before: str = "", host: str = "") -> str:
    return (
        f"import tilelang.language as T\n{before}\n"
        "@T.prim_func\ndef main(X: T.Tensor((64, 128), T.float32), n: T.int32):\n"
        f"{textwrap.indent(host, '    ')}\n    with T.Kernel(1) as b:\n{textwrap.indent(body, ' ' * 8)}\n"
    )


def python(body: str) -> str:
    return kernel("X[0, 0] = work()", f"def work():\n{textwrap.indent(body, '    ')}\n    return 1")


def forever(step: str, first: str = "") -> str:
    return python(f"{first}\nwhile True:\n{textwrap.indent(step, '    ')}")


def variants(bindings: str, top: str = "") -> str:
    return f"format: 1\n{top}kernels:\n  - {{file: k.tl, bindings: {{{bindings}}}}}\n"


MANY = "for _ in [0] * 1000:\n    for _ in [0] * 1000:\n        "
IR = "program:\n  param X: global int32[4]\n  kernel blocks=[b: int32], grid=[1], thread=t: int32:\n"
ALIASES = "[&v {}" + ", *v" * 999 + "]"
SOURCES = {
    "file size": "x = 1\n" * 700_000,
    "brackets": "x = " + "(" * 1_000_000,
    "blocks": "".join(" " * depth + "if 1:\n" for depth in range(2000)),
    "prefixes": "x = " + "-" * 1_000_000 + "1",
    "lambdas": "x = " + "lambda: " * 400_000 + "1",
    "format strings": "x = " + "f'{" * 100_000 + "1" + "}'" * 100_000,
    "operators": "x = 1" + "+1" * 2_000_000,
    "attributes": "x = a" + ".b" * 2_000_000,
    "elif": "if a: pass\n" + "elif a: pass\n" * 300_000,
    "recursion": python("work()"),
    "deep evaluation": python("return " + "-" * 90 + "work()"),
    "steps": forever("pass"),
    "steps of calls": forever("f(1, y=2)", "def f(x, y): return x"),
    "steps of exceptions": forever("try: {}[1]\nexcept KeyError: pass"),
    "steps of misspellings": forever("try: T.alloc_shard\nexcept Exception: pass"),
    "steps of objects": forever("A().x = 1", "class A: pass"),
    "steps of imports": forever("import missing.module"),
    "steps of searches": forever("-1 in items", "items = [0] * 1000000"),
    "steps of sorts": forever("sorted(items)", "items = list(range(100000))"),
    "steps of insertions": forever("items.insert(0, 1)", "items = []"),
    "steps of removals": forever("items.append(items.pop(0))", "items = [0] * 1000000"),
    "steps of deletions": forever("del d[0]\nd[0] = 0", "d = {i: i for i in range(100000)}"),
    "steps of iterators": forever("next(items, 0)", "items = iter([0] * 1000000)"),
    "steps of keys": forever("d[(len(d), 0.5)] = 0", "d = {}"),
    "steps of text": forever("'b' in text", "text = 'a' * 50000000"),
    "steps of comparisons": forever("a == b", "a, b = 'a' * 50000000, 'a' * 50000000"),
    "steps of remarks": forever("i += 1\nprint(i)", "i = 0"),
    "shared structure": python("a = b = ()\nfor _ in range(99): a, b = (a, a), (b, b)\na == b"),
    "printed structure": python("a = ()\nfor _ in range(99): a = (a, a)\nstr(a)"),
    "hashed structure": python("a = ()\nfor _ in range(99): a = (a, a)\n{a: 1}"),
    "memory of a list": python("[0] * 10**12"),
    "memory of text": forever("text += text", "text = 'a'"),
    "memory of a range": python("list(range(10**12))"),
    "memory of a format": python("f'{1:1000000000000}'"),
    "memory of closures": forever("kept.append(lambda: 1)", "kept = []"),
    "memory of a product": python("import itertools\nlist(itertools.product(range(1000), repeat=4))"),
    "statements": kernel(MANY + "X[0, 0] = 1"),
    "statements with values": kernel("x = X[0, 0]\n" + MANY + "x = x * x + 1"),
    "statements with indices": kernel("k = n\n" + MANY + "k = (k * 3 + 1) % 64\n        X[k, 0] = 1"),
    "statements of loops": kernel(MANY + "for i in T.Parallel(64): X[i, 0] = 1"),
    "statements of copies": kernel("s = T.alloc_shared((8, 8), T.float32)\n" + MANY + "T.copy(X[n, 0], s)"),
    "statements of warnings": kernel(MANY + "x = 0\n        if n > 0: x = 1\n        X[0, 0] = x"),
    "tiles": kernel(MANY + "T.alloc_shared((8, 8), T.float32)"),
    "launches": kernel("pass", host=MANY + "with T.Kernel(1): pass"),
    "requirements": kernel("pass", host="for i in list(range(1000000)): assert n != i"),
    "expression on the host": kernel("pass", host="m = n\nfor _ in [0] * 99: m = m * m"),
    "tile": kernel("T.alloc_fragment((4097, 4096), T.float32)"),
    "tensor": kernel("pass", host="T.alloc_global((2**30, 2**30), T.float32)"),
}
CASES = {
    **{name: (".tl", text) for name, text in SOURCES.items()},
    "IR brackets": (".tlir", IR + "    X[0] = " + "(" * 1_000_000),
    "IR operators": (".tlir", IR + "    X[0] = t" + " + t" * 1_000_000),
    "IR blocks": (".tlir", IR + "".join(" " * depth + "    if t < 1:\n" for depth in range(2000))),
    "variants": (".yaml", variants(", ".join(f"{name}: [1, 2, 3]" for name in "abcdefghijklmnop"))),
    "repeated variants": (".yaml", f"format: 1\nkernels: [&k {{file: k.tl, variants: {ALIASES}}}{', *k' * 999}]"),
    "YAML brackets": (".yaml", variants("a: " + "[" * 100_000 + "]" * 100_000)),
    "YAML size": (".yaml", variants("a: [" + "1," * 4_200_000 + "1]")),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tlc", default=str(pathlib.Path(__file__).resolve().parents[2] / "build/bin/tlc"))
    parser.add_argument("-k", default="", metavar="REGEX", help="only the cases whose name matches")
    parser.add_argument("--seconds", type=int, default=2)
    args = parser.parse_args()

    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        pathlib.Path(scratch, "k.tl").touch()
        for name, (suffix, text) in CASES.items():
            if not re.search(args.k, name):
                continue
            path = pathlib.Path(scratch, "case" + suffix)
            path.write_text(text)
            command = [args.tlc, f"--config={path}" if suffix == ".yaml" else str(path), "-tsm_90", "--emit=header"]
            run = usage_of(command, 2 * args.seconds)
            error = "".join(re.findall(r"error: (.*)", run.errors)[:1])
            good = run.status == 1 and "limit" in error and run.seconds <= args.seconds and run.megabytes <= 1024
            failures += not good
            verdict = "" if good else "FAILED"
            print(f"{verdict:7}{name:24}{run.seconds:6.2f} s{run.megabytes:6.0f} MB  {error[:90]}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
