# Compile-time Python gives the answers that Python does: the same assertions run under both.
# RUN: %python %s
# RUN: %tlc %s --emit tile-ir | FileCheck %s
# CHECK: global float32[7]

import copy
import dataclasses
import enum
import functools
import itertools
import math
import operator
import os
from collections import namedtuple
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

try:
    import a_module_that_is_not_installed
    FOUND = True
except ImportError:
    FOUND = False

SIZE = 1
def early(size=SIZE): return size, SIZE
SIZE += 1
if SIZE > 1:
    SIZE *= 10
else:
    SIZE = -1

TABLE = {}
TABLE["a"] = 1
TABLE.update(b=2)
def register(function):
    TABLE[function.__name__] = function
    return function
@register
def twice(x): return 2 * x
for power in range(3):
    TABLE[power] = 2**power

class Mode(enum.Enum):
    FAST = enum.auto()
    SLOW = enum.auto()
    def other(self): return Mode.SLOW if self is Mode.FAST else Mode.FAST

class Level(enum.IntEnum):
    LOW = 1
    HIGH = 8

class Kind(str, enum.Enum):
    ROW = "row"

@dataclass(frozen=True)
class Tile:
    rows: int
    columns: int = 64
    @property
    def size(self): return self.rows * self.columns
    @classmethod
    def square(cls, side): return cls(side, side)
    @staticmethod
    def unit(): return 1

@dataclass
class Plan:
    tile: Optional[Tile] = None
    stages: list[int] = field(default_factory=list)
    def __post_init__(self): self.stages.append(2)

class Base:
    count = 3
    def __init__(self, x): self.x = x
    def __add__(self, other): return self.x + other
    def __len__(self): return self.count
    def __call__(self, y): return self.x * y
    def who(self): return "base"

class Left(Base):
    def who(self): return "left " + super().who()

class Right(Base):
    def who(self): return "right " + super().who()

class Both(Left, Right):
    def __init__(self): super().__init__(5)

class Point(NamedTuple):
    x: int
    y: int = 2

def raises(kind, action):
    try:
        action()
    except kind as error:
        return str(error) or True
    return False

