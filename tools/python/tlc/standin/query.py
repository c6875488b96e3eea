"""Asks tlc for the value of something deferred, when host code looks into it."""

import ast
import functools
import json
from typing import Any

from .. import compiler
from ..errors import CompileError, Unsupported
from .closure import Encoder


@functools.cache
def _ask(flags: tuple[str, ...], closure: str) -> str:
    return compiler.emit("value", flags, closure)


def value_of(deferred: Any) -> Any:
    """A number, a string, or a container of them. Any other value stays inside tlc."""
    encoder = Encoder()
    closure = {"entry": encoder.encode(deferred), "objects": encoder.objects}
    try:
        answer = _ask((__file__, "-t", compiler.default_target(), *encoder.flags()), json.dumps(closure))
    except CompileError as error:
        raise Unsupported(f"tlc cannot compute '{deferred!r}' for host code: {error}") from None
    try:
        return ast.literal_eval(answer)
    except (ValueError, SyntaxError):
        raise Unsupported(f"'{deferred!r}' exists only inside tlc, so host code cannot look into it") from None
