"""What a function's syntax tree says: the names that it reads, and its annotations."""

import ast
import dataclasses
import functools
import linecache
import os
import types
from collections.abc import Iterable

from ..errors import Unsupported


@dataclasses.dataclass(frozen=True)
class Source:
    path: str
    node: ast.FunctionDef | ast.Lambda
    # Names that it may take from outside. Python keeps no cell for those that only annotations use.
    reads: frozenset[str]
    annotation_reads: frozenset[str]


def _names(nodes: Iterable[ast.AST]) -> frozenset[str]:
    return frozenset(part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name))


@functools.cache
def _definitions(text: str) -> dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]]:
    found: dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef):
            found.setdefault(
                (node.name, node.decorator_list[0].lineno if node.decorator_list else node.lineno), []
            ).append(node)
        elif isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
    return found


def _choose(code: types.CodeType, nodes: list[ast.FunctionDef | ast.Lambda]) -> ast.FunctionDef | ast.Lambda:
    """Tells lambdas of one line apart by where their instructions come from."""
    if len(nodes) > 1 and hasattr(code, "co_positions"):
        spans = {(line, column, end) for line, _, column, end in code.co_positions()}
        for node in nodes:
            parts = ast.walk(node.body) if isinstance(node, ast.Lambda) else ()
            if any(
                (part.lineno, part.col_offset, part.end_col_offset) in spans
                for part in parts
                if isinstance(part, ast.expr)
            ):
                return node
    if len(nodes) != 1:
        raise Unsupported(f"tlc compiles from files, and cannot find '{code.co_name}' in {code.co_filename}")
    return nodes[0]


def source_of(function: types.FunctionType | types.MethodType) -> Source:
    # Code objects of different files, or of one line, can be equal.
    return _source_of(function.__code__, id(function.__code__))


@functools.cache
def _source_of(code: types.CodeType, _identity: int) -> Source:
    path = os.path.abspath(code.co_filename)
    text = "".join(linecache.getlines(path))
    node = _choose(code, _definitions(text).get((code.co_name, code.co_firstlineno), []))
    annotated = [part for part in ast.walk(node) if isinstance(part, ast.arg | ast.AnnAssign)]
    in_annotations = _names(part.annotation for part in annotated if part.annotation)
    in_body = _names(node.body if isinstance(node.body, list) else [node.body])
    return Source(path, node, in_body.difference(code.co_varnames, code.co_cellvars) | in_annotations, in_annotations)


def annotations_of(source: Source) -> dict[str, ast.expr]:
    """Those of the signature, and those that the body gives with no value, as in `A: T.Tensor(...)`."""
    found = {
        part.arg: part.annotation
        for part in ast.walk(source.node.args)
        if isinstance(part, ast.arg) and part.annotation
    }
    for part in ast.walk(source.node):
        if isinstance(part, ast.AnnAssign) and part.value is None and isinstance(part.target, ast.Name):
            found[part.target.id] = part.annotation
    return found


def defines_program(source: Source) -> bool:
    """Whether a `@T.prim_func` stands inside it."""
    inner = [part for part in ast.walk(source.node) if isinstance(part, ast.FunctionDef) and part is not source.node]
    return any("prim_func" in ast.unparse(decorator) for part in inner for decorator in part.decorator_list)
