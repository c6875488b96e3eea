"""The types that programs are made of, and the integers that each holds exactly."""

import struct
from dataclasses import dataclass

DATA_BOUND = 3
"""Inputs are integers of at most this size."""
MAX_BOUND = 1 << 20
"""No value is let grow past this, so that a few can be added in float32 with no rounding."""


@dataclass(frozen=True)
class DType:
    name: str
    bits: int
    exact: int
    """It holds every integer up to this size, and so any order of summation gives the same."""
    stored_as: str
    """Its name in a safetensors file."""
    codes: tuple[int, ...] = ()
    """The encodings of 0, 1, 2 and 3 in a float."""

    @property
    def is_float(self) -> bool:
        return bool(self.codes)

    @property
    def is_unsigned(self) -> bool:
        return self.name.startswith("uint")

    def __str__(self) -> str:
        return f'"{self.name}"'

    def encode(self, value: int) -> int:
        if self.name == "bool":
            return value & 1
        if self.is_float:
            return self.codes[abs(value)] | (value < 0) << self.bits - 1
        return abs(value) if self.is_unsigned else value % (1 << self.bits)

    def bound_after_cast(self, bound: int) -> int:
        """An integer stays one under any cast, though it may round, wrap or saturate."""
        if self.is_unsigned or self.name == "bool":
            return self.exact
        if bound <= self.exact:
            return bound
        if self.name == "float16" and bound > 50_000:
            return 1 << 64
        return bound + bound // 2 if self.is_float else self.exact + 1


def _ieee(letter: str, shift: int = 0) -> tuple[int, ...]:
    return tuple(int.from_bytes(struct.pack("<" + letter, value), "little") >> shift for value in range(4))


ALL = {
    dtype.name: dtype
    for dtype in [
        DType("bool", 8, 1, "BOOL"),
        DType("int4", 4, 7, "U8"),
        DType("uint4", 4, 15, "U8"),
        *(DType(f"int{bits}", bits, (1 << bits - 1) - 1, f"I{bits}") for bits in (8, 16, 32, 64)),
        *(DType(f"uint{bits}", bits, (1 << bits) - 1, f"U{bits}") for bits in (8, 16, 32, 64)),
        DType("float4_e2m1fn", 4, 4, "U8", (0, 2, 4, 5)),
        DType("float8_e4m3fn", 8, 16, "F8_E4M3", (0, 0x38, 0x40, 0x44)),
        DType("float8_e5m2", 8, 8, "F8_E5M2", _ieee("e", 8)),
        DType("float16", 16, 1 << 11, "F16", _ieee("e")),
        DType("bfloat16", 16, 1 << 8, "BF16", _ieee("f", 16)),
        DType("tfloat32", 32, 1 << 24, "F32", _ieee("f")),
        DType("float32", 32, 1 << 24, "F32", _ieee("f")),
        DType("float64", 64, 1 << 53, "F64", _ieee("d")),
    ]
}
INT32, FLOAT32 = ALL["int32"], ALL["float32"]
COMMON = [ALL[name] for name in ("float32", "float32", "float16", "float16", "bfloat16", "int32", "int8")]
ARITHMETIC = [*COMMON, *(ALL[name] for name in ("float32", "int32", "int16", "int64", "float64"))]
"""What sums and extremes are taken in."""
