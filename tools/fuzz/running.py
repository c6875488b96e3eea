"""Products that the source leaves running, and waits for later. Off sm_90 they are plain ones."""

from collections.abc import Callable

from builder import Builder, Tile
from control import loop, scope, uniform_condition
from dtypes import ALL, DATA_BOUND, FLOAT32
from tiles import fetch, finished, load, store


def place_of_sums(b: Builder, sums: Tile, shape: tuple[int, int]) -> str:
    if sums.shape == shape:
        return sums.name
    return f"T.reshape({sums.name}, {shape})" if len(sums.shape) == 1 else b.slice_of(sums, shape).region()


def issue(b: Builder, asynchronous: bool) -> Tile:
    """All the operands are loaded first. One statement may then run several times, with nothing between."""
    m, n, k = b.pick((64, 64, 128)), b.pick((8, 16, 32, 64)), b.pick((16, 32))
    dtype, trips = ALL[b.pick(("float16", "float16", "bfloat16"))], b.pick((1, 1, 2, 3))
    count = b.pick((1, 1, 2))
    shape = b.pick(((m, n), (m, n), (m, n), (m, 2 * n), (m * n,)))
    sums = b.allocate(shape, FLOAT32, DATA_BOUND + count * trips * k * DATA_BOUND**2, "fragment")
    fetch(b, b.input_window(shape, FLOAT32), sums)
    index, lines = b.name("k"), []
    for _ in range(count):
        flips, operands = (b.chance(0.2), b.chance(0.5)), []
        for size, flip, where in zip(
            ((m, k), (k, n)), flips, (b.pick(("shared", "shared", "fragment")), "shared"), strict=True
        ):
            stacked = b.chance(0.4)
            tile = load(b, (*[trips] * stacked, *size[:: -1 if flip else 1]), dtype, where)
            tile.observed = True
            operands.append(f"{tile.name}[{index}, :, :]" if stacked else tile.name)
        name = "wgmma_gemm" if asynchronous and operands[1].startswith("s") and b.chance(0.85) else "gemm"
        policy = b.pick(("Square", "Square", "FullRow", "FullCol"))
        options = f"transpose_A={flips[0]}, transpose_B={flips[1]}, policy=T.GemmWarpPolicy.{policy}"
        options += f", clear_accum={b.pick((False, False, True, f'{index} == 0'))}"
        lines.append(f"T.{name}({', '.join(operands)}, {place_of_sums(b, sums, (m, n))}, {options})")
    with b.suite(f"for {index} in T.{b.pick(('serial', 'unroll'))}({trips})"):
        for line in lines + [f"T.wait_wgmma({b.pick((1, 2))})"] * (b.chance(0.3) and asynchronous):
            b.emit(line)
    return sums


def running_products(b: Builder, statements: Callable[[], None]) -> None:
    """The first wait may stand inside a loop or a branch, just before statements that use the sums."""
    asynchronous = b.signature.target == "sm_90" and b.active.start % 128 == 0

    def wait() -> None:
        if asynchronous:
            b.emit("T.wait_wgmma(0)")

    earlier, b.tiles = b.tiles, []
    sums = issue(b, asynchronous)
    operands, b.tiles = b.tiles, earlier
    if b.chance(0.4):
        store(b, load(b))
    if b.chance(0.7):
        with loop(b, b.pick((1, 2, 3)), b.chance(0.3)) if b.chance(0.6) else scope(b, f"if {uniform_condition(b)}"):
            wait()
            finished(b, sums)
            statements()
    wait()
    b.tiles += operands
    if sums not in b.tiles:
        finished(b, sums)
    sums.observed = False