def numbers():
    assert (-7 // 2, -7 % 2, 7 // -2, 7 % -2, 7 / 2, -7.5 // 2, -7.5 % 2) == (-4, 1, -4, -1, 3.5, -4.0, 0.5)
    assert (2**-2, -2**2, 2**3**2, 2**100 >> 98, ~5, -1 >> 70, 0x_FF & 0b1010 | 0o100 ^ 1) == (0.25, -4, 512, 4, -6, -1, 75)
    assert (round(2.5), round(3.5), round(2.675, 2), round(1250, -2), int(-2.9), int(" 12 "), int("ff", 16)) == (2, 4, 2.67, 1200, -2, 12, 255)
    assert float("-inf") < -1e308 < .5 <= 5e-1 != 1_0 and True + True == 2 and (True & False) is False
    assert ((0).bit_length(), (255).bit_length(), (-4).bit_length(), divmod(-7, 2), pow(2, 5, 7)) == (0, 8, 3, (-4, 1), 4)
    assert (math.ceil(2.1), math.log2(8), math.gcd(12, 18), math.lcm(4, 6), math.isqrt(99), math.prod([2, 3])) == (3, 3.0, 6, 12, 9, 6)
    assert (min(3, 1, 2), max([1, 5], key=lambda x: -x), min([], default=4), abs(-2.5), sum(range(5))) == (1, 1, 4, 2.5, 10)
    assert (0 or "x", 1 and 0, None or [], not []) == ("x", 0, [], True)

def strings():
    x, name = 3.14159, "it's"
    assert f"{x:.2f} {12:>4} {255:#x} {name!r} {x=:.1f} {{}} {1234567:,} {0.25:.0%} {7:0{3}d}" == "3.14   12 0xff \"it's\" x=3.1 {} 1,234,567 25% 007"
    assert "{} {1} {k:<3}|".replace("{1}", "{}").format(1, 2, k="z") == "1 2 z  |" and "%d-%s-%5.1f%%" % (1, "a", 2) == "1-a-  2.0%"
    assert str([1, "a", (2,), {3: None}, 1.0, 1e-07, True]) == "[1, 'a', (2,), {3: None}, 1.0, 1e-07, True]"
    assert "a" "b" '\x41\101\n' r"\n" == "abAA\n\\n" and "\u00e9" == "é" and """a\
b""" == "ab"
    assert " a, b ".strip().split(", ") == ["a", "b"] and "a  b".split() == ["a", "b"] and "a.b.c".rsplit(".", 1) == ["a.b", "c"]
    assert "-".join(str(i) for i in range(3)) == "0-1-2" and "12".isdigit() and not "".isdigit() and "abc"[::-1] == "cba"
    assert "float16".startswith(("int", "float")) and "AB".lower().endswith("b") and "16" in "float16" and "ab" * 2 == "abab"

def containers():
    items = [3, 1, 2]
    items += [5]
    items.insert(0, 4)
    first, *middle, last = items
    assert (first, middle, last, items[-2:], items[::2], items.pop(), items.index(1)) == (4, [3, 1, 2], 5, [2, 5], [4, 1, 5], 5, 2)
    assert sorted(["b", "ab", "c"], key=len, reverse=True) == ["ab", "b", "c"] and (1, 2) < (1, 3) and [1] != (1,)
    table = {k: v for k, v in zip("abc", range(3)) if v} | {**{"z": 9}, (1, 2): 3}
    del table["b"]
    assert list(table.items()) == [("c", 2), ("z", 9), ((1, 2), 3)] and table.get("q", 5) == 5 and {1: 2}[1.0] == 2
    assert {1, 2} | {2, 3} == {1, 2, 3} and {1, 2} - {2} == {1} and 4 in range(0, 9, 2) and len(range(9, 0, -4)) == 3
    assert [(i, j) for i in range(3) for j in range(i)] == [(1, 0), (2, 0), (2, 1)] and list(enumerate("a", 1)) == [(1, "a")]
    assert [y for x in (1, 2) if (y := x * 3) > 3] == [6] and y == 6 and next(x for x in items if x < 2) == 1
    assert list(itertools.product([1, 2], "a")) == [(1, "a"), (2, "a")] and list(itertools.accumulate([1, 2, 3])) == [1, 3, 6]
    nested = [[1]]
    copy.deepcopy(nested)[0].append(2)
    assert nested == [[1]] and any(map(bool, [0, 1])) and all([]) and list(reversed(range(2))) == [1, 0]

def functions():
    def everything(a, /, b=2, *rest, c, d=4, **more): return a, b, rest, c, d, more
    assert everything(1, *[5, 6], c=3, **{"e": 7}) == (1, 5, (6,), 3, 4, {"e": 7})
    count = 0
    def bump():
        nonlocal count
        count += 1
    def counting(n):
        yield 0
        yield from range(1, n)
    for _ in counting(3):
        bump()
    else:
        count *= 2
    while True:
        if count > 7: break
        count += 1
    assert count == 8 and functools.reduce(operator.mul, [2, 3], 4) == 24 and functools.partial(everything, 1, c=0)(9)[1] == 9
    assert [f() for f in [lambda i=i: i for i in range(2)]] == [0, 1] and os.environ.get("NO_SUCH_VARIABLE", "x") == "x"
    assert raises(LookupError, lambda: {}[1]) and raises(ZeroDivisionError, lambda: 1 // 0) and raises(TypeError, bump.__name__)
    def fails():
        try:
            raise ValueError("why")
        finally:
            bump()
    assert raises(Exception, fails) == "why" and count == 9

def modules():
    assert not FOUND and early() == (1, 20)
    assert list(TABLE) == ["a", "b", "twice", 0, 1, 2] and TABLE["twice"](4) == 8

def classes():
    assert Tile(2).size == 128 and Tile.square(3) == Tile(3, columns=3) and Tile(1).unit() == 1 and {Tile(1): 5}[Tile(1)] == 5
    assert repr(dataclasses.replace(Tile(1), rows=4)) == "Tile(rows=4, columns=64)" and Plan().stages == Plan().stages == [2]
    assert Mode.FAST.other() is Mode(2) is Mode["SLOW"] and [m.name for m in Mode] == ["FAST", "SLOW"] and Mode.FAST != 1
    assert Level.HIGH * 2 == 16 and Level.LOW < Level.HIGH and Kind.ROW == "row" and {Mode.FAST: 1}[Mode.FAST] == 1
    both = Both()
    assert both.who() == "left right base" and (both + 1, len(both), both(2)) == (6, 3, 10) and type(both) is Both
    assert isinstance(both, (int, Right)) and isinstance(True, int) and not isinstance(1.0, int | str) and type(1) is int
    assert hasattr(both, "x") and getattr(both, "y", 7) == 7 and issubclass(Both, Base)
    x, y = Point(1)
    assert (x, y, Point(y=3, x=4)[0], namedtuple("Pair", "a b")(1, 2).b) == (1, 2, 4, 2)

def patterns():
    def kind(value):
        match value:
            case 0 | None: return "nothing"
            case [a, *rest] if a > 0: return rest
            case {"k": v, **others}: return v, others
            case Tile(1, columns=c): return c
            case Mode.FAST: return "fast"
            case str() as text: return text
            case _: return -1
    cases = [None, (1, 2), [0], {"k": 1, "j": 2}, Tile(1), Tile(2), Mode.FAST, "s"]
    assert [kind(each) for each in cases] == ["nothing", [2], -1, (1, {"j": 2}), 64, -1, "fast", "s"]

def check():
    return len([each() for each in (numbers, strings, containers, functions, modules, classes, patterns)])

async def host_code(stream):
    async with stream as s, stream as (t, u):
        async for x in s: await x
    with (open("a") as f, open("b") as g,): match = lambda *, k=1j: (yield)
    print(b"\xff" @ f[1:2, ::3, ...], *g, sep="")

def program():
    import tilelang.language as T

    @T.prim_func
    def main(X: T.Tensor((check(),), T.float32)):
        with T.Kernel(1): X[0] = 1
    return main

if __name__ == "__main__":
    assert check() == 7
