"""Runs every top-level kernel of a file on the reference executor: entries.py TLC FILE [FLAGS...].

A kernel checks itself with `assert`, and must run without a message. Where one of its lines ends in `# error: TEXT` or
`# warning: TEXT`, the first message must instead be of that kind, at that line, and hold that text. A docstring gives
more flags.
"""

import ast
import pathlib
import re
import shlex
import subprocess
import sys

tlc, path, *flags = sys.argv[1:]
text = pathlib.Path(path).read_text()
lines = text.split("\n")
failures = 0
entries = [node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")]
assert entries
for entry in entries:
    marks = [
        (number, *found.groups())
        for number in range(entry.lineno, entry.end_lineno + 1)
        if (found := re.search(r"# (error|warning): (.*)", lines[number - 1]))
    ]
    action = ["--emit", "tile-ir"] if marks else ["--run", "--on", "reference"]
    more = shlex.split(ast.get_docstring(entry) or "")
    target = [] if "-t" in more else ["-t", "sm_90"]
    command = [tlc, path, "-e", entry.name, *action, *target, *flags, *more]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    first = done.stderr.split("\n")[0]
    if marks:
        number, kind, wanted = marks[0]
        good = re.match(rf"{re.escape(path)}:{number}:\d+: {kind}: .*{re.escape(wanted)}", first)
        good = good and done.returncode == (kind == "error")
    else:
        good = done.returncode == 0 and not re.search("error|warning", done.stderr)
    if not good:
        failures += 1
        print(f"FAILED {entry.name} (status {done.returncode})\n{done.stderr}")
print(f"{len(entries) - failures} of {len(entries)} passed")
sys.exit(1 if failures else 0)
