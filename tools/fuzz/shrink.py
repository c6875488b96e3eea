"""Makes a failing case smaller, for as long as it fails in the same way."""

import ast
import copy
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from generate import Case


def names_in(*nodes: ast.AST) -> list[str]:
    return [node.id for root in nodes for node in ast.walk(root) if isinstance(node, ast.Name)]


def blocks_of(root: ast.AST) -> list[list[ast.stmt]]:
    fields = (getattr(node, name, None) for node in ast.walk(root) for name in ("body", "orelse"))
    return [block for block in fields if isinstance(block, list) and block]


def tidied(case: Case, function: ast.FunctionDef) -> Case:
    """Drops the allocations, parameters and sizes that nothing uses any more."""
    used = names_in(*function.body)
    for block in blocks_of(function):
        unused = [
            s
            for s in block
            if isinstance(s, ast.Assign) and isinstance(s.targets[0], ast.Name) and used.count(s.targets[0].id) == 1
        ]
        block[:] = [s for s in block if s not in unused and not isinstance(s, ast.Pass)] or [ast.Pass()]
    function.args.args = [parameter for parameter in function.args.args if parameter.arg in used]
    names = set(names_in(function))
    sizes = [line for line in case.source.splitlines() if "T.dynamic" in line and line.split()[0] in names]
    flags = tuple(flag for flag in case.flags if flag[0] != "--input" or flag[1].split("=")[0] in names)
    head = ["import tilelang", "import tilelang.language as T", "", *sizes]
    return Case("\n".join([*head, ast.unparse(function)]) + "\n", case.target, flags)


def function_of(case: Case) -> ast.FunctionDef:
    function = ast.parse(case.source).body[-1]
    assert isinstance(function, ast.FunctionDef)
    return function


def fewer_statements(case: Case) -> Iterator[Case]:
    """Last first, since later statements use earlier ones. A loop or branch may also leave its body behind."""
    function = function_of(case)
    places = [(statement, block) for block in blocks_of(function) for statement in block]
    for statement, block in sorted(places, key=lambda place: (-(place[0].end_lineno or 0), place[0].lineno)):
        if isinstance(statement, ast.Pass) or re.search(
            r"= T\.(alloc_|get_thread)", ast.unparse(statement).split("\n")[0]
        ):
            continue
        replacements: list[list[ast.stmt]] = [[ast.Pass()]]
        if isinstance(statement, ast.If):
            replacements.append(statement.body)
        elif isinstance(statement, ast.For) and "Parallel" not in ast.unparse(statement.iter):
            replacements.append(ast.parse(f"{ast.unparse(statement.target)} = 0").body + statement.body)
        # What fills a tile may give way to a plain fill, so that the statements before it are no longer needed.
        filled = re.findall(r"\b([fs]\d+)(?:\[[ijl, ]*\] =|(?:, \w+=[^()]*)?\)$)", ast.unparse(statement), flags=re.M)
        if filled and not ast.unparse(statement).startswith(("T.clear", "with")):
            replacements.append(ast.parse(f"T.clear({filled[-1]})").body)
        original, at = list(block), block.index(statement)
        for replacement in replacements:
            block[at : at + 1] = replacement
            yield tidied(case, copy.deepcopy(function))
            block[:] = original


def simpler_expressions(case: Case) -> Iterator[Case]:
    """An operation gives way to an operand, and a call loses a keyword."""
    function = function_of(case)
    for node in ast.walk(ast.Module(function.body, [])):
        for field, value in list(ast.iter_fields(node)):
            for at, child in enumerate(value if isinstance(value, list) else [value]):
                options: list[list[ast.AST]] = []
                if isinstance(child, ast.keyword) and child.arg not in ("threads", "dim", "forward_fn"):
                    options = [[]]
                elif (
                    isinstance(child, ast.BinOp)
                    and not isinstance(node, ast.Slice)
                    and not isinstance(child.op, ast.Mod)
                ):
                    options = [[child.left], [child.right]]
                elif isinstance(child, ast.Call) and re.match(r"T\.(max|min|abs|if_then_else)\(", ast.unparse(child)):
                    options = [[operand] for operand in child.args[-2:]]
                for option in options:
                    setattr(
                        node, field, [*value[:at], *option, *value[at + 1 :]] if isinstance(value, list) else option[0]
                    )
                    yield tidied(case, copy.deepcopy(function))
                    setattr(node, field, value)


def plainer_constants(case: Case) -> Iterator[Case]:
    """A number or a type changes everywhere at once, which keeps most shapes in agreement."""
    for flag in case.flags:
        name, _, value = flag[1].partition("=")
        source = (
            re.sub(rf"\b{name}\b", value, re.sub(rf"{name} = T.dynamic.*\n", "", case.source))
            if flag[0] == "--input"
            else case.source
        )
        if not name.startswith("count"):
            yield replace(case, source=source, flags=tuple(other for other in case.flags if other != flag))
    yield replace(case, source=re.sub(r"T\.Kernel\(\d+", "T.Kernel(1", case.source))
    for dtype in sorted(set(re.findall(r"'(\w*(?:float|int|bool)\w*)'", case.source)) - {"float32", "int32"}):
        yield replace(case, source=case.source.replace(f"'{dtype}'", "'float32'"))
    for number in sorted({int(text) for text in re.findall(r"\b\d+\b", case.source)}, reverse=True):
        for smaller in (number // 4, number // 2) if number >= 16 else ():
            yield replace(case, source=re.sub(rf"\b{number}\b", str(smaller), case.source))


def shrink(case: Case, still_fails: Callable[[Case], bool], seconds: float) -> Case:
    deadline = time.monotonic() + seconds
    case = tidied(case, function_of(case))
    tried = {case}
    previous = None
    while case != previous:
        previous = case
        for candidates in (fewer_statements, simpler_expressions, plainer_constants):
            # After a success the search goes on from the same position, rather than retrying what just failed.
            position = 0
            while True:
                for number, candidate in enumerate(candidates(case)):
                    if number < position or candidate in tried:
                        continue
                    if time.monotonic() > deadline:
                        return case
                    tried.add(candidate)
                    if still_fails(candidate):
                        case, position = candidate, number
                        break
                else:
                    break
    return case
