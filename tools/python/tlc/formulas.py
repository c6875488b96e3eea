"""The manifest gives each extent and stride as a number, or as a formula in the function's sizes and scalars."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

Formula = int | str


def _truncdiv(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_OPERATORS: dict[type, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {"min": min, "max": max, "abs": abs, "int32": int, "int64": int}
_FUNCTIONS |= {"floordiv": operator.floordiv, "floormod": operator.mod, "truncdiv": _truncdiv}
_FUNCTIONS |= {"truncmod": lambda a, b: a - _truncdiv(a, b) * b}


def names_in(formula: Formula) -> set[str]:
    nodes = list(ast.walk(ast.parse(str(formula), mode="eval")))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}


def evaluate(formula: Formula, values: Mapping[str, Any]) -> int:
    def value_of(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name) if name in values:
                return int(values[name])
            case ast.Name(name):
                raise TypeError(f"no argument gives the size '{name}'; pass it as a keyword")
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value_of(left), value_of(right))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value_of(operand))
            case ast.Call(ast.Name(name), args) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(value_of, args))
        raise ValueError(f"cannot evaluate the size '{formula}'")

    return formula if isinstance(formula, int) else value_of(ast.parse(formula, mode="eval").body)


def solve(equations: list[tuple[Formula, int]], values: dict[str, Any]) -> None:
    """Adds the sizes that stand alone, and then those in formulas such as `2 * n + 1`. The caller checks the result."""
    for formula, value in equations:
        if isinstance(formula, str) and formula.isidentifier():
            values.setdefault(formula, value)
    for formula, value in equations:
        if len(unknown := names_in(formula) - values.keys()) == 1:
            (name,) = unknown
            first, second = (evaluate(formula, values | {name: guess}) for guess in (1, 2))
            if first != second:
                values[name] = (value - first) // (second - first) + 1
