"""Holds the printed C++ for every cast, operation and atomic, on every type, against the simulator.

    scalars.py TLC WORK_FOLDER host|device|compile TARGET [GROUP...]

`host` builds the device source for this machine, with host.h or hip.h standing in for the GPU, and runs its
threads one by one.
"""

import array
import itertools
import json
import os
import random
import re
import struct
import subprocess
import sys
from pathlib import Path

INTEGERS = {f"{sign}int{bits}": bits for bits in (4, 8, 16, 32, 64) for sign in ("", "u")}
FLOATS = {"float4_e2m1fn": 4, "float16": 16, "bfloat16": 16, "tfloat32": 32, "float32": 32, "float64": 64}
FLOATS |= {f"float8_{name}": 8 for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")}
BITS = {"bool": 8} | INTEGERS | FLOATS
THREADS, COUNT = 128, 1024


def patterns(bits, real, rng):
    """Extremes, then values on and beside the ties of every narrower type."""
    if bits <= 8:
        return [(i + i // 256 * 37) % (1 << bits) for i in range(COUNT)]
    top = 1 << bits - 1
    values = [0, 1, top, top - 1, top + 1, 2 * top - 1]
    fraction = {16: rng.choice((7, 10)), 32: 23, 64: 52}[bits]
    if real:
        values += [0x7C00, 0xFC00, 0x7F80, 0xFF80] if bits == 16 else [top - (1 << fraction), 2 * top - (1 << fraction)]
    while len(values) < COUNT:
        width = fraction if real else rng.randint(2, bits)
        kept = min(width, rng.choice((1, 2, 3, 4, 8, 9, 11, 12, 25, 64)))
        value = rng.getrandbits(kept) << width - kept
        if real and bits > 16:
            exponent = rng.choice((rng.randint(-26, 17), rng.randint(-3, 9), rng.randint(-127, 127), 31, 63, -127))
            value |= exponent + (127 if bits == 32 else 1023) << fraction
        elif real:
            value |= rng.getrandbits(bits - fraction) << fraction
        values.append(
            (value + rng.choice((-1, 0, 0, 1)) ^ rng.choice((0, top, 2 * top - 1 if not real else 0))) % (2 * top)
        )
    return values


class Program:
    """One row of the output for each case."""

    def __init__(self):
        self.lines, self.cases, self.tensors, self.tiles = [], [], [], []
        for row, (dtype, bits) in enumerate(BITS.items()):
            for name, step in zip("abc", (1, 7, 13), strict=True):
                raw = f"uint{bits}(X[{row * COUNT} + (i * {step} + i // 64 * {step - 1}) % {COUNT}])"
                self.lines.append(f"{name}_{dtype}: {dtype} = bitcast({dtype}, {raw})")

    def case(self, text, dtype, tolerance=0.0):
        name = f"r{len(self.cases)}"
        self.lines.append(f"{name}: {dtype} = {text}")
        wide = f"float64({name})" if tolerance else name
        bits = 64 if tolerance else BITS[dtype]
        value = f"uint64(bitcast(uint{bits}, {wide}))"
        if dtype in FLOATS:
            value = f"select(isnan({name}), {2**64 - 1}, {value})"
        self.lines.append(f"Y[{len(self.cases) * COUNT} + i] = {value}")
        self.cases.append((text, tolerance))

    def text(self):
        head = ['program name="scalars", level=thread:', f"  param X: global uint64[{len(BITS) * COUNT}]"]
        head += [f"  param Y: global uint64[{len(self.cases) * COUNT}]"]
        head += [f"  param {name}: global {dtype}[{COUNT}]" for name, dtype in self.tensors]
        head += [f"  kernel blocks=[bx: int32], grid=[{COUNT // THREADS}], thread=tx: int32, shared_bytes=32768:"]
        body = [*self.tiles, f"i: int32 = bx * {THREADS} + tx", *self.lines]
        return "\n".join(head + ["    " + line for line in body]) + "\n"


def casts(program):
    for source, result in itertools.permutations(BITS, 2):
        program.case(f"{result}(a_{source})", result)


def operations(program):
    def each(names, dtype, arity, result=None, tolerance=0.0, extra=""):
        for name in names.split():
            operands = ", ".join(f"{operand}_{dtype}" for operand in "abc"[:arity])
            program.case(f"{name}({operands}{extra})", result or dtype, tolerance)

    for dtype in BITS:
        each("eq ne lt le", dtype, 2, "bool")
        each("add sub mul min max", dtype, 2)
        each("neg abs", dtype, 1)
    for dtype in INTEGERS:
        each("floordiv floormod truncdiv truncmod shl shr bitand bitor bitxor", dtype, 2)
        each("bitnot popcount clz", dtype, 1)
        for text in (
            "a // 3",
            "a % 3",
            "truncdiv(a, 3)",
            "truncmod(a, 0)",
            "a << 3",
            "a >> 3",
            "(a + b) * b - (a - 1)",
        ):
            program.case(re.sub(r"\b[ab]\b", rf"\g<0>_{dtype}", text), dtype)
    for dtype in ("float8_e4m3fn", "float16", "bfloat16", "float32", "float64"):
        each("div min_nan max_nan", dtype, 2)
        each("sqrt floor ceil trunc round_even round_away", dtype, 1)
        each("isnan isinf isfinite", dtype, 1, "bool")
        program.case(f"copysign(a_{dtype}, max(b_{dtype}, -1.0))", dtype)
        for rounding in ("nearest", "zero", "up", "down") if BITS[dtype] >= 32 else ("nearest",):
            each("exact_add exact_sub exact_mul exact_div", dtype, 2, extra=f", {rounding}")
            each("exact_sqrt", dtype, 1, extra=f", {rounding}")
            each("fma", dtype, 3, extra=f", {rounding}")
    shared = ["exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos", "tan", "tanh", "rsqrt"]
    for dtype, tolerance in (("float32", 2e-6), ("float64", 1e-14)):
        x = f"{dtype}(i + 1) / 1100.0"
        for name in [*shared, *["expm1", "log1p", "asin", "acos", "atan", "sinh", "cosh", "asinh", "atanh", "erf"]]:
            program.case(f"{name}({x})", dtype, tolerance)
        program.case(f"acosh({dtype}(i + 2))", dtype, tolerance)
        for name in ("pow", "fmod", "atan2", "hypot"):
            program.case(f"{name}({x}, 0.25)", dtype, tolerance)
        for name in [*shared, "rcp", "sqrt"]:
            program.case(f"fast_{name}({x})", dtype, 1e-3)


def atomics(program):
    """Neighbouring threads update neighbouring elements, and so contend for the words of narrow types."""
    orders = itertools.cycle(("relaxed", "acquire", "release", "acq_rel", "seq_cst", "relaxed", "relaxed"))
    for row, dtype in enumerate(BITS):
        program.tensors.append((f"G_{dtype}", dtype))
        program.tiles.append(f"tile S_{dtype}: shared {dtype}[{THREADS}], offset={row * 8 * THREADS}")
        ops = ["add", "min", "max", "exchange", "store"] + ([] if dtype in FLOATS else ["and", "or", "xor"])
        for place in (f"G_{dtype}[i]", f"S_{dtype}[tx]"):
            program.lines.append(f"{place} = {dtype}(i % 11 - 5)")
            for step, op in enumerate(ops):
                name = f"old_{place[:-3].rstrip('[')}_{op}"
                value = f"{dtype}((i * {2 * step + 3}) % 13 - 4)"
                access = f"atomic op={op}, place=&{place}, value={value}, order={next(orders)}"
                if op == "store" or (row + step + len(place)) % 2:
                    program.lines.append(access)
                    access = f"atomic op=load, place=&{place}, order={next(orders)}"
                program.lines.append(f"{access}, result={name}: {dtype}")
                program.case(name, dtype)


def host_statement(match):
    """What one `asm` statement does, in terms of host.h."""
    words = match[1].removesuffix(" mov.b16 %0, t; }").split("; ")[-1].split()[0].split(".")
    if words[0] in ("ld", "st"):
        return "r = *place;" if words[0] == "ld" else "*place = value;"
    if words[0] in ("atom", "red"):
        return "r = " * (words[0] == "atom") + f"update_{words[4]}(place, {'expected, ' * (words[4] == 'cas')}value);"
    return f"r = {'_'.join(words[:2])}<decltype(r)>(a{', b' * ('%2' in match[1])});"


def run_on_host(tlc, target, path, program, inputs):
    stage, header = ("hip", "hip.h") if target.startswith("gfx") else ("cu", "host.h")
    source = subprocess.check_output([*tlc, path, "-t", target, "--emit", stage], text=True)
    source = source[source.index("#ifndef TLC_DEVICE") : source.index("\n}\n", source.index("scalars_kernel(")) + 3]
    source = re.sub(r'asm(?: volatile)?\("(.*?)"\s+:.*?\);', host_statement, source, flags=re.S)
    tensors = "".join(f", Scratch{{new char[{8 * COUNT}]}}" for _ in program.tensors)
    path.with_suffix(".cpp").write_text(
        f"""#include "{header}"\n{source}
        int main() {{
          static u64 x[{len(inputs)}], y[{len(program.cases) * COUNT}];
          if (fread(x, sizeof x, 1, stdin) != 1) return 1;
          for (int i = 0; i < {COUNT}; ++i) {{
            blockIdx.x = i / {THREADS}, threadIdx.x = i % {THREADS};
            scalars_kernel(x, y{tensors});
          }}
          return fwrite(y, sizeof y, 1, stdout) != 1;
        }}"""
    )
    flags = ["-std=c++17", "-w", "-fwrapv", "-ffp-contract=off", "-I", Path(__file__).parent]
    subprocess.check_call([os.environ.get("CXX", "c++"), *flags, path.with_suffix(".cpp"), "-o", path.with_suffix("")])
    return subprocess.check_output([path.with_suffix("")], input=inputs.tobytes())


def run_with_tlc(tlc, target, path, where, inputs):
    given, saved = path.with_suffix(".in.safetensors"), path.with_suffix(".out.safetensors")
    header = json.dumps({"X": {"dtype": "U64", "shape": [len(inputs)], "data_offsets": [0, 8 * len(inputs)]}}).encode()
    given.write_bytes(struct.pack("<Q", len(header)) + header + inputs.tobytes())
    subprocess.check_call([*tlc, path, "-t", target, "--run", "--on", where, "--input", given, "--save", saved])
    data = saved.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    first, last = json.loads(data[8:start])["Y"]["data_offsets"]
    return data[start + first : start + last]


def compare(program, expected, actual):
    failures = 0
    for row, (text, tolerance) in enumerate(program.cases):
        want, got = (
            array.array("d" if tolerance else "Q", data[row * 8 * COUNT : (row + 1) * 8 * COUNT])
            for data in (expected, actual)
        )
        wrong = [i for i in range(COUNT) if not abs(want[i] - got[i]) <= tolerance * max(abs(want[i]), 1)]
        if wrong:
            failures += 1
            print(f"{text}: {len(wrong)} differ; in thread {wrong[0]}, {got[wrong[0]]} is not {want[wrong[0]]}")
    return failures


def main(tlc, folder, where, target, *groups):
    rng = random.Random(1)
    inputs = array.array("Q", [x for dtype, bits in BITS.items() for x in patterns(bits, dtype in FLOATS, rng)])
    Path(folder).mkdir(parents=True, exist_ok=True)
    command = [tlc, "--passes", "none"]
    failures = 0
    for group in (casts, operations, atomics):
        if groups and group.__name__ not in groups:
            continue
        program = Program()
        group(program)
        path = Path(folder).resolve() / f"{group.__name__}.tlir"
        path.write_text(program.text())
        if where == "compile":
            image = path.with_suffix(".hsaco" if target.startswith("gfx") else ".cubin")
            subprocess.check_call([*command, path, "-t", target, "-o", image])
            continue
        if where == "host":
            actual = run_on_host(command, target, path, program, inputs)
        else:
            actual = run_with_tlc(command, target, path, where, inputs)
        wrong = compare(program, run_with_tlc(command, target, path, "simulator", inputs), actual)
        print(f"{group.__name__}: {len(program.cases) - wrong} of {len(program.cases)} cases agree")
        failures += wrong
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
