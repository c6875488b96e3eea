"""What is left of a call once its arguments have passed the checks, as one straight run of Python."""

import dataclasses
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

WORKSPACE_ALIGNMENT = 256


@dataclasses.dataclass
class Argument:
    """Of a C function: an input, an array that is made for each call, or a number."""

    # How to get the C value from the input or the array.
    address: Callable[[Any], Any] | None = None
    position: int | None = None
    make: Callable[[], Any] | None = None
    number: int = 0


@dataclasses.dataclass
class Plan:
    """All that follows from the inputs' shapes, strides, types and devices."""

    # In the C function's order, without the stream.
    arguments: list[Argument]
    # Places among those.
    results: list[int]
    gpu: int | None


def aligned(address: Callable[[Any], int]) -> Callable[[Any], int]:
    return lambda workspace: -(-address(workspace) // WORKSPACE_ALIGNMENT) * WORKSPACE_ALIGNMENT


def launcher(plan: Plan, function: Callable[..., int], fail: Callable[[int], None]) -> Callable[[Any], Any]:
    """Takes the inputs, and gives the results. Loops over the plan would cost about as much as the launch itself."""
    scope: dict[str, Any] = {"function": function, "fail": fail}
    lines, values, stream = [], [], "None"
    if plan.gpu is not None:
        torch = sys.modules["torch"]
        scope |= {"current": torch._C._cuda_getDevice, "stream": torch._C._cuda_getCurrentRawStream, "cuda": torch.cuda}
        lines += [f"if current() != {plan.gpu}:", f"    with cuda.device({plan.gpu}): return launch(inputs)"]
        stream = f"stream({plan.gpu})"
    sources = [f"made{n}" if each.make else f"inputs[{each.position}]" for n, each in enumerate(plan.arguments)]
    for place, argument in enumerate(plan.arguments):
        scope |= {f"address{place}": argument.address, f"make{place}": argument.make, f"number{place}": argument.number}
        if argument.make:
            lines.append(f"made{place} = make{place}()")
        values.append(f"address{place}({sources[place]})" if argument.address else f"number{place}")
    lines.append(f"if status := function({', '.join([*values, stream])}): fail(status)")
    lines.append(f"return {', '.join(sources[place] for place in plan.results)}")
    exec(_compiled("\n    ".join(["def launch(inputs):", *lines])), scope)
    return scope["launch"]  # type: ignore[no-any-return]


@functools.cache
def _compiled(text: str) -> types.CodeType:
    """Plans that differ only in sizes share their text."""
    return compile(text, "<tlc launch>", "exec")
