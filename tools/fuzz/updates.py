"""Statements that change tiles and tensors that are already filled, which ties a loop's iterations to one another."""

import math

from builder import Builder, Shape, Tile, Window
from control import loop
from dtypes import DATA_BOUND, FLOAT32, INT32
from tiles import fetch, finished, hidden, load, small
from values import Expressions, Value


def writable(b: Builder) -> Tile:
    tile = b.pick([tile for tile in b.tiles if tile.writable and tile.bound >= DATA_BOUND] or [load(b, dtype=FLOAT32)])
    tile.observed = False
    return tile


def reload(b: Builder) -> None:
    """In a pipelined loop this is a fill whose tile is also read before it, or after the loop, or only sometimes."""
    tile = writable(b)
    fetch(b, b.input_window(tile.shape, tile.dtype), tile)


def scatter(b: Builder) -> None:
    """One loop writes a tile in some other order than its own, and perhaps a new tile too."""
    tile = writable(b)
    axes = b.rng.sample(range(len(tile.shape)), len(tile.shape)) if b.chance(0.4) else list(range(len(tile.shape)))
    shape = tuple(tile.shape[axis] for axis in axes)
    other = b.allocate(shape, b.pick((INT32, FLOAT32)), 4096) if b.chance(0.5) else None
    with hidden(b, tile), b.parallel(shape) as indices:
        names = [indices[axes.index(axis)] for axis in range(len(axes))]
        forms = [
            (name, name, name, f"{size - 1} - {name}", f"({name} + {size // 2}) % {size}", f"{name} ^ {1 - size % 2}")
            for name, size in zip(names, tile.shape, strict=True)
        ]
        place = tile.at([b.pick(choices) for choices in forms])
        expressions = Expressions(b, indices, shape, (tile, place))
        lines = [f"{place} = {expressions.value(1).fit_for(tile)}"]
        if other:
            lines.insert(b.pick((0, 1)), f"{other.at(indices)} = {expressions.value(1).fit_for(other)}")
        for line in lines:
            b.emit(line)
    if other:
        finished(b, other)


def row_sweep(b: Builder) -> None:
    """A parallel loop over one axis with a serial one over the other, in either order; each step reads the last."""
    source = b.recent(b.tiles)
    if len(source.shape) != 2 or math.prod(source.shape) > 2048:
        return
    order = b.pick((1, -1))
    rows, steps = source.shape[::order]
    tile, state = b.allocate(source.shape, INT32, DATA_BOUND), b.allocate((rows,), INT32, DATA_BOUND)
    b.emit(f"T.clear({state.name})")
    headers = [f"for i in T.Parallel({rows})", f"for j in T.serial({steps})"][:: b.pick((1, -1))]
    with b.suite(headers[0]), b.suite(headers[1]):
        term = Value(source.at(["i", "j"][::order]), 1 << 32).within(DATA_BOUND)
        b.emit(f"{state.name}[i] = ({state.name}[i] * 2 + {term.text}) % 7 - 3")
        b.emit(f"{tile.at(['i', 'j'][::order])} = {state.name}[i]")
    finished(b, state)
    finished(b, tile)


def reduce_into(b: Builder) -> None:
    """From a slice of one tile into a slice of another."""
    source = small(b, b.recent(b.tiles), 64, b.pick((INT32, FLOAT32)))
    shape = b.part(source.shape)
    if len(shape) != 2 or len(source.shape) != 2:
        return
    axis = b.pick((0, 1))
    tile = b.allocate((shape[1 - axis] + b.pick((0, 3, 8)),), source.dtype, 64 * shape[axis] + 1)
    b.emit(f"T.fill({tile.name}, 1)")
    operands = f"{b.slice_of(source, shape).region()}, {b.slice_of(tile, (shape[1 - axis],)).region()}"
    b.emit(f"T.reduce_{b.pick(('sum', 'max'))}({operands}, dim={axis}, clear={b.chance(0.5)})")
    finished(b, tile)


def chain_of(b: Builder, shape: Shape, trips: int, index: str) -> tuple[Window, Window]:
    """Two places in a block's own part of a tensor: what one iteration writes, a later one reads."""
    lag = b.pick((0, 1, 1, 2))
    name = b.tensor("O", [b.blocks, trips + lag, *shape], FLOAT32)
    box: list[tuple[str, int | None]] = [("0", size) for size in shape]
    step = index if lag else "0"
    return Window(name, [(b.block, None), (step, None), *box]), Window(
        name, [(b.block, None), (f"{step} + {lag}", None), *box]
    )


def global_recurrence(b: Builder) -> None:
    """A pipelined loop whose loads must not run ahead of its stores."""
    shape, trips = b.shape()[-2:], b.pick((2, 3, 4))
    with loop(b, trips, pipelined=True) as index:
        before, after = chain_of(b, shape, trips, index)
        tile, result = b.allocate(shape, FLOAT32, DATA_BOUND, "shared"), b.allocate(shape, FLOAT32, DATA_BOUND)
        fetch(b, before, tile)
        with b.parallel(shape) as indices:
            mirrored = tile.at([f"{size - 1} - {name}" for name, size in zip(indices, shape, strict=True)])
            b.emit(f"{result.at(indices)} = (T.cast({mirrored}, {INT32}) + {index} + 1) % 7 - 3")
        b.emit(f"T.copy({result.name}, {after.region()})")


def thread_rows(b: Builder) -> None:
    """Each thread moves a short row of a tensor through a local array, and swaps one element in by an atomic."""
    shape, dtype, local = (len(b.active), b.pick((2, 4, 8, 16, 6))), b.dtype(), b.name("l")
    place = [f"tx - {b.active.start}", "v"]
    b.emit(f"{local} = T.alloc_local(({shape[1]},), {dtype})")
    with b.suite(f"for v in T.vectorized({shape[1]})"):
        b.emit(f"{local}[v] = {b.input_window(shape, dtype).element(place)}")
    if b.chance(0.3):
        counter = b.output_window(shape[:1], INT32, 1 << 16).element(place[:1])
        b.emit(f"{local}[0] = T.atomic_add({counter}, 1, return_prev=True) % 2")
    with b.suite(f"for v in T.vectorized({shape[1]})"):
        index = b.pick(("v", "v", f"{shape[1] - 1} - v", f"(v + tx) % {shape[1]}"))
        b.emit(
            f"{b.output_window(shape, b.dtype(), dtype.bound_after_cast(DATA_BOUND)).element(place)} = {local}[{index}]"
        )
