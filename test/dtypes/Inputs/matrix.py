"""matrix.py TLC TARGETS [FLAG...]: verifies matrix.tl for every type, taking the targets in turn."""

import re
import subprocess
import sys
from pathlib import Path

tlc, targets, *flags = sys.argv[1:]
source = Path(__file__).with_suffix(".tl")
types = re.search(r'TYPES = """(.*?)"""', source.read_text(), re.S)[1].split()
failed = []
for number, dtype in enumerate(types):
    target = targets.split(",")[number % len(targets.split(","))]
    if subprocess.run(
        [tlc, source, "-e", "matrix", "-D", f"dtype='{dtype}'", "-t", target, "--verify", *flags]
    ).returncode:
        failed.append(f"{dtype} on {target}")
if failed:
    sys.exit("failed: " + ", ".join(failed))
print(f"{len(types)} types verified")
