"""A kernel with a declared schedule: a sound one, or one with a slip in it. Either way the result must not change."""

import random
from dataclasses import dataclass, field

from builder import Signature

ROWS = 128
SCOPES = ("T.WSScope.ROOT", '"waves"', '"steps"')


@dataclass
class Operation:
    name: str
    level: int
    """How many loops are around it."""
    text: str
    tiles: list[str]
    role: str
    guard: str = ""


@dataclass
class Turn:
    action: str
    pipeline: str
    stage: int = 0

    def __repr__(self) -> str:
        return f"T.WSSync.{self.action}({self.pipeline!r}, stage={self.stage})"


@dataclass
class Flow:
    """The operations before the inner loop, in it and after it, in order."""

    rng: random.Random
    roles: list[str]
    head: list[str] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)

    def tile(self, name: str, scope: str, shape: tuple[int, int], dtype: str) -> str:
        self.head.append(f"{name} = T.alloc_{scope}({shape}, {dtype!r})")
        return name

    def add(self, level: int, text: str, tiles: list[str], role: str | None = None) -> None:
        # The first iteration runs everything, so that nothing is read before it is set.
        guards = ("k != 1", "k % 2 == 0", "k == 0 or G[k] > 0") if level == 2 else ("w == 0",)
        guard = self.rng.choice(guards) if self.rng.random() < 0.06 else ""
        name = f"op{len(self.operations)}"
        self.operations.append(Operation(name, level, text, tiles, role or self.rng.choice(self.roles), guard))


def product_flow(flow: Flow, width: int, depth: int, in_tensor_memory: bool) -> None:
    rng, worker = flow.rng, flow.roles[0]
    a, b = flow.tile("a", "shared", (ROWS, depth), "float16"), flow.tile("b", "shared", (width, depth), "float16")
    sums = flow.tile("sums", "tmem" if in_tensor_memory else "fragment", (ROWS, width), "float32")
    multiplier = rng.choice(flow.roles) if in_tensor_memory else worker
    clears = in_tensor_memory or rng.random() < 0.5
    if not clears:
        flow.add(1, "T.clear(sums)", [sums], worker)
    if rng.random() < 0.4:
        flow.add(1, "T.copy(B[0, 0], b)", [b])
    else:
        flow.add(2, f"T.copy(B[0, k * {depth}], b)", [b])
    flow.add(2, f"T.copy(A[tile * {ROWS}, k * {depth}], a)", [a])
    if rng.random() < 0.3:
        term = rng.choice(("1", "k", "k", "T.get_thread_binding() % 2"))
        flow.tile("moved", "shared", (ROWS, depth), "float16")
        loop = f"for i, j in T.Parallel({ROWS}, {depth}): moved[i, j] = a[{ROWS - 1} - i, j] + {term}"
        flow.add(2, loop, [a, "moved"], worker if "thread" in term else None)
        a = "moved"
    flow.add(2, f"T.gemm({a}, b, sums, transpose_B=True, clear_accum={clears} and k == 0)", [a, b, sums], multiplier)
    if rng.random() < 0.5:
        flow.tile("side", "shared", (8, depth), "float16")
        flow.add(2, f"T.copy(A[tile * 8, k * {depth}], side)", ["side"])
        flow.add(2, "T.copy(side, P[tile, k, :, :])", ["side"])
    if rng.random() < 0.5:
        flow.add(1, f"T.copy(sums, O[tile * {ROWS}, 0])", [sums], worker)
    else:
        flow.tile("out", "shared", (ROWS, width), "float32")
        flow.add(1, "T.copy(sums, out)", [sums, "out"], worker)
        flow.add(1, f"T.copy(out, O[tile * {ROWS}, 0])", ["out"])


Lists = list[dict[str, list[str | Turn]]]


def lists_of(flow: Flow) -> tuple[Lists, dict[str, list[str]]]:
    """Each role's steps for each scope, with turns around the uses of each tile that two roles share."""
    lists: Lists = [{role: ["waves"] * (level == 0) for role in flow.roles} for level in range(3)]
    for operation in flow.operations:
        if operation.level == 2 and "steps" not in lists[1][operation.role]:
            lists[1][operation.role].append("steps")
        lists[operation.level][operation.role].append(operation.name)
    pipelines: dict[str, list[str]] = {}
    for tile in dict.fromkeys(tile for operation in flow.operations for tile in operation.tiles):
        users = [operation for operation in flow.operations if tile in operation.tiles]
        sides = list(dict.fromkeys(user.role for user in users))
        if len(sides) != 2:
            continue
        pipelines[tile] = [tile]
        level = min(user.level for user in users)
        actions = (("producer_acquire", "producer_commit"), ("consumer_wait", "consumer_release"))
        for role, (opening, closing) in zip(sides, actions, strict=True):
            steps = lists[level][role]
            places = [steps.index(user.name if user.level == level else "steps") for user in users if user.role == role]
            steps.insert(max(places) + 1, Turn(closing, tile))
            steps.insert(min(places), Turn(opening, tile))
    return lists, pipelines


