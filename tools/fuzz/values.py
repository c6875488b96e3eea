"""Scalar expressions, each with a bound on its size."""

from collections.abc import Sequence
from dataclasses import dataclass

from builder import Builder, Shape, Tile
from dtypes import DATA_BOUND, ALL, FLOAT32, INT32, MAX_BOUND, DType

NARROW = [ALL[name] for name in ("float16", "float16", "bfloat16", "int16")]


@dataclass
class Value:
    text: str
    bound: int

    def within(self, bound: int) -> "Value":
        if self.bound <= bound:
            return self
        if bound < DATA_BOUND:
            return Value(f'(T.cast({self.text}, "int32") & 1)', 1)
        return Value(f'(T.cast({self.text}, "int32") % 7 - 3)', DATA_BOUND)

    def fit_for(self, tile: Tile) -> str:
        """What may be stored in a tile that already has a bound."""
        if tile.dtype.is_unsigned:
            return f"T.abs({self.within(tile.bound).text})"
        return self.text if tile.dtype.bound_after_cast(self.bound) <= tile.bound else self.within(tile.bound).text


def index_into(b: Builder, extent: int, indices: Sequence[tuple[str, int]], plain: bool) -> str:
    """Mostly a loop index as it is; else one that shifts, strides, reverses, or is constant."""
    same = [name for name, size in indices if size == extent]
    if same and (plain or b.chance(0.7)):
        return b.pick(same)
    if not indices or b.chance(0.25):
        return b.pick((str(b.rng.randrange(extent)), f"{b.pick(b.indices)[0]} % {extent}"))
    name, size = b.pick(indices)
    forms = [f"({name} + {b.pick((1, 2, 8))}) % {extent}", f"({name} * {b.pick((2, 3))}) % {extent}"]
    forms.append(f"{name} // {-(-size // extent)}" if size > extent else f"{extent - 1} - {name}")
    if size < extent:
        forms += [name, f"{name} + {extent - size}", f"{name} * {extent // size}"]
    if b.chance(0.1) and b.tiles:
        table = b.pick(b.tiles)
        return f'T.cast({table.at([f"{name} % {size}" for size in table.shape])}, "int32") % {extent}'
    return b.pick(forms)


def element(b: Builder, tile: Tile, indices: Sequence[tuple[str, int]]) -> Value:
    if tile.shape == tuple(size for _, size in indices) and b.chance(0.8):
        return Value(tile.at([name for name, _ in indices]), tile.bound)
    return Value(
        tile.at([index_into(b, extent, indices, len(tile.shape) < len(indices)) for extent in tile.shape]), tile.bound
    )


class Expressions:
    """Over the indices of a loop. Of the tile being stored to, only the element being stored may be read."""

    def __init__(
        self, b: Builder, indices: Sequence[str], shape: Shape, target: tuple[Tile, str] | None = None
    ) -> None:
        self.b, self.indices, self.target = b, list(zip(indices, shape, strict=True)), target
        self.dtype: DType = b.pick((INT32, FLOAT32, FLOAT32, b.pick(NARROW)))
        self.limit = min(MAX_BOUND, self.dtype.exact // 2)

    def leaf(self) -> Value:
        b = self.b
        if self.target and b.chance(0.4):
            value = Value(self.target[1], self.target[0].bound)
        elif b.chance(0.15) or not b.tiles:
            name, extent = b.pick([*self.indices, *b.indices])
            value = Value(name, extent)
        elif b.chance(0.1) and self.indices:
            dtype = b.dtype()
            window = b.input_window(tuple(size for _, size in self.indices), dtype)
            value = Value(window.element([name for name, _ in self.indices]), DATA_BOUND)
        else:
            sizes = {size for _, size in self.indices}
            fitting = [tile for tile in b.tiles if set(tile.shape) <= sizes]
            tile = b.recent(fitting if fitting and b.chance(0.8) else b.tiles)
            value = element(b, tile, self.indices)
            if tile.dtype == self.dtype:
                return value.within(self.limit)
        value = value.within(self.limit)
        return Value(f"T.cast({value.text}, {self.dtype})", value.bound)

    def condition(self) -> str:
        b = self.b
        if b.chance(0.35) or not self.indices:
            return f"{self.leaf().text} {b.pick(('>', '<=', '!='))} {b.pick((0, 1))}"
        (name, size), (other, _), (index, count) = b.pick(self.indices), b.pick(self.indices), b.pick(b.indices)
        edge = b.rng.randint(0, size * count)
        return b.pick(
            (
                f"{name} < {b.rng.randint(0, size)}",
                f"({name} + {other}) % 3 == 0",
                f"{index} * {size} + {name} < {edge}",
                f"{index} * {size} + {name} >= {other} + {edge}",
            )
        )

    def value(self, depth: int = 2) -> Value:
        b = self.b
        if depth == 0 or b.chance(0.25):
            return self.leaf()
        left, right = self.value(depth - 1), self.value(depth - 1) if b.chance(0.75) else Value("2", 2)
        kind = b.pick(("+", "+", "-", "*", "T.max", "T.min", "select", "abs"))
        if kind == "*":
            right = right.within(16)
            result = Value(
                f"({left.within(self.limit // 16).text} * {right.text})",
                min(left.bound, self.limit // 16) * right.bound,
            )
        elif kind in "+-":
            result = Value(f"({left.text} {kind} {right.text})", left.bound + right.bound)
        elif kind == "abs":
            result = Value(f"T.abs({left.text})", left.bound)
        else:
            head = f"T.if_then_else({self.condition()}, " if kind == "select" else f"{kind}("
            result = Value(f"{head}{left.text}, {right.text})", max(left.bound, right.bound))
        return result.within(self.limit)
