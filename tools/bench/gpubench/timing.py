"""Times calls against each other. They take turns every millisecond or so, to meet the same clocks and power limit."""

import itertools
import random
import time
from collections.abc import Callable, Sequence

import torch

from .launcher import Operands
from .problem import Call

BURST_MICROSECONDS = 1000


class Burst:
    """About a millisecond of calls that rotate through the sets of operands, as one graph if allowed."""

    def __init__(self, call: Call, sets: Sequence[Operands], estimate_microseconds: float, graphs: bool) -> None:
        self.calls = len(sets) * max(1, min(round(BURST_MICROSECONDS / estimate_microseconds), 200) // len(sets))

        def run() -> None:
            for index in range(self.calls):
                call(sets[index % len(sets)])

        self.run: Callable[[], None] = run
        if graphs:
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin(capture_error_mode="relaxed")
            run()
            graph.capture_end()
            self.run = graph.replay


def microseconds_of(runs: Sequence[Callable[[], object]]) -> list[float]:
    """On a GPU all are queued before any is awaited, behind a pause that lets the host get ahead."""
    if torch.get_default_device().type != "cuda":
        stamps = [time.perf_counter()]
        for run in runs:
            run()
            stamps.append(time.perf_counter())
        return [1e6 * (end - start) for start, end in itertools.pairwise(stamps)]
    events = [torch.cuda.Event(enable_timing=True) for _ in range(len(runs) + 1)]
    torch.cuda._sleep(2_000_000)
    events[0].record()
    for run, event in zip(runs, events[1:]):
        run()
        event.record()
    torch.cuda.synchronize()
    return [1e3 * start.elapsed_time(end) for start, end in itertools.pairwise(events)]


def race(bursts: dict[str, Burst], rounds: int) -> dict[str, list[float]]:
    """Microseconds a call, for each burst in each round. A round runs them all in a fresh random order."""
    order = [name for _ in range(rounds + rounds // 4) for name in random.sample(list(bursts), len(bursts))]
    samples: dict[str, list[float]] = {name: [] for name in bursts}
    for name, microseconds in zip(order, microseconds_of([bursts[name].run for name in order])):
        samples[name].append(microseconds / bursts[name].calls)
    return {name: times[-rounds:] for name, times in samples.items()}  # the first were warm-up
