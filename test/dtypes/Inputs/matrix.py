"""matrix.py TLC TARGETS [FLAG...]: verifies matrix.tl for every type, taking the targets in turn."""

import itertools
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

tlc, targets, *flags = sys.argv[1:]
source = Path(__file__).parent.parent / "matrix.tl"
types = re.search(r'TYPES = """(.*?)"""', source.read_text(), re.S)[1].split()


def verify(case):
    dtype, target = case
    command = [tlc, source, "-e", "matrix", "-D", f"dtype='{dtype}'", "-t", target, "--verify", *flags]
    return subprocess.run(command, check=False).returncode and f"{dtype} on {target}"


with ThreadPoolExecutor(8 if "device" in flags else 1) as pool:
    failed = [case for case in pool.map(verify, zip(types, itertools.cycle(targets.split(",")))) if case]
if failed:
    sys.exit("failed: " + ", ".join(failed))
print(f"{len(types)} types verified")
