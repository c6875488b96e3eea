"""Turns a seed into a program and the flags to verify it with."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import control
import conventional
import declared
import memory
import products
import running
import tiles
import updates
from builder import Builder, Signature, listed

SHARE_DECLARED = 0.04
CHOICES = {
    "band": (1, 2, 3),
    "cluster": (1, 2, 2),
    "defer-sums": (0,),
    "early-start": (0,),
    "late-waits": (0,),
    "merge": (1, 2, 4),
    "persistent": (0, 1, 1),
    "producer": (0,),
    "resident-blocks": (1, 2),
    "rotate": (0, 1, 1),
    "small-loads": (0,),
    "split-k": (1, 2, 4),
    "split-masks": (0, 1, 2),
    "staged-stores": (0,),
    "stages": (1, 2, 3, 5),
    "tcgen05": (1, 1, 1, 0),
    "tma": (0,),
    "wgmma": (0,),
}


@dataclass(frozen=True)
class Case:
    source: str
    target: str
    flags: tuple[tuple[str, str], ...]


def nested_loop(b: Builder) -> None:
    pipelined = b.chance(0.6)
    with control.loop(b, b.pick((1, 2, 3, 3, 4, 5)), pipelined):
        for _ in range(b.pick((1, 1, 2)) * pipelined):
            tiles.load(b, scope="shared")
        statements(b, b.rng.randint(1, 3))


def branch(b: Builder) -> None:
    with control.scope(b, f"if {control.uniform_condition(b)}"):
        statements(b, b.rng.randint(1, 2))
    if b.chance(0.3):
        with control.scope(b, "else"):
            statements(b, 1)


def warp_range(b: Builder) -> None:
    if len(b.active) >= 64:
        with control.some_warps(b):
            statements(b, b.rng.randint(1, 3))


def running_products(b: Builder) -> None:
    running.running_products(b, lambda: statements(b, b.rng.randint(1, 2)))


Statement = Callable[[Builder], object]
SIMPLE: dict[Statement, float] = {
    tiles.load: 2,
    tiles.load_result: 2,
    tiles.load_patches: 0.5,
    tiles.gather: 0.7,
    tiles.copy: 3,
    tiles.overwrite: 3,
    tiles.compute: 5,
    tiles.reduce: 4,
    tiles.scan: 1,
    tiles.reducer: 1,
    tiles.view: 1.2,
    tiles.histogram: 0.5,
    tiles.round_trip: 0.6,
    products.product: 3,
    control.per_thread: 1,
    control.element_update: 1,
    control.own_rows: 0.4,
    control.pinned_loop: 0.5,
    control.short_loop: 0.4,
    control.barrier: 0.3,
    control.random_numbers: 0.6,
    memory.spill: 0.6,
    memory.through_address: 0.4,
    memory.through_alias: 0.4,
    memory.relay: 0.4,
    updates.reload: 2,
    updates.scatter: 2.5,
    updates.row_sweep: 0.8,
    updates.reduce_into: 0.8,
    updates.thread_rows: 0.8,
}
COMPOUND: dict[Statement, float] = {
    nested_loop: 4.5,
    updates.global_recurrence: 0.7,
    branch: 1.5,
    warp_range: 0.8,
    control.straggling_loop: 0.8,
    products.product_loop: 2.5,
    products.attention_loop: 1.2,
    running_products: 1.5,
}


def statements(b: Builder, count: int) -> None:
    weights = SIMPLE | COMPOUND if b.depth < 3 and b.repeats <= 5 else SIMPLE
    for statement in b.rng.choices(list(weights), list(weights.values()), k=count):
        if not b.tiles and statement in SIMPLE and statement != products.product:
            tiles.load(b)
        if not b.tiles and statement == products.product:
            products.product(b)
        elif b.tiles or statement in COMPOUND:
            statement(b)


def kernel(rng: random.Random, signature: Signature) -> list[str]:
    is_conventional = rng.random() < 0.35
    b = Builder(rng, signature, is_conventional)
    tiles.load_result(b)
    if is_conventional:
        unrest = b.pick((0, 0.15, 0.3))
        form = b.pick((*[conventional.product] * 3, *[conventional.attention] * 2, conventional.backward))
        form(b, lambda: statements(b, int(b.chance(unrest))))
    else:
        statements(b, rng.randint(1, 6))
    if signature.kernels_left and b.tiles and b.chance(0.7):
        memory.spill(b)
    for tile in list(b.tiles):
        if not tile.observed or b.chance(0.1) or (tile is b.tiles[-1] and not is_conventional):
            tiles.store(b, tile)
    if b.tiles and not b.persistent and b.rarely(0.08):
        control.straggle(b, "T.thread_return()")
    signature.results += b.written
    head = ["tx = T.get_thread_binding()"] * any("tx" in line for line in b.lines) + b.head
    if len(b.grid) == 2 and not b.persistent and b.chance(0.3):
        head.append(f"T.use_swizzle({b.pick((2, 3, 8))})")
    if b.chance(0.5):
        head.append('T.annotate_pass_configs({"tl.enable_fast_math": True})')
    threads = (
        ""
        if b.threads == 128 and "tx" not in "".join(b.lines) and "T.Fragment" not in "".join(head) and b.chance(0.5)
        else f", threads={b.threads}"
    )
    grid, blocks, lines = listed(b.grid), listed([name for name, _ in b.indices]), b.lines
    if b.persistent:
        count, before, after = control.workers(b)
        grid, blocks, lines = str(count), "worker", [*before, *("    " + line for line in lines), after]
    return [f"with T.Kernel({grid}{threads}) as ({blocks},):", *("    " + line for line in head + lines or ["pass"])]


def generate(seed: int, targets: Sequence[str], share_declared: float = SHARE_DECLARED) -> Case:
    """The same for every target, except that sm_90 gets asynchronous products and the CPU no thread index."""
    rng, signature = random.Random(seed), Signature(random.Random(-seed - 1).choice(targets))
    kernels = []
    if random.Random(f"declared {seed}").random() < share_declared:
        kernels = declared.kernel(rng, signature)
    else:
        for left in reversed(range(rng.choice((1,) * 16 + (2, 2, 2, 3)))):
            signature.kernels_left = left
            kernels += kernel(rng, signature)
    body = signature.prologue + kernels
    lines = ["import tilelang", "import tilelang.language as T", ""]
    lines += [f'{name} = T.dynamic("{name}")' for name in signature.sizes]
    lines += ["@T.prim_func", "def fuzzed(", *(f"    {parameter}," for parameter in signature.parameters), "):"]
    flags = [("--input", f"{name}={value}") for name, value in (signature.sizes | signature.scalars).items()]
    flags += [
        ("--choose", f"{name}={rng.choice(values)}")
        for name, values in CHOICES.items()
        if rng.random() < (0.3 if 1 in values else 0.08)
    ]
    if rng.random() < 0.5:
        flags.append(("--sm-count", str(rng.choice((1, 2, 2, 4)))))
    if rng.random() < 0.1:
        flags.append(("--no-tf32", ""))
    case = Case("\n".join(lines + ["    " + line for line in body]) + "\n", signature.target, tuple(flags))
    if case.target == "cpu" and "T.get_thread_binding" in case.source:
        return generate(rng.getrandbits(63), ["cpu"])
    return case