def pipelines_in(steps: list[str | Turn]) -> list[str]:
    return list(dict.fromkeys(step.pipeline for step in steps if isinstance(step, Turn)))


def disturb(rng: random.Random, lists: Lists) -> None:
    """Delays some of a role's turns, which may be sound, or makes a slip."""
    kind, every = rng.random(), [steps for scope in lists[1:] for steps in scope.values() if steps]
    steps = rng.choices(every, [1 + (kind < 0.6) * 20 * (len(pipelines_in(steps)) > 1) for steps in every])[0]
    at = rng.randrange(len(steps))
    if kind < 0.6:
        late = pipelines_in(steps[at:])[rng.randrange(2) :]
        lag = rng.choice((1, 1, 2))
        for step in steps:
            if isinstance(step, Turn) and step.pipeline in late:
                step.stage += lag
    elif kind < 0.9:
        steps.insert(rng.randrange(len(steps)), steps.pop(at))
    elif kind < 0.95:
        del steps[at]
    else:
        rng.choice(list(rng.choice(lists).values())).append(steps[at])


def body_of(flow: Flow, loop: list[str], steps: str) -> list[str]:
    lines = ["    " + line for line in loop]
    for before, operation in zip([None, *flow.operations], flow.operations, strict=False):
        if operation.level == 2 and (before is None or before.level == 1):
            lines.append(f'        for k in T.serial({steps}, annotations={{T.WSID: "steps"}}):')
        nest = [f"if {operation.guard}:"] * bool(operation.guard) + [f'with T.ws_op("{operation.name}"):']
        lines += ["    " * (operation.level + 1 + inner) + line for inner, line in enumerate([*nest, operation.text])]
    return lines


def kernel(rng: random.Random, signature: Signature) -> list[str]:
    width, depth, steps = rng.choice((16, 32, 64)), rng.choice((16, 32, 64)), rng.choice((1, 2, 3, 5, 7))
    tiles, blocks = rng.randint(1, 5), rng.randint(1, 2)
    length = steps * depth - rng.choice((0, 0, 0, 8, 3))
    signature.parameters += [
        f'A: T.Tensor(({tiles * ROWS - rng.choice((0, 0, 5))}, {length}), "float16")',
        f'B: T.Tensor(({width}, {length}), "float16")',
        f'G: T.Tensor(({steps},), "int32")',
        f'O: T.Tensor(({tiles * ROWS}, {width}), "float32")',
        f'P: T.Tensor(({tiles}, {steps}, 8, {depth}), "float16")',
    ]
    sizes = [4, *(rng.choice((1, 1, 2, 4)) for _ in range(rng.randint(1, 3)))]
    flow = Flow(rng, [f"role{index}" for index in range(len(sizes))])
    product_flow(flow, width, depth, signature.target in ("sm_100", "sm_103", "sm_110") and rng.random() < 0.8)
    lists, pipelines = lists_of(flow)
    for _ in range(rng.choice((0, 1, 1, 1, 2))):
        disturb(rng, lists)

    roles, warp, moves = [], 0, rng.random() < 0.5
    for role, size in rng.sample(list(zip(flow.roles, sizes, strict=True)), len(sizes)):
        warp += -warp % size
        registers = (rng.choice((200, 232)) if role == flow.roles[0] else rng.choice((40, 56, 72))) * moves
        roles.append(f"T.WSRole({role!r}, warps_lo={warp}, warps_hi={warp + size}, max_nreg={registers})")
        warp += size
    parts = (
        roles,
        [f"T.WSPipeline({name!r}, [{', '.join(held)}], {rng.randint(1, 3)})" for name, held in pipelines.items()],
        [f"T.WSScope({name}, {bodies})" for name, bodies in zip(SCOPES, lists, strict=True)],
    )
    schedule = f"T.WSSchedule({warp + -warp % 4}, " + ", ".join(f"[{', '.join(part)}]" for part in parts) + ")"
    flow.head.append(f"T.annotate_ws_schedule({schedule})")

    waves = f"T.ceildiv({tiles} - bx, {blocks})"
    if rng.random() < 0.5:
        loop = [f'for w in T.serial({waves}, annotations={{T.WSID: "waves"}}):', f"    tile = w * {blocks} + bx"]
        lines = body_of(flow, loop, str(steps))
    else:
        flow.head.append("wave = T.alloc_var(T.int32)")
        loop = [f"while wave < {waves}:", "    w = wave + 0", f"    tile = w * {blocks} + bx", "    wave += 1"]
        lines = ['    with T.ws_op("waves"):', *("    " + line for line in body_of(flow, loop, str(steps)))]
    return [f"with T.Kernel({blocks}, threads=128) as bx:", *("    " + line for line in flow.head), *lines]
